"""A batch of events sorted by what is scanned: texts, URLs, links, headers and named values."""

from collections.abc import Sequence
from typing import NamedTuple

from driftline.features import values
from driftline.features.content import Content
from driftline.features.mail import Mail, read_mail
from driftline.features.urls import MAX_URL_CHARS, decode_punycode, find_links, url_lines

MAX_TEXT_CHARS = 65_536

_NO_MAIL = Mail()


class Fields(NamedTuple):
    """Each list has an item for every event, or none at all if no event has that field."""

    text: list[str]
    url: list[str]
    link: list[str]
    header: list[str]
    features: list[list[values.Entry]]


def split(contents: Sequence[Content]) -> Fields:
    """Sort a batch into its fields. A field that the batch lacks costs one quick pass."""
    texts: list[str] = []
    links: list[str] = []
    headers: list[str] = []
    named = []
    others = [c for c in contents if c.text or c.email or c.features]
    if any(c.text or c.email for c in others):
        texts, links, headers = map(list, zip(*map(_prose, contents), strict=True))
    if any(c.features for c in others):
        named = [
            values.entries(c.features or {}, bool(c.text or c.url or c.email)) for c in contents
        ]
    return Fields(texts, _urls(contents), links, headers, named)


def _prose(content: Content) -> tuple[str, str, str]:
    text = (content.text or "")[:MAX_TEXT_CHARS]
    links = find_links(text)
    mail = read_mail(content.email) if content.email else _NO_MAIL
    if mail.text:
        text = (f"{text}\n{mail.text}" if text else mail.text)[:MAX_TEXT_CHARS]
    links += mail.links
    return decode_punycode(text), url_lines(links) if links else "", decode_punycode(mail.headers)


def _urls(contents: Sequence[Content]) -> list[str]:
    return [
        url
        if type(url := content.url) is str and "--" not in url and len(url) <= MAX_URL_CHARS
        else url_lines([url] if isinstance(url, str) else url) if url else ""
        for content in contents
    ]  # fmt: skip
