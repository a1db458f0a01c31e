"""Takes out of an HTML document what its reader cannot see."""

import contextlib
import functools
from typing import NamedTuple

from selectolax.lexbor import LexborHTMLParser, LexborNode, SelectolaxError

from driftline.features import styles
from driftline.features.styles import Style

MAX_RULES = 256
MAX_MATCHES = 32_768
MAX_MATCHING_STEPS = 1 << 24

_STYLED = "[style], [hidden], [bgcolor], [background], font, x-font"
_SVG_ATTRIBUTES = ("display", "visibility", "opacity", "font-size")
_SVG_STYLED = ", ".join([_STYLED, *(f"[{name}]" for name in _SVG_ATTRIBUTES)])
_SVG_TAGS = ("g", "text", "tspan")
_PAINTED = ("body", "x-body", "table", "tr", "td", "th")
_INHERITED = ("visibility", "font-size", "color", "background")
_CACHED_CHARS = 1_024


class _Styling(NamedTuple):
    """What holds for one element, before inheritance."""

    hides_box: bool
    may_hide_text: bool
    passed_on: Style


def remove_hidden(page: LexborHTMLParser, n_tags: int, has_svg: bool, sheet: str) -> bool:
    """Remove unseen elements and text, and tell whether any words went with them."""
    blocks = _matches(page, sheet, n_tags) if sheet else {}
    nodes = {node.mem_id: node for node in page.css(_SVG_STYLED if has_svg else _STYLED)}
    stylings = {}
    for key, node in (nodes := nodes | {key: node for key, (node, _) in blocks.items()}).items():
        attributes = node.attributes
        css = (blocks[key][1] if key in blocks else "") + (attributes.pop("style", "") or "")
        size = len(css) + sum(map(len, filter(None, attributes.values())))
        read = _cached_styling if size < _CACHED_CHARS else _styling
        stylings[key] = read(node.tag, tuple(attributes.items()), css)
    unseen = _unseen(nodes, stylings)
    had_words = any(node.text().strip() for node in unseen[:64])
    for node in unseen:
        node.decompose(recursive=False)
    return had_words


def _unseen(nodes: dict[int, LexborNode], stylings: dict[int, _Styling]) -> list[LexborNode]:
    backgrounds = {each.passed_on.get("background", styles.WHITE) for each in stylings.values()}
    looks: dict[int, Style] = {}
    visited: set[int] = set()
    unseen = []
    for key, (hides_box, may_hide_text, passed_on) in stylings.items():
        if hides_box:
            unseen.append(nodes[key])
        elif (may_hide_text or passed_on.get("color") in backgrounds) and key not in visited:
            if not styles.hides_text(_look(nodes[key], stylings, looks)):
                continue
            for node in nodes[key].traverse(include_text=True):
                visited.add(node.mem_id)
                # White space stays, as it parts the words around it.
                has_words = (node.text_content or "").strip()
                if has_words and styles.hides_text(_look(node, stylings, looks)):
                    unseen.append(node)
    return unseen


def _matches(page: LexborHTMLParser, sheet: str, n_tags: int) -> dict[int, tuple[LexborNode, str]]:
    """Return each element that rules match, with their declarations from weakest to strongest."""
    rules = [rule for rule in styles.rules(sheet) if any(styles.declarations(rule[1]))]
    found: dict[int, tuple[LexborNode, str]] = {}
    matches = steps = 0
    for selector, block in sorted(rules[:MAX_RULES], key=lambda rule: styles.specificity(rule[0])):
        # At worst, each further element that a selector names multiplies the work.
        cost = n_tags ** min(len(selector.replace("~", " ~ ").split()), 32)
        if steps + cost > MAX_MATCHING_STEPS or matches > MAX_MATCHES:
            continue
        steps += cost
        with contextlib.suppress(SelectolaxError):
            for node in page.css(selector):
                before = found.get(node.mem_id, (node, ""))[1]
                found[node.mem_id] = node, f"{before}{block};"[-_CACHED_CHARS:]
                matches += 1
    return found


def _styling(tag: str | None, attributes: tuple[tuple[str, str | None], ...], css: str) -> _Styling:
    style = {}
    for name, value in attributes:
        if name == "hidden":
            style["display"] = "none"
        elif not value:
            continue
        elif name in ("bgcolor", "background") and tag in _PAINTED:
            style["background"] = styles.colour(value)
        elif name in ("color", "size") and tag in ("font", "x-font"):
            style |= {"color": styles.colour(value)} if name == "color" else {"font-size": "medium"}
        elif name in _SVG_ATTRIBUTES and tag in _SVG_TAGS:
            style[name] = value[:32]
    ordinary, important = styles.declarations(css)
    style |= ordinary | important
    # Mail readers put the body into a page of their own.
    hides_box = styles.hides_box(style) and tag not in ("html", "body", "x-html", "x-body")
    passed_on = {name: style[name] for name in _INHERITED if name in style}
    return _Styling(hides_box, styles.hides_text(style), passed_on)


_cached_styling = functools.lru_cache(4_096)(_styling)


def _look(node: LexborNode, stylings: dict[int, _Styling], looks: dict[int, Style]) -> Style:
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
        if own := stylings.get(element.mem_id):
            look = styles.inherit(look, own.passed_on)
        looks[element.mem_id] = look
    return look
