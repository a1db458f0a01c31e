"""A raw message as the text, links and headers that are scored."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from driftline.features import charsets, mime
from driftline.features.links import find_links

MAX_LINE_CHARS = 256
MAX_BODY_BYTES = 2 << 20
MAX_PART_CHARS = 65_536
MAX_TAGS = 8_192
MAX_NOTE_CHARS = 500

_VERDICT_TAG = re.compile(
    r"[\[{(*]{1,8} ?(?:(?:possible|probable|suspected) )?(?:spam|junk|phishing)\b"
    r"[^\])}*]{0,16}[\])}*]{1,8}:? ?",
    re.IGNORECASE,
)
_PAGE_TYPES = ("text/html", "application/xhtml+xml", "image/svg+xml")
_PAGE_NAMES = (".htm", ".html", ".shtml", ".xhtml", ".hta", ".svg")
_HTML = re.compile(rb"<(?:html|body)\b", re.IGNORECASE)
_OWN_CHARSET = re.compile(rb"""<(?:meta|\?xml)[^<>]*?(?:charset|encoding)[\s="']+([\w-]+)""", re.I)


class Mail(NamedTuple):
    """`text` is the subject and the bodies. `headers` has a line for each header and part.

    The links that a reader can follow come before those of images.
    """

    text: str = ""
    links: tuple[str, ...] = ()
    headers: str = ""
    hides_text: bool = False


def read_mail(raw: str) -> Mail:
    """Read what can be read of a message, however broken it is."""
    message = mime.parse(raw)
    return _read(message, sum(1 for part in _parts(message, nested=True) if _has_text(part)) or 1)


def _read(message: mime.Part, shares: int) -> Mail:
    """Read a message and those attached to it. Its parts get one of `shares` of each cap."""
    parts = list(_parts(message, nested=False))
    charset = next((part.charset for part in parts if part.charset), "")
    subject = charsets.decode_header(message.headers.get("subject", ("",))[0], charset)
    subject = " ".join(_VERDICT_TAG.sub("", subject).split())
    own = _read_bodies([part for part in parts if _has_text(part)], subject, shares)
    lines = [
        *_header_lines(message, mime.HEADERS, charset, subject),
        *dict.fromkeys(map(_describe, parts)),
        own.headers,
        *_header_lines(message, mime.ROUTE, charset, subject),
    ]
    mail = own._replace(headers="\n".join([line[:MAX_LINE_CHARS] for line in lines if line]))
    attached = [_read(p.children[0], shares) for p in parts if p.holds_message and p.children]
    if not attached:
        return mail
    if len(mail.text) <= MAX_NOTE_CHARS and not mail.links:
        # A report. Its own route and mail program are a colleague's, and say nothing of the spam.
        names = _header_lines(message, ("from", "subject"), charset, subject)
        return _joined([*attached, mail._replace(headers="\n".join(names))])
    named = [m._replace(headers="\n".join(_naming_lines(m.headers))) for m in attached]
    return _joined([mail._replace(headers=""), *named, Mail(headers=mail.headers)])


def _read_bodies(parts: list[mime.Part], subject: str, shares: int) -> Mail:
    texts, links, images, tags = [], find_links(subject), [], []
    hides_text = False
    # HTML is what the reader is shown, so a harmless plain alternative must not push it out.
    for part in sorted(parts, key=lambda part: (bool(part.filename), not _is_page(part))):
        is_page, data = _is_page(part), part.content(MAX_BODY_BYTES // shares)
        charset = part.charset
        if is_page and not charset and (own := _OWN_CHARSET.search(data, 0, 4_096)):
            charset = own[1].decode().lower().replace("utf-16", "utf-8")  # It was found as ASCII.
        text = charsets.decode(data, charset, literal=not part.body.isascii())
        if is_page:
            from driftline.features.markup import read_html

            page = read_html(text, MAX_TAGS // min(shares, 32))
            text, hides_text = page.text, hides_text or page.hides_text
            links += page.links
            images += page.images
            tags += page.tags
        elif part.breaks_words:
            text = mime.join_flowed(text)
        texts.append(text := text.strip()[: MAX_PART_CHARS // min(shares, 4)])
        links += find_links(text)
    return Mail(
        "\n".join(filter(None, [subject, *texts])),
        (*links, *images),
        "html: " + " ".join(dict.fromkeys(tags)) if tags else "",
        hides_text,
    )


def _parts(part: mime.Part, *, nested: bool) -> Iterator[mime.Part]:
    yield part
    if nested or not part.holds_message:
        for child in part.children:
            yield from _parts(child, nested=nested)


def _is_page(part: mime.Part) -> bool:
    if not part.content_type:
        return bool(_HTML.search(part.body, 0, 512))
    return part.content_type in _PAGE_TYPES or part.filename.lower().endswith(_PAGE_NAMES)


def _has_text(part: mime.Part) -> bool:
    # A multipart has text of its own if its boundary is missing or wrong.
    return not part.children and (
        not part.content_type
        or part.content_type.startswith(("text/", "multipart/", "message/"))
        or part.filename.lower().endswith(".txt")
        or _is_page(part)
    )


def _header_lines(
    message: mime.Part, names: tuple[str, ...], charset: str, subject: str
) -> list[str]:
    headers = message.headers
    return [
        f"{name}: {subject if name == 'subject' else _one_line(value, charset)}"
        for name in names
        if name in headers
        for value in headers[name][:16]
    ]


def _one_line(value: str, charset: str) -> str:
    if value.isascii() and value.isprintable() and "=?" not in value and "  " not in value:
        return value
    return " ".join(charsets.decode_header(value, charset).split())


def _naming_lines(headers: str) -> list[str]:
    return [line for line in headers.split("\n") if line.startswith(("from:", "subject:", "part:"))]


def _describe(part: mime.Part) -> str:
    details = (part.content_type or "text/plain", part.charset, part.encoding, part.filename)
    return "part: " + " ".join(filter(None, details))


def _joined(mails: list[Mail]) -> Mail:
    return Mail(
        "\n".join([mail.text for mail in mails if mail.text]),
        tuple(link for mail in mails for link in mail.links),
        "\n".join([mail.headers for mail in mails if mail.headers]),
        any(mail.hides_text for mail in mails),
    )
