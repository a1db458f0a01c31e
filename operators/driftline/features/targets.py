"""Where a URL really leads, worked out from its text alone. Nothing is fetched or resolved."""

import re
from collections.abc import Iterable
from typing import Any

import numpy as np

from driftline.features._targets import unusual
from driftline.features.links import GAP, sample
from driftline.features.unseen import INVISIBLE, cut
from driftline.features.urls import MAX_URL_CHARS
from driftline.features.wrappers import WRAPPERS, unwrap

MAX_FOLLOWED = 4_096
MAX_WRITTEN_CHARS = 65_536
USER_MARK = " @"

_USUAL = re.compile(
    r"(?:https?://)?((?:[\w-]++\.)*+[a-z][\w-]*+|(?:[1-9]\d{0,2}\.){3}[1-9]\d{0,2})(?::\d+)?"
    r"(?=[/?#]|\Z)",
    re.ASCII | re.IGNORECASE,
)
_WITH_LAST_DOT = re.compile(r"(?:https?://)?([\w.-]+)\.(?::\d+)?(?=[/?])", re.ASCII)
_DEFANGED = re.compile(r"^h(?:xx|\*\*)p|[\[({](\.|dot|:|://|/)[\])}]", re.IGNORECASE)
_SCHEME = re.compile(
    r"(https?|ftp):|(?![\w.-]+:\d+(?:/|\Z))[a-z][a-z+-]*:(?![^/]*@)|(?:mailto|javascript|data):",
    re.IGNORECASE,
)
_IGNORED = str.maketrans("", "", "\t\n\r")
_BLANKS = "".join(map(chr, range(33)))
_UNSEEN_START = re.compile(rf"\A[\s{INVISIBLE}]++")
_PIECES = ("username", "password", "host", "hostname", "pathname", "search", "hash")

# The last eight characters of a wrapper's host and the first four of its path, as numbers. Either
# is 0 if any will do: Google has many hosts, and most links to it wrap nothing.
_MARKS = {
    (
        0 if host == "google.com" else int.from_bytes(host[-8:].encode()),
        int.from_bytes(path[:4].encode()),
    )
    for host, readers in WRAPPERS.items()
    for path in readers
}
_WRAPPER_MARKS = np.array(sorted(_MARKS), np.int64)


def targets(urls: Iterable[str]) -> list[str]:
    """Return the different URLs that these lead to, with `GAP` if a cap has left any out.

    Each is without wrappers and defanging, and has the host that a browser would visit.
    """
    written = list(dict.fromkeys(urls))
    if len(written) > MAX_FOLLOWED:
        written = [*sample(written, MAX_FOLLOWED), GAP]
    for at in reversed(needing_a_look(written) if written else ()):
        written[at : at + 1] = [GAP] if written[at] == GAP else follow(written[at])
    return list(filter(None, dict.fromkeys(written)))


def needing_a_look(urls: list[Any]) -> list[int]:
    """Return the positions of all lists and URLs but the many URLs that are their own target."""
    try:
        return unusual(urls, _WRAPPER_MARKS, MAX_URL_CHARS)
    except TypeError:  # Raised by a list, and quicker than looking for one.
        return needing_a_look([url if isinstance(url, str) else " " for url in urls])


def follow(url: str) -> list[str]:
    """Return where one URL leads. A user name is dropped, and leaves `USER_MARK` at the end."""
    found: list[str] = []
    waiting = [(url, "")]
    budget = 8 * min(len(url), MAX_WRITTEN_CHARS) + MAX_URL_CHARS
    while waiting and budget > 0:
        url, mark = waiting.pop()
        url = url.strip(_BLANKS)
        if not url.isprintable():
            url = _UNSEEN_START.sub("", url.translate(_IGNORED))
        if len(url := cut(url, MAX_WRITTEN_CHARS)) == MAX_WRITTEN_CHARS:
            found.append(GAP)
        if not (usual := _USUAL.match(url)):
            url, has_user = _with_true_host(_DEFANGED.sub(_refang, url))
            mark = USER_MARK if has_user else mark
            usual = _USUAL.match(url) or _WITH_LAST_DOT.match(url)
        if inner := usual and unwrap(usual[1], url[usual.end() :]):
            waiting += [(each, mark) for each in reversed(inner)]
        else:
            found.append(url[:MAX_URL_CHARS] + mark)
        budget -= len(url) + 128
    return [*found, waiting[-1][0][:MAX_URL_CHARS], GAP] if waiting else found


def of_each_host(urls: list[str]) -> list[str]:
    """Return the first URL of each host."""
    firsts: dict[str, str] = {}
    for url in urls:
        firsts.setdefault(url.split("//", 1)[-1].partition("/")[0], url)
    return list(firsts.values())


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
