"""A raw message as the text, links and headers that are scored."""

import re
from typing import NamedTuple

from driftline.features import mime
from driftline.features.markup import read_html
from driftline.features.urls import find_links

# Only these are read, since there is no end to the headers in which filters and mail stores leave
# a verdict. The long ones come last, where they are cut first.
_HEADERS = (
    "from", "sender", "reply-to", "return-path", "subject", "date", "message-id", "in-reply-to",
    "x-mailer", "user-agent", "x-mimeole", "organization", "mime-version", "x-priority",
    "x-msmail-priority", "importance", "precedence", "list-id", "list-unsubscribe", "errors-to",
    "x-originating-ip", "received-spf", "to", "cc",
)  # fmt: skip
_ROUTE = ("received", "authentication-results")
MAX_LINE_CHARS = 256

_VERDICT_TAG = re.compile(
    r"[\[{(*]{1,8} ?(?:(?:possible|probable|suspected) )?(?:spam|junk|phishing)\b"
    r"[^\])}*]{0,16}[\])}*]{1,8}:? ?",
    re.IGNORECASE,
)
_HTML = re.compile(r"<(?:html|body)\b", re.IGNORECASE)


class Mail(NamedTuple):
    """`text` is the subject and the bodies. `headers` has a line for each header and part."""

    text: str = ""
    links: tuple[str, ...] = ()
    headers: str = ""


def read_mail(raw: str) -> Mail:
    """Read what can be read of a message, however broken it is."""
    entities = mime.parse(raw)
    subject = _VERDICT_TAG.sub("", mime.decode_words(entities[0].get("subject", "")))
    pages, plain, links = [], [], find_links(subject)
    lines = _header_lines(entities[0], _HEADERS, subject)
    for entity in entities:
        content_type = entity.get_content_type()
        lines.append(_describe(entity, content_type))
        # A multipart entity has a body of its own if its boundary is missing or wrong.
        text = entity.text() if content_type.startswith(("text/", "multipart/")) else ""
        if content_type == "text/html" or _HTML.search(text, 0, 512):
            text, targets, tags = read_html(text)
            links += targets
            lines.append("html: " + " ".join(tags))
            pages.append(text)
        else:
            plain.append(text)
        links += find_links(text)
    lines += _header_lines(entities[0], _ROUTE, subject)
    return Mail(
        # HTML is what the reader is shown, so a harmless plain alternative must not push it out.
        "\n".join(filter(None, [subject, *pages, *plain])),
        tuple(links),
        "\n".join([line[:MAX_LINE_CHARS] for line in lines]),
    )


def _header_lines(message: mime.Entity, names: tuple[str, ...], subject: str) -> list[str]:
    values: dict[str, list[str]] = {name: [] for name in names}
    for name, value in message.raw_items():
        if name in values:
            values[name].append(subject if name == "subject" else mime.decode_words(value))
    return [f"{name}: {value}" for name in names for value in values[name]]


def _describe(entity: mime.Entity, content_type: str) -> str:
    details = (
        content_type,
        entity.get_param("charset"),
        entity.get("content-transfer-encoding"),
        mime.decode_words(entity.get_filename("")),
    )
    return "part: " + " ".join(filter(None, details))
