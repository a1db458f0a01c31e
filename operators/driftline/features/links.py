"""Links in text: all that a reader could click or type. Each ends where a chat client ends it."""

import functools
import re
import zlib

from driftline.features._prose import words_to_search
from driftline.features.hosts import is_suffix
from driftline.features.look_alikes import look_alikes
from driftline.features.unseen import (
    DIRECTIONS,
    FILLERS,
    INVISIBLE,
    MAX_TEXT_CHARS,
    in_reading_order,
)

MAX_WORDS = 512
GAP = "\0"
"""Stands among links for those that a cap has left out."""

# The contents of character classes. Scripts without spaces and emoji run into a link.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u2190-\u2bff\u3040-\u9fff\uac00-\ud7a3"
_UNSPACED += "\U0001f000-\U0001faff"
_STOP = r'\s<>"`' + "«»\u2013\u2014\u2018-\u201f\u2026\u3001-\u303f\uff01-\uff65"
_NO_HOST = rf"{_STOP}/?#\\@:*|~()\[\]{{}},;!'."
_LETTERS = "a-zA-Z0-9\u00c0-\u052f\u13a0-\u13ff\u1d00-\u1eff\ua4d0-\ua4f7\ua722-\ua7ff"
_LETTERS += "\U0001f150-\U0001f189"

# Case is ignored only where it must be, as that slows every character that it covers.
_DOT = r"(?:\.|[\[({](?:\.|(?ai:dot))[\])}])"
_SCHEME = r"(?ai:(?:h(?:tt|xx)ps?|ftp)(?:://|\[:\]//|\[://\]))[/:]*+"
_USER = rf"(?:[^{_STOP}/?#\\@*|~)\]]*+@)*+"
_HOST = (
    rf"(?:\[[\w:.]++\]?|(?:[wW]{{3}}\.)?[^{_NO_HOST}]++"
    rf"(?:{_DOT}(?:[^{_NO_HOST}{_UNSPACED}]+(?<!_)|[{_UNSPACED}]++))*+(?:\.(?=/))?)"
)
# Brackets belong to a link only in pairs. Markup that closes, such as `**` or `[/url]`, ends it.
_IN_PATH = (
    rf"[^{_STOP}()\[\]|*]|\([^{_STOP}()]*+\)|\[(?!/)(?:[^{_STOP}\[\]]*+\])?|\(|\|(?!\|)"
    r"|\*(?!\*(?![\w-])|\**+https?:)"
)
_REST = rf"(?::\d++)?(?:[/?#\\](?:{_IN_PATH})*(?<![.,;:!?'*~|(])(?<!__)(?<!_(?=_)))?"
WITH_SCHEME = f"{_SCHEME}{_USER}{_HOST}{_REST}"
_LABEL = rf"(?>[{_LETTERS}][{_LETTERS}-]{{0,62}}(?<!-))(?!://)"
# Mail addresses are matched too, so that no part of one passes for a link.
_LINK = re.compile(
    rf"({WITH_SCHEME}|(?<![{_LETTERS}])(?:[wW]{{3}}{_DOT}{_HOST}{_REST}"
    rf"|(?:\d{{1,3}}{_DOT}){{3}}\d{{1,3}}(?=(?::\d+)?/){_REST}"
    rf"|({_LABEL}(?:{_DOT}{_LABEL})++)(?:(?=(?::\d+)?/){_REST}|@[{_LETTERS}.-]++)?))"
    rf"|@(?:(?!{_SCHEME})[{_LETTERS}.-])++"
)
_USUAL = re.compile(
    r"https?://(?:[a-z0-9-]++\.)++[a-z]++(?:/[\w/.?=&%#-]*+(?<=[a-zA-Z0-9/]))?", re.A
)
_ANY_DOT = re.compile(_DOT)

# With these, a link may lack the plain dot or slashes by which its word is found.
_HIDING_WORDS = DIRECTIONS + "\u2024\u3002\ufe52\uff0e\uff0f\uff61"
# Most words have none of these, and looking is quicker than replacing.
_MAY_DISGUISE = re.compile(
    "[\xaa\xad\xb2\xb3\xb9\xba\u017f\u02b0-\u036f\u061c\u115f\u1160\u17b4-\u180f\u1d00-\u1dff"
    "\u200b-\u200f\u2024\u202a-\u202e\u2060-\u24ff\u2800\u2c7c\u2c7d\u3002\u3164\ua7f1-\ua7f4"
    "\ufe00-\uffff\U00010780-\U0001f14f\U0001fbf0-\U000effff]"
)
# The invisible characters of a path are a part of it.
_PATH = re.compile(rf"(\.[a-z]++/[a-zA-Z0-9/%?=&._+#{INVISIBLE}-]*+)")
_DROPPED = re.compile(f"[{INVISIBLE}\u0332-\u0338\u20d0-\u20ff]++")  # With strokes and frames.
_IDEOGRAPHIC_DOT = re.compile("[\u3002\uff61](?<=[a-zA-Z0-9].)(?=[a-z0-9])")


