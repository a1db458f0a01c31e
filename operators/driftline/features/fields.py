"""A batch of events sorted by what is scanned: texts, URLs, links, headers and named values."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from driftline.features._prose import unplain
from driftline.features.chat import as_shown
from driftline.features.content import Content
from driftline.features.links import GAP, find_links, sample
from driftline.features.mail import read_mail
from driftline.features.targets import needing_a_look, of_each_host, targets
from driftline.features.unseen import MAX_SEARCHED_CHARS, MAX_TEXT_CHARS, cut, in_reading_order
from driftline.features.urls import MAX_URL_CHARS, MAX_URLS, decode_punycode, url_lines
from driftline.features.values import Entry
from driftline.features.versions.definition import CAPPED, HIDDEN_TEXT, MARKUP, REORDERED, Version

MAX_LISTED_URLS = 256
LISTED_CHARS = 4_096
LEAST_LISTED_CHARS = 128

_PLAIN_LINK = re.compile(r"https?://|www\.", re.IGNORECASE)


class Fields(NamedTuple):
    """Each list has an item for every event, or none at all if no event has that field.

    The text of an event that has a message, its own included, is in `body` and not in `text`.
    """

    text: list[str]
    body: list[str]
    url: list[str]
    link: list[str]
    header: list[str]
    signs: list[list[Entry]]
    features: list[list[Entry]]
    url_lists: list[list[str]]


def split(contents: Sequence[Content], version: Version) -> Fields:
    """Sort a batch into its fields. A field that the batch lacks costs one quick pass."""
    others = [c for c in contents if c.text or c.email or c.features]
    prose: list[Any] = [[]] * 5
    if any(c.text or c.email for c in others):
        prose = _all_prose(contents, version)
    texts, bodies, links, headers, signs = prose
    named = []
    if any(c.features for c in others):
        entries = version.entries
        named = [entries(c.features or {}, bool(c.text or c.url or c.email)) for c in contents]
    urls, lists, capped = _targets(contents) if version.follows_urls else _as_written(contents)
    if capped:
        signs = signs or [()] * len(contents)
        signs = [(*each, CAPPED) if at in capped else each for at, each in enumerate(signs)]
    counted = version.signs.items()
    signs = (
        [[s for s in counted if s[0] in each] if each else [] for each in signs]
        if any(signs)
        else []
    )
    return Fields(texts, bodies, urls, links, headers, signs, named, lists)


def _all_prose(contents: Sequence[Content], version: Version) -> list[Any]:
    """Return the columns of `_prose`. Most texts have no link or markup, and stay as they are."""
    texts = [content.text or "" for content in contents]
    bodies, links, headers = ([""] * len(texts) for _ in range(3))
    signs: list[tuple[str, ...]] = [()] * len(texts)
    mails = [at for at, content in enumerate(contents) if content.email]
    for at in {*mails, *unplain(texts, MAX_TEXT_CHARS)}:
        texts[at], bodies[at], links[at], headers[at], signs[at] = _prose(contents[at], version)
    return [texts, bodies, links, headers, signs]


def _prose(content: Content, version: Version) -> tuple[str, str, str, str, tuple[str, ...]]:
    """Return an event's text, body, links, headers and signs."""
    written = cut(content.text or "", MAX_SEARCHED_CHARS)
    shown = as_shown(written)
    links, headers = find_links(shown), ""
    images: tuple[str, ...] = ()
    signs: tuple[str, ...] = () if shown == written else (MARKUP,)
    text = shown if version.reads_as_shown else written
    plain = []
    if links and not version.follows_urls:
        plain, links = list(filter(_PLAIN_LINK.match, links)), []
    if content.email:
        mail = read_mail(content.email)
        text = "\n".join(filter(None, (cut(text, MAX_TEXT_CHARS), mail.text)))
        links, images, headers = [*links, *mail.links], mail.images, decode_punycode(mail.headers)
        signs += (HIDDEN_TEXT,) * mail.hides_text + (CAPPED,) * mail.capped
    if len(text) >= MAX_TEXT_CHARS and len(text := cut(text, MAX_TEXT_CHARS)) == MAX_TEXT_CHARS:
        signs += (CAPPED,)
    if version.reads_as_shown and (ordered := in_reading_order(text)) != text:
        text, signs = ordered, (*signs, REORDERED)
    lines = ""
    if links or images or plain:
        followed = targets(links)
        signs += (CAPPED,) * (GAP in followed)
        chosen = _chosen(followed, targets(images) if images else [], MAX_URLS)
        lines = url_lines([*plain, *map(decode_punycode, chosen)])
    text = decode_punycode(text)
    return ("", text, lines, headers, signs) if content.email else (text, "", lines, "", signs)


def _chosen(urls: list[str], others: list[str], limit: int) -> list[str]:
    """Return up to `limit` in their order: one of each host before a second, and `others` last."""
    if not others and len(urls) <= limit and GAP not in urls:
        return urls
    every = [url for url in dict.fromkeys(urls + others) if url != GAP]
    if len(every) > limit:
        ranked = [*sample(of_each_host(urls), limit), *of_each_host(every), *every]
        chosen = set([url for url in dict.fromkeys(ranked) if url != GAP][:limit])
        every = [url for url in every if url in chosen]
    return every


def _as_written(contents: Sequence[Content]) -> tuple[list[str], list[list[str]], set[int]]:
    urls = [
        url
        if type(url := content.url) is str and "--" not in url and len(url) <= MAX_URL_CHARS
        else url_lines([cut(url, MAX_URL_CHARS)] if isinstance(url, str) else sample(url, MAX_URLS))
        if url else ""
        for content in contents
    ]  # fmt: skip
    return urls, [], set()


def _targets(contents: Sequence[Content]) -> tuple[list[str], list[list[str]], set[int]]:
    """Return each event's only URL, the URLs of those that have several, and which were capped."""
    urls: list[Any] = [content.url or "" for content in contents]
    lists: list[list[str]] = []
    capped = set()
    for at in needing_a_look(urls):
        found = targets([urls[at]] if isinstance(urls[at], str) else urls[at])
        if GAP in found or len(found) > MAX_LISTED_URLS:
            capped.add(at)
            found = _chosen(of_each_host(found), sample(found, MAX_LISTED_URLS), MAX_LISTED_URLS)
        found = list(map(decode_punycode, found))
        urls[at] = found[0] if len(found) == 1 else ""
        if len(found) > 1:
            lists = lists or [[]] * len(urls)
            width = max(LISTED_CHARS // len(found), LEAST_LISTED_CHARS)
            lists[at] = [url[:width] for url in found]
    return urls, lists, capped
