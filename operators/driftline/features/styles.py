"""What CSS says about whether text can be seen. tinycss2 parses it."""

import contextlib
import functools
import math
from collections.abc import Iterator
from itertools import groupby, pairwise
from typing import Any

import tinycss2
from tinycss2.color4 import Color, parse_color

# A value is a keyword, a length in pixels, a colour's red, green, blue and opacity, or None.
Style = dict[str, Any]
# Declarations, as property, value and whether it is important.
Block = tuple[tuple[str, Any, bool], ...]

WHITE = (255, 255, 255, 1)
# Colours this close, in levels of 255, have a contrast below 1.2. Readable text has 3 or more.
_FAINT = 12

_PIXELS_IN = {"number": 1, "px": 1, "pt": 4 / 3, "pc": 16, "in": 96, "cm": 38, "mm": 3.8, "q": 0.95}
_PIXELS_IN |= {"em": 16, "rem": 16, "ex": 8, "ch": 8, "percentage": 0.16, "lh": 19, "rlh": 19}
_PIXELS_IN |= dict.fromkeys(("vw", "vh", "vmin", "vmax"), 8)
_OFFSETS = ("left", "top", "right", "text-indent", "margin-left", "margin-top")
_SIZES = ("height", "max-height", "width", "max-width")
_SHOWING = ("display", "visibility", "opacity", "font-size")
_SHAPES = ("transform", "clip", "clip-path", "background-image")
_READ = {*_OFFSETS, *_SIZES, *_SHOWING, *_SHAPES, "overflow", "position", "color", "background"}
_ALIASES = {"font": "font-size", "background-color": "background"}
_ALIASES |= dict.fromkeys(("overflow-x", "overflow-y"), "overflow")
# A share of a parent that has no set size is no limit.
_PER_CENT = {"opacity": 0.01, **dict.fromkeys(_SIZES, 1e9)}
# Pseudo-classes that depend on the document alone, and not on what its reader does.
_STRUCTURAL = ("root", "first-", "last-", "only-", "nth-", "not(.", "not(#", "not([")
_CLASSES = (".", "[", "-child", "-of-type")


def declarations(source: Any) -> Block:
    """Return the declarations that bear on what is seen."""
    return tuple(
        (*pair, each.important)
        for each in tinycss2.parse_blocks_contents(source, skip_comments=True)
        if each.type == "declaration"
        and (name := _ALIASES.get(each.lower_name, each.lower_name)) in _READ
        for pair in _values(name, [token for token in each.value if token.type != "whitespace"])
    )


@functools.lru_cache(64)
def rules(sheet: str) -> list[tuple[str, Block]]:
    """Return each selector with its block, from weakest to strongest.

    A rule for some screens can show text, but not hide it.
    """
    found: list[tuple[str, Block]] = []
    for outer in tinycss2.parse_stylesheet(sheet, skip_comments=True, skip_whitespace=True):
        inner, media = [outer], set()
        if outer.type == "at-rule":
            inner = tinycss2.parse_rule_list(outer.content or [])
            media = {getattr(token, "lower_value", token.type) for token in outer.prelude}
        for rule in inner:
            block = declarations(rule.content) if rule.type == "qualified-rule" else ()
            if not media <= {"whitespace", "only", "all", "screen"}:
                block = tuple(each for each in block if _shows(*each[:2]))
            found += [(selector, block) for selector in _selectors(rule.prelude)] if block else []
    return sorted(found, key=lambda rule: (rule[0].count("#"), sum(map(rule[0].count, _CLASSES))))


def hides_box(style: Style) -> bool:
    """Tell whether an element is unseen with all that it holds."""
    placed = style.get("position") in ("absolute", "fixed", "relative")
    return (
        style.get("display") == "none"
        or _within(style.get("opacity"), -math.inf, 0.049)
        or (style.get("overflow") == "hidden" and any(_within(style.get(n), 0, 1) for n in _SIZES))
        or bool(style.get("transform") or style.get("clip-path") or (placed and style.get("clip")))
        or any(_within(style.get(name), -math.inf, -901) for name in _OFFSETS[0 if placed else 3 :])
    )


