"""What CSS says about whether text can be seen."""

import functools
import math
import re
from collections.abc import Iterator

from tinycss2.color4 import Color, parse_color

Style = dict[str, str]

MAX_STYLE_CHARS = 65_536
WHITE, TRANSPARENT = "255 255 255", "transparent"
# Colours this close, in levels of 255, have a contrast below 1.2. Readable text has 3 or more.
_FAINT = 12

_COMMENT = re.compile(r"/\*.*?(?:\*/|\Z)|<!--|-->", re.DOTALL)
_ESCAPE = re.compile(r"\\(?:0{0,4}([2-7][0-9a-f])\s?|(.))")
_BLOCK_EDGE = re.compile(r"([{}])")
_ALWAYS = re.compile(r"@media\s+(?:only\s+)?(?:all|screen)")
_SELECTOR = re.compile(r"(?:[^,(]|\([^()]*+\)|\()++")
# Pseudo-classes that depend on the document alone, and not on what its reader does.
_STRUCTURAL = re.compile(
    r":(?:root|(?:first|last|only)-(?:child|of-type)"
    r"|(?:not(?=\([.#\[])|nth-(?:last-)?(?:child|of-type))\([^():]*+\))",
    re.IGNORECASE,
)
_LENGTH = re.compile(r"(?<![\w.])([-+]?(?:\d{1,9}(?:\.\d*)?|\.\d+)(?:e[-+]?\d)?)([a-z%]*)")
_CLIP_EDGE = re.compile(r"[^\s,()]+")
_PIXELS_IN = {"": 1, "px": 1, "pt": 4 / 3, "pc": 16, "in": 96, "cm": 38, "mm": 3.8}
_PIXELS_IN |= {"em": 16, "rem": 16, "ex": 8, "ch": 8, "%": 0.16, "vw": 8, "vh": 8}
_PIXELS_IN |= {"vmin": 8, "vmax": 8, "lh": 19, "rlh": 19, "q": 0.95}
_LEVELS = re.compile(r"(\d+) (\d+) (\d+)")
_NO_AREA = re.compile(r"scale[xy]?\(0+[,)]|inset\((?:[5-9]\d|100)%\)|circle\(0+(?:px|%)?\)")
_OFFSETS = ("left", "top", "right", "text-indent", "margin-left", "margin-top")
_SIZES = ("height", "max-height", "width", "max-width")
_READ = frozenset(
    {"display", "visibility", "opacity", "overflow", "position", "font-size", "color"}
    | {"background", "background-image", "transform", "clip", "clip-path", *_OFFSETS, *_SIZES}
)
_ALIASES = {
    "font": "font-size",
    "background-color": "background",
    "overflow-x": "overflow",
    "overflow-y": "overflow",
}
_RELATIVE = re.compile(r"[\d.]+(?:em|ex|%)|larger|smaller")


def declarations(block: str) -> tuple[Style, Style]:
    """Return the ordinary and the important declarations that bear on what is seen."""
    found: tuple[Style, Style] = {}, {}
    block = _COMMENT.sub("", block[:MAX_STYLE_CHARS]).lower()
    if "\\" in block:
        block = _ESCAPE.sub(lambda match: match[2] or chr(int(match[1], 16)), block)
    for declaration in block.split(";"):
        name, _, value = declaration.partition(":")
        if (name := _ALIASES.get(name := name.strip(), name)) in _READ:
            value, important, _ = value.partition("!")
            value = value.strip()[:64]
            if name == "background" and ("url(" in value or "gradient(" in value):
                name = "background-image"
            value = colour(value) if name in ("color", "background") else value
            if value not in ("", "inherit") and not (
                name == "background" and value in (TRANSPARENT, "none")
            ):
                found[bool(important)][name] = value
    return found


