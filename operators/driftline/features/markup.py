"""HTML as the text that a reader sees.

`html.parser` takes quadratic time on some broken input, and its output changes between patch
releases of Python. Each pattern here either matches or gives up at the next `<`.
"""

import html
import re
from typing import NamedTuple

_UNSEEN = re.compile(
    r"<!--.*?(?:-->|\Z)|<(script|style)\b.*?(?:</\1[^<>]*>?|\Z)", re.DOTALL | re.IGNORECASE
)
_TAG = re.compile(r"<[/!?]?([a-zA-Z][a-zA-Z0-9]*+)([^<>]*+)>")
_TARGET = re.compile(r"""\b(?:href|src|action) ?= ?["']?([^\s"']+)""", re.IGNORECASE)
_OVERLONG_NUMBER = re.compile(r"&#0*+(\d{1,8})\d*")

# Any other tag, known or not, may stand inside a word without breaking it.
_BREAKS = frozenset(
    {"address", "blockquote", "br", "center", "dd", "div", "dt", "hr", "li", "option", "p", "pre"}
    | {"table", "td", "th", "title", "tr", "h1", "h2", "h3", "h4", "h5", "h6"}
)


class Page(NamedTuple):
    """What an HTML document shows, where it points, and the tags that it uses."""

    text: str
    links: list[str]
    tags: list[str]


def read_html(source: str) -> Page:
    """Take a document apart, however broken it is, in linear time."""
    pieces = _TAG.split(" ".join(_UNSEEN.sub("", source).split()))
    tags = [tag.lower() for tag in pieces[1::3]]
    links = _TARGET.findall(" ".join(pieces[2::3]))
    shown = [
        text + "\n" if tag in _BREAKS else text
        for text, tag in zip(pieces[::3], [*tags, ""], strict=True)
    ]
    return Page(_unescape("".join(shown)), list(map(_unescape, links)), list(dict.fromkeys(tags)))


def _unescape(text: str) -> str:
    if "&#" in text:  # `html.unescape` raises on a number with thousands of digits.
        text = _OVERLONG_NUMBER.sub(r"&#\1", text)
    return html.unescape(text)
