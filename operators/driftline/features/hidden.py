"""Takes out of an HTML document what its reader cannot see."""

import contextlib
import functools
import re
from collections.abc import Iterator
from itertools import islice, product

from selectolax.lexbor import LexborHTMLParser, LexborNode, SelectolaxError

from driftline.features import styles
from driftline.features.styles import Style

MAX_RULES = 256
MAX_MATCHES = 32_768
MAX_MATCHING_STEPS = 1 << 24

_STYLED = "[style], [hidden], [bgcolor], [color], dialog, datalist"
_SVG_ATTRIBUTES = ("display", "visibility", "opacity", "font-size")
_SVG_STYLED = ", ".join([_STYLED, *(f"[{name}]" for name in _SVG_ATTRIBUTES)])
_ATTRIBUTES = frozenset(
    {"hidden", "open", "bgcolor", "background", "color", "size", *_SVG_ATTRIBUTES}
)
_SVG_TAGS = ("g", "text", "tspan")
_BODY = ("body", "x-body")
_PAINTED = (*_BODY, "table", "tr", "td", "th")
_INHERITED = ("visibility", "font-size", "color", "background")
_CACHED_CHARS = 1_024
_MOST_COLOUR_PAIRS = 256
_COUNTING = re.compile(r":nth-[\w-]+|-of-type", re.IGNORECASE)


def remove_hidden(page: LexborHTMLParser, n_tags: int, has_svg: bool, sheet: str) -> bool:
    """Remove unseen elements and text, and tell whether any words went with them."""
    matched, blocks = _matches(page, sheet, n_tags) if sheet else ([], {})
    unseen = list(_unseen(page.css(_SVG_STYLED if has_svg else _STYLED) + matched, blocks))
    had_words = any(node.text().strip() for node in unseen[:64])
    for node in {node.mem_id: node for node in unseen}.values():
        node.decompose(recursive=False)
    return had_words


def _unseen(nodes: list[LexborNode], blocks: dict[int, str]) -> Iterator[LexborNode]:
    stylings = [_styling_of(node, blocks) for node in nodes]
    suspect = _suspect_colours([style for _, _, style in stylings])
    looks: dict[int, Style] = {}
    visited: set[int] = set()
    for node, (hides_box, may_hide_text, style) in zip(nodes, stylings, strict=True):
        if hides_box:
            yield node
        elif (may_hide_text or suspect.intersection(style.items())) and node.mem_id not in visited:
            if not styles.hides_text(_look(node, blocks, looks)):
                continue
            for inner in node.traverse(include_text=True):
                visited.add(inner.mem_id)
                # White space stays, as it parts the words around it.
                has_words = (inner.text_content or "").strip()
                if has_words and styles.hides_text(_look(inner, blocks, looks)):
                    yield inner


def _suspect_colours(used: list[Style]) -> set[tuple[str, str]]:
    """Return the declarations of colours that could hide text, were they to meet."""
    texts = {style["color"] for style in used if "color" in style}
    grounds = {style["background"] for style in used if "background" in style} | {styles.WHITE}
    if len(texts) * len(grounds) <= _MOST_COLOUR_PAIRS:
        pairs = [pair for pair in product(texts, grounds) if styles.blends(*pair)]
        texts, grounds = {text for text, _ in pairs}, {ground for _, ground in pairs}
    return {*product(["color"], texts), *product(["background"], grounds)}


def _matches(
    page: LexborHTMLParser, sheet: str, n_tags: int
) -> tuple[list[LexborNode], dict[int, str]]:
    """Return the elements that rules match, and their declarations from weakest to strongest."""
    rules = islice(styles.rules(sheet), MAX_RULES)
    nodes: list[LexborNode] = []
    blocks: dict[int, str] = {}
    steps = 0
    for selector, block in sorted(rules, key=lambda rule: styles.specificity(rule[0])):
        # At worst, each further element that a selector names or counts multiplies the work.
        elements = len(selector.replace("~", " ~ ").split()) + len(_COUNTING.findall(selector))
        cost = n_tags ** min(elements, 32) * (1 + len(selector) // 64)
        if steps + cost > MAX_MATCHING_STEPS or len(nodes) > MAX_MATCHES:
            continue
        steps += cost
        with contextlib.suppress(SelectolaxError):
            for node in page.css(selector):
                nodes.append(node)
                blocks[node.mem_id] = f"{blocks.get(node.mem_id, '')}{block};"[-_CACHED_CHARS:]
    return list({node.mem_id: node for node in nodes}.values()), blocks


def _styling_of(node: LexborNode, blocks: dict[int, str]) -> tuple[bool, bool, Style]:
    """Return whether an element hides its box and its text, and the style that it passes on."""
    attributes = node.attributes
    css = blocks.get(node.mem_id, "") + (attributes.get("style") or "")
    read = [(name, (attributes[name] or "")[:64]) for name in attributes if name in _ATTRIBUTES]
    return (_cached_styling if len(css) < _CACHED_CHARS else _styling)(node.tag, css, *read)


def _styling(tag: str | None, css: str, *attributes: tuple[str, str]) -> tuple[bool, bool, Style]:
    is_closed = tag == "datalist" or (tag == "dialog" and "open" not in dict(attributes))
    style = {"display": "none"} if is_closed else {}
    for name, value in attributes:
        if name == "hidden":
            style["display"] = "none"
        elif value and name == "bgcolor" and tag in _PAINTED:
            style["background"] = styles.colour(value)
        elif value and name == "background" and tag in _PAINTED:
            style["background-image"] = value
        elif value and name in ("color", "size") and tag in ("font", "x-font"):
            if name == "size":
                style["font-size"] = "medium"
            elif (colour := styles.colour(value)) != styles.TRANSPARENT:  # Only CSS has that.
                style["color"] = colour
        elif value and name in _SVG_ATTRIBUTES and tag in _SVG_TAGS:
            style[name] = value
    ordinary, important = styles.declarations(css)
    style |= ordinary | important
    if style.get("background-image", "none") != "none":
        style["background"] = "image"
    # Mail readers put the body into a page of their own, which shows.
    hides_box = styles.hides_box(style) and tag not in ("html", "x-html", *_BODY)
    return hides_box, styles.hides_text(style), {n: style[n] for n in _INHERITED if n in style}


_cached_styling = functools.lru_cache(4_096)(_styling)


def _look(node: LexborNode, blocks: dict[int, str], looks: dict[int, Style]) -> Style:
    """Return a node's style after inheritance. `looks` remembers it for each node on the way."""
    line = []
    above: LexborNode | None = node
    while above is not None and above.mem_id not in looks:
        line.append(above)
        above = above.parent
    look = {} if above is None else looks[above.mem_id]
    for element in reversed(line):
        if element.tag in ("a", "x-a") and "href" in element.attributes:
            look = look | {"color": "link"}
        if element.is_element_node and (own := _styling_of(element, blocks)[2]):
            look = styles.inherit(look, own)
        looks[element.mem_id] = look
    return look