def rules(sheet: str) -> Iterator[tuple[str, str]]:
    """Yield each selector with its block, unless it is for some device or a state like `:hover`."""
    pieces = _BLOCK_EDGE.split(_COMMENT.sub("", sheet)[:MAX_STYLE_CHARS] + "}")
    around: list[str] = []
    for text, edge in zip(pieces[::2], pieces[1::2], strict=False):
        if edge == "{":
            around.append(text.rpartition(";")[2].strip())
        elif around:
            selectors = around.pop()
            if len(around) < 3 and all(map(_ALWAYS.fullmatch, around)) and any(declarations(text)):
                yield from (
                    (selector.strip(), text)
                    for selector in _SELECTOR.findall(selectors)
                    if ":" not in _STRUCTURAL.sub("", selector)
                )


def specificity(selector: str) -> tuple[int, int]:
    """Return the rank of a selector, by its ids and then its classes, attributes and places."""
    return selector.count("#"), sum(map(selector.count, (".", "[", "-child", "-of-type")))


def hides_box(style: Style) -> bool:
    """Tell whether an element is unseen with all that it holds."""
    opacity, is_percent, _ = style.get("opacity", "").partition("%")
    if style.get("display") == "none" or _pixels(opacity) < (5 if is_percent else 0.05):
        return True
    if style.get("overflow") == "hidden":
        # A share of a parent that has no set size is no limit.
        sizes = (style[name] for name in _SIZES if name in style)
        if any(0 <= _pixels(size) <= (0 if "%" in size else 1) for size in sizes):
            return True
    if _NO_AREA.search(style.get("transform", "") + style.get("clip-path", "")):
        return True
    placed = style.get("position") in ("absolute", "fixed", "relative")
    if placed and len(edges := _CLIP_EDGE.findall(style.get("clip", ""))[1:]) == 4:
        top, right, bottom, left = map(_pixels, edges)
        if right - left <= 1 or bottom - top <= 1:
            return True
    return any(_pixels(style[n]) < -900 for n in _OFFSETS[0 if placed else 3 :] if n in style)


def hides_text(style: Style) -> bool:
    """Tell whether text in this style is unseen. An element within may show its own again."""
    return (
        style.get("visibility") in ("hidden", "collapse")
        or 0 <= _pixels(style.get("font-size", "")) <= 2
        or blends(style.get("color", ""), style.get("background", WHITE))
    )


@functools.lru_cache(1_024)
def blends(text: str, background: str) -> bool:
    """Tell whether text of one colour is lost on a background of another."""
    # Text may be translucent. What shows through a background is unknown.
    if (one := _LEVELS.match(text)) and (other := _LEVELS.fullmatch(background)):
        return all(abs(int(one[at]) - int(other[at])) <= _FAINT for at in (1, 2, 3))
    return text == TRANSPARENT


def inherit(outer: Style, own: Style) -> Style:
    """Return the style of an element within another. A multiple of no size is no size."""
    style = outer | own
    if _RELATIVE.fullmatch(own.get("font-size", "")) and _pixels(outer.get("font-size", "")) < 1:
        style["font-size"] = "0"
    return style


@functools.lru_cache(1_024)
def colour(value: str) -> str:
    """Return a colour in one spelling, so that equal ones compare equal. Mail may omit the `#`."""
    value = value.strip().lower()
    try:
        found = parse_color(value) or (len(value) == 6 and parse_color(f"#{value}"))
    except ValueError:  # Raised for `color()`.
        return value
    if not isinstance(found, Color) or found.space not in ("srgb", "hsl", "hwb"):
        return value
    levels = [f"{255 * min(max(0, level), 1):.0f}" for level in found.to("srgb").coordinates]
    if found.alpha < 0.05:
        return TRANSPARENT
    return " ".join(levels if found.alpha > 0.95 else [*levels, "translucent"])


@functools.lru_cache(256)
def _pixels(value: str) -> float:
    """Return the first length in a value. One that is unknown or calculated is below no limit."""
    length = _LENGTH.search(value.partition("(")[0])
    return float(length[1]) * _PIXELS_IN.get(length[2], math.nan) if length else math.nan
