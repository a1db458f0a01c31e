"""Where a URL really leads, worked out from its text alone. Nothing is fetched or resolved."""

import re
from collections.abc import Iterable

import numpy as np

from driftline.features._targets import unusual
from driftline.features.urls import MAX_URL_CHARS, decode_punycode
from driftline.features.wrappers import WRAPPERS, unwrap

MAX_WRAPPERS = 8
MAX_WRITTEN_CHARS = 65_536

_USUAL = re.compile(
    r"(?:https?://)?((?:[\w-]++\.)*+[a-z][\w-]*+|(?:[1-9]\d{0,2}\.){3}[1-9]\d{0,2})(?::\d+)?"
    r"(?=[/?#]|\Z)",
    re.ASCII | re.IGNORECASE,
)
_DEFANGED = re.compile(r"^h(?:xx|\*\*)p|[\[({](\.|dot|:|://|/)[\])}]", re.IGNORECASE)
_SCHEME = re.compile(r"(https?|ftp):|(?![\w.-]+:\d+(?:/|\Z))[a-z][a-z+-]*:(?![^/]*@)|mailto:", re.I)
_IGNORED = str.maketrans("", "", "\t\n\r")
_BLANKS = "".join(map(chr, range(33)))
_PIECES = ("username", "password", "host", "hostname", "pathname", "search", "hash")

# The last eight characters of each wrapper's host as one number, and the letter that must start its
# path, if any. Most links to Google or YouTube wrap nothing.
_WRAPPER_MARKS = np.array(
    [
        (int.from_bytes(host[-8:].encode()), ord(path[1]) if re.match("/[a-z]", path) else 0)
        for host, rules in WRAPPERS.items()
        for path, _ in rules
    ],
    np.int64,
)


def target(url: str) -> str:
    """Return the URL without wrappers and defanging, and with the host that a browser would visit.

    A user name before the host is dropped. That there was one shows as ` @` at the end.
    """
    mark = ""
    for _ in range(MAX_WRAPPERS):
        url = url[:MAX_WRITTEN_CHARS].strip(_BLANKS)
        if not url.isprintable():
            url = url.translate(_IGNORED)
        if not (usual := _USUAL.match(url)):
            url, has_user = _with_true_host(_DEFANGED.sub(_refang, url))
            mark, usual = " @" if has_user else mark, _USUAL.match(url)
        if not (inner := usual and unwrap(usual[1], url[usual.end() :])):
            break
        url = inner
    return decode_punycode(url[:MAX_URL_CHARS]) + mark


def targets(urls: Iterable[str], limit: int) -> list[str]:
    """Return the different targets. Past the limit, the first of each host take precedence."""
    found = list(filter(None, dict.fromkeys(each_target(list(dict.fromkeys(urls))))))
    if len(found) > limit:
        firsts: dict[str, str] = {}
        for url in found:
            firsts.setdefault(url.split("//", 1)[-1].partition("/")[0], url)
        chosen = set(list(dict.fromkeys([*firsts.values(), *found]))[:limit])
        found = [url for url in found if url in chosen]
    return found


def each_target(urls: list[str]) -> list[str]:
    """Return `target` of each URL, at almost no cost for the many that are their own."""
    found = urls.copy()
    for at in unusual(urls, _WRAPPER_MARKS, MAX_URL_CHARS):
        found[at] = target(found[at])
    return found


def _refang(match: re.Match[str]) -> str:
    return (match[1] or "http").lower().replace("dot", ".")


def _with_true_host(url: str) -> tuple[str, bool]:
    """Read a URL by the WHATWG standard, and tell whether it has a user name."""
    scheme = _SCHEME.match(url)
    if scheme and not scheme[1]:
        return url, False
    from ada_url import parse_url

    try:
        parts = parse_url(url if scheme else f"http://{url}", _PIECES)
    except ValueError:
        return url, False
    start = f"{scheme[1].lower()}://" if scheme else ""
    rest = parts["pathname"] + parts["search"] + parts["hash"]
    rest = "" if rest == "/" and not url.endswith("/") else rest
    return start + parts["host"] + rest, bool(parts["username"] or parts["password"])