def hides_text(style: Style) -> bool:
    """Tell whether text in this style is unseen. An element within may show its own again."""
    return (
        style.get("visibility") in ("hidden", "collapse")
        or _within(style.get("font-size"), 0, 2)
        or blends(style.get("color"), style.get("background", WHITE))
    )


@functools.lru_cache(1_024)
def blends(text: Any, ground: Any) -> bool:
    """Tell whether a colour is lost on a background. What shows through that one is unknown."""
    if not text or text[3] < 0.05:
        return bool(text)
    return bool(ground and ground[3] > 0.95) and all(
        abs(text[n] - ground[n]) <= _FAINT for n in range(3)
    )


def colour(source: Any) -> Any:
    """Return the colour of a string or a token, or None if it cannot be known."""
    with contextlib.suppress(ValueError):  # Raised for `color()`.
        if isinstance(found := parse_color(source), Color) and found.space in (
            "srgb",
            "hsl",
            "hwb",
        ):
            levels = (round(255 * min(max(0, each), 1)) for each in found.to("srgb").coordinates)
            return *levels, found.alpha
    return None


def _values(name: str, tokens: list[Any]) -> Iterator[tuple[str, Any]]:
    """Yield the properties that one declaration sets, with their values."""
    if not tokens or (keyword := getattr(tokens[0], "lower_value", None)) == "inherit":
        return
    kinds = [getattr(token, "lower_name", _unit(token)) for token in tokens]
    if name.startswith("background") and any(k.endswith(("url", "gradient")) for k in kinds):
        yield "background-image", True
    elif name in ("color", "background"):
        value = colour(tokens[0]) if len(tokens) == 1 else None
        if name == "color" or not (keyword == "none" or (value and value[3] < 0.05)):
            yield name, value
    elif name in _SHAPES:
        yield name, any(_has_no_area(token) for token in tokens if token.type == "function")
    else:
        size = next((token for token in tokens if hasattr(token, "int_value")), None)
        yield name, _pixels(size, name) if size else keyword
        if name == "font-size":
            unit = _unit(size) if size else keyword
            yield "relative-size", unit in ("em", "ex", "percentage", "larger", "smaller")


def _shows(name: str, value: Any) -> bool:
    return name in _SHOWING and not (hides_box({name: value}) or hides_text({name: value}))


def _selectors(prelude: list[Any]) -> Iterator[str]:
    """Yield the selectors of a rule, but not those for a state such as `:hover`."""
    for is_comma, group in groupby(prelude, lambda token: token == ","):
        tokens = list(group)
        states = [after.serialize().lower() for token, after in pairwise(tokens) if token == ":"]
        if not is_comma and all(s.startswith(_STRUCTURAL) and ":" not in s for s in states):
            yield tinycss2.serialize(tokens).strip()


def _has_no_area(call: Any) -> bool:
    values = [token for token in call.arguments if token.type not in ("whitespace", "literal")]
    sizes = list(map(_pixels, values))
    if call.lower_name == "rect" and len(sizes) == 4:
        return sizes[1] - sizes[3] <= 1 or sizes[2] - sizes[0] <= 1
    if call.lower_name == "inset":
        return len(values) == 1 and values[0].type == "percentage" and values[0].value >= 50
    return call.lower_name in ("scale", "scalex", "scaley", "circle") and sizes[:1] == [0]


def _unit(token: Any) -> str:
    return str(getattr(token, "lower_unit", token.type))


def _pixels(token: Any, name: str = "") -> float:
    """Return a length. One that is unknown or calculated is NaN, which is within no limits."""
    scale = (token.type == "percentage" and _PER_CENT.get(name)) or _PIXELS_IN.get(_unit(token))
    return float(token.value * scale) if scale else math.nan


def _within(value: Any, low: float, high: float) -> bool:
    return isinstance(value, float) and low <= value <= high