def find_links(text: str, most_words: int = MAX_WORDS, *, sampled: bool = True) -> list[str]:
    """Return the links, with or without a scheme, and defanged ones as they are written.

    Of more than `most_words` words that may hold one, a sample is read, and `GAP` is added.
    """
    is_typed = text.isascii()
    if not is_typed and any(map(text.__contains__, _HIDING_WORDS)):
        text, is_typed = _as_typed(text), True
    if not (words := words_to_search(text)):  # The pattern is far slower.
        return []
    if not is_typed and _MAY_DISGUISE.search(joined := " ".join(words)):
        words = words_to_search(_as_typed(joined))
    words, gap = list(dict.fromkeys(words)), []
    if sampled and (len(words) > most_words or sum(map(len, words)) > 2 * MAX_TEXT_CHARS):
        words, gap = _fitting(sample(words, most_words)), [GAP]
    found = []
    for word in words:
        if _USUAL.fullmatch(word):
            found.append(word)
        else:
            found += [_if_link(link, name) if name else link for link, name in _LINK.findall(word)]
    return [*filter(None, found), *gap]


def sample(items: list[str], limit: int) -> list[str]:
    """Return `limit` items in their order. They are drawn by content, so no position is safe."""
    if len(items) <= limit:
        return items
    hashes = [zlib.crc32(item.encode(errors="replace")) for item in items]
    salt = sum(hashes)
    ranks = sorted(range(len(items)), key=lambda at: (hashes[at] ^ salt) * 0x9E3779B1 % 2**32)
    return [items[at] for at in sorted(ranks[:limit])]


def _fitting(words: list[str]) -> list[str]:
    return [word[: MAX_TEXT_CHARS // len(words) + 64] for word in words]


def _if_link(link: str, name: str) -> str:
    """A name alone needs a public suffix, or `report.pdf` would be a link."""
    host = _ANY_DOT.sub(".", name) if "]" in name or ")" in name or "}" in name else name
    ending = host.rpartition(".")[2]
    if link != name:
        has_ending = len(ending) > 1 and ending.isalpha()
        return link if link[len(name)] != "@" and (has_ending or ending.startswith("xn--")) else ""
    # `ok.It is` lacks a space. Countries apart, few suffixes start a sentence.
    if len(ending) == 2 and ending.istitle():
        return ""
    # Some countries register names only under a second label, as in `co.za`.
    if is_suffix(ending) or is_suffix(".".join(host.split(".")[1:][-2:])):
        return link
    # No browser finds a `.com` with a Cyrillic letter, but a reader types what it looks like.
    typed = host if host.isascii() else host.translate(look_alikes().confusable)
    return typed if typed.isascii() and is_suffix(typed.rpartition(".")[2]) else ""


def _as_typed(text: str) -> str:
    """Take off the disguises that a browser or a reader would. Look-alikes name other hosts."""
    if (shown := in_reading_order(start := text[:MAX_TEXT_CHARS])) != start:
        text = f"{shown}\n{text}"  # A client links what was typed, and a reader types what shows.
    pieces = _PATH.split(text)
    pieces[::2] = [_DROPPED.sub("", piece).translate(_typed()) for piece in pieces[::2]]
    text = "".join(pieces)
    return _IDEOGRAPHIC_DOT.sub(".", text) if "\u3002" in text or "\uff61" in text else text


@functools.cache
def _typed() -> dict[int, str]:
    marks = str.maketrans("\uff0e\u2024\ufe52\uff0f\uff1a\uff0d\uff3f", ".../:-_")
    blanks = dict.fromkeys(map(ord, FILLERS), " ")
    as_it_is = {code: chr(code) for code in range(128)}  # A miss takes `translate` far longer.
    return (
        as_it_is | look_alikes().restyled | {code: chr(to) for code, to in marks.items()} | blanks
    )
