"""Links in text: all that a reader could click or type."""

import re

MAX_LINKS = 256

# A name without scheme or path is a link only under these, or `report.pdf` would be one.
_ENDINGS = "com|net|org|info|biz|ru|cn|uk|de|io|xyz|top|club|online|site|shop|app|ly|tk|cc|tv|eu"
_LABEL = "a-zA-Z0-9\u00c0-\u052f-"  # Not the scripts without spaces, whose words run into a link.
_DOT = r"(?:\.|[\[({](?:\.|(?ai:dot))[\])}])"
_REST = r"""(?:[^\s<>"]*[^\s<>".,;:!?)\]'])"""
# Case is ignored only where it must be, as that slows every character that it covers.
_LINK = re.compile(
    rf"(?ai:(?:h(?:tt|xx)ps?|ftp)(?:://|\[:\]//|\[://\])){_REST}"
    rf"|(?<![@.{_LABEL}])(?:[wW]{{3}}{_DOT}{_REST}"
    rf"|(?:[{_LABEL}]{{1,63}}+{_DOT}){{1,8}}"
    rf"(?:[a-zA-Z]{{2,24}}+(?::\d+)?/{_REST}?|(?ai:(?:{_ENDINGS})(?![a-z0-9@-]|\.[a-z])))"
    rf"|(?:\d{{1,3}}{_DOT}){{3}}\d{{1,3}}(?::\d+)?/{_REST}?)"
)
# The pattern above is slow, so it is given only the words with a dot, if all links have one.
_INNER_DOT = re.compile(r"\.[\w\])}/%:-]\S*")
_FAR_FROM_DOTS = re.compile(r":[\])}]?//(?![^\s.]{0,64}+\.)")
_SPELLED_DOT = re.compile(r"[\[({][dD][oO][tT][\])}]")
_MOST_BEFORE_DOT = 96


def find_links(text: str) -> list[str]:
    """Return the first links, with or without a scheme, and defanged ones as they are written."""
    if _FAR_FROM_DOTS.search(text) or _SPELLED_DOT.search(text):
        return _LINK.findall(text)[:MAX_LINKS]
    words = []
    end = 0
    for dot in _INNER_DOT.finditer(text):
        start = dot.start()
        words.append(text[max(end, start - _MOST_BEFORE_DOT) : dot.end()].rsplit(None, 1)[-1])
        end = dot.end()
    return _LINK.findall(" ".join(dict.fromkeys(words)))[:MAX_LINKS] if words else []
