"""A batch of events sorted by what is scanned: texts, URLs, links, headers and named values."""

import contextlib
from collections.abc import Sequence
from typing import Any, NamedTuple, cast

from driftline.features import metadata, values
from driftline.features.content import Content
from driftline.features.links import find_links
from driftline.features.mail import read_mail
from driftline.features.targets import each_target, targets
from driftline.features.urls import (
    MAX_URL_CHARS,
    MAX_URLS,
    decode_punycode,
    find_plain_links,
    url_lines,
)

MAX_TEXT_CHARS = 65_536
MAX_LISTED_URLS = 32
LISTED_CHARS = 4_096

_HIDDEN_TEXT = [("(hidden text)", 0.3)]


class Fields(NamedTuple):
    """Each list has an item for every event, or none at all if no event has that field.

    The text of an event that has a message, its own included, is in `body` and not in `text`.
    """

    text: list[str]
    body: list[str]
    url: list[str]
    link: list[str]
    header: list[str]
    signs: list[list[values.Entry]]
    features: list[list[values.Entry]]
    url_lists: list[list[str]]


def split(contents: Sequence[Content], version: int) -> Fields:
    """Sort a batch into its fields. A field that the batch lacks costs one quick pass."""
    others = [c for c in contents if c.text or c.email or c.features]
    prose: list[Any] = [[]] * 5
    if any(c.text or c.email for c in others):
        prose = list(map(list, zip(*[_prose(c, version) for c in contents], strict=True)))
    texts, bodies, links, headers, signs = prose
    named = []
    if any(c.features for c in others):
        entries = metadata.entries if version > 1 else values.unscaled_entries
        named = [entries(c.features or {}, bool(c.text or c.url or c.email)) for c in contents]
    urls, lists = _targets(contents) if version > 1 else (_urls_as_written(contents), [])
    return Fields(texts, bodies, urls, links, headers, signs * any(signs), named, lists)


def _prose(content: Content, version: int) -> tuple[str, str, str, str, list[values.Entry]]:
    """Return an event's text, body, links, headers and signs."""
    text = (content.text or "")[:MAX_TEXT_CHARS]
    as_written = find_plain_links(text) if version == 1 else []
    links = find_links(text) if version > 1 and text else []
    if not content.email:
        found = targets(links, MAX_URLS) if links else as_written
        return decode_punycode(text), "", url_lines(found) if found else "", "", []
    mail = read_mail(content.email)
    body = "\n".join(filter(None, (text, mail.text)))[:MAX_TEXT_CHARS]
    lines = url_lines(as_written + targets([*links, *mail.links], MAX_URLS))
    signs = _HIDDEN_TEXT if version > 1 and mail.hides_text else []
    return "", decode_punycode(body), lines, decode_punycode(mail.headers), signs


def _urls_as_written(contents: Sequence[Content]) -> list[str]:
    return [
        url
        if type(url := content.url) is str and "--" not in url and len(url) <= MAX_URL_CHARS
        else url_lines([url] if isinstance(url, str) else url) if url else ""
        for content in contents
    ]  # fmt: skip


def _targets(contents: Sequence[Content]) -> tuple[list[str], list[list[str]]]:
    """Return each event's only URL, and the URLs of those that have several."""
    urls = [content.url or "" for content in contents]
    with contextlib.suppress(TypeError):  # Raised by a list, and quicker than looking for one.
        return each_target(cast(list[str], urls)), []
    found = [targets([url] if isinstance(url, str) else url, MAX_LISTED_URLS) for url in urls]
    lists = [[u[: LISTED_CHARS // len(each)] for u in each] * (len(each) > 1) for each in found]
    return [each[0] if len(each) == 1 else "" for each in found], lists * any(lists)
