"""Characters that show nothing: padding, and the controls that reorder a line."""

import re

MAX_TEXT_CHARS = 65_536
MAX_SEARCHED_CHARS = 1 << 20

FILLERS = "\u115f\u1160\u3164\uffa0\u2800"
# The rest are the contents of character classes.
INVISIBLE = (
    "\0-\x08\x0e-\x1f\x7f-\x84\x86-\x9f\xad\u034f\u061c\u070f\u17b4\u17b5\u180b-\u180f\u200b-\u200f"
    "\u202a-\u202e\u2060-\u206f\ufe00-\ufe0f\ufeff\ufff9-\ufffb\U0001bca0-\U0001bca3"
    "\U0001d173-\U0001d17a\U000e0000-\U000effff"
)
_ACCENTS = (
    "\u0300-\u036f\u0591-\u05bd\u0640\u064b-\u0652\u1ab0-\u1aff\u1dc0-\u1dff\u20d0-\u20ff"
    "\ufe20-\ufe2f\uff9e\uff9f"
)
_RIGHT_TO_LEFT = "\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc"

_PADDING = re.compile(rf"[\s{FILLERS}{INVISIBLE}{_ACCENTS}]{{6,}}+")
_BLANK_BYTES = bytes([*range(33), 127])
_BLANK = re.compile(rf"[\s{FILLERS}]")
_OVERRIDE = re.compile("[\u202d\u202e]")
DIRECTIONS, _BREAKS = "\u202d\u202e\u202b\u2067\u200f", "\n\r\x1c-\x1e\x85\u2029"
_LINE_WITH_DIRECTION = re.compile(
    rf"(?<![^{_BREAKS}])[^{_BREAKS}{DIRECTIONS}]*+[{DIRECTIONS}](?=[^{_BREAKS}\w]*+\w)[^{_BREAKS}]*+"
)
_MOST_LINES = 1_024
_WORDS_RIGHT_TO_LEFT = re.compile(rf"[{_RIGHT_TO_LEFT}]++(?:[\W\d]++[{_RIGHT_TO_LEFT}]++)*+")
_CONTROLS = re.compile("[\u200f\u202a-\u202e\u2066-\u2069]")
_SURROGATE = re.compile("[\ud800-\udfff]")


def cut(text: str, limit: int) -> str:
    """Return about the first `limit` characters. Padding does not use them up."""
    if len(text) <= limit:
        return text
    first = lead.end() if (lead := _PADDING.match(text)) else 0
    start_of_text = text[first : first + limit]
    if len(start_of_text.encode("ascii", "ignore").translate(None, _BLANK_BYTES)) > 0.7 * limit:
        return start_of_text
    kept = ""
    for start in range(first, len(text), limit):
        kept += _PADDING.sub(_shortened, text[start : start + limit])
        if len(kept) >= limit:
            break
    return kept[:limit]


def in_reading_order(text: str) -> str:
    """Return a text as it is read where direction controls reorder it, and else the text itself."""
    if text.isascii() or not any(map(text.__contains__, DIRECTIONS)):
        return text
    # Given all lines at once, python-bidi takes time by the square of their number.
    return _LINE_WITH_DIRECTION.sub(_reordered, text, _MOST_LINES)


def _reordered(line: re.Match[str]) -> str:
    from bidi import get_display

    # In Arabic and Hebrew, the milder controls only keep the order in which a line was typed.
    if not _OVERRIDE.search(line[0]) and _WORDS_RIGHT_TO_LEFT.search(line[0]):
        return line[0]
    shown = _CONTROLS.sub("", get_display(_SURROGATE.sub("\ufffd", line[0]), base_dir="L"))
    return _WORDS_RIGHT_TO_LEFT.sub(lambda words: words[0][::-1], shown)


def _shortened(run: re.Match[str]) -> str:
    return "\n" if "\n" in run[0] else "  " if _BLANK.search(run[0]) else "\u200b"
