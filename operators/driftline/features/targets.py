"""Where a URL really leads, worked out from its text alone. Nothing is fetched or resolved."""

import re
from collections.abc import Iterable

import numpy as np

from driftline.features.casts import unsigned
from driftline.features.urls import MAX_URL_CHARS, decode_punycode
from driftline.features.wrappers import WRAPPERS, unwrap
from driftline.jit import kernel
from driftline.rows import Integers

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
_HTTP, _HTTPS = int.from_bytes(b"http://"), int.from_bytes(b"https://")
_DOT, _SLASH, _A, _ZERO = b"./a0"
# Each character of a plain host name in lower case, and 0 for any other.
_HOST_CODES = np.frombuffer(re.sub(rb"[^a-z0-9.-]", b"\0", bytes(range(256)).lower()), np.uint8)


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
    codes = np.frombuffer(bytearray("".join(urls), "latin-1", "replace"), np.uint8)
    lengths = np.fromiter(map(len, urls), np.int64, len(urls))
    for at in _unusual(codes, lengths, _WRAPPER_MARKS).tolist():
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


@kernel
def _unusual(codes: Integers, lengths: Integers, wrapper_marks: Integers) -> Integers:
    """Return the positions of all URLs but those whose host is a plain name that wraps nothing."""
    found, count, stop = np.empty(len(lengths), np.int64), 0, 0
    has_blanks = _has_blanks(codes)
    for row in range(len(lengths)):
        at, stop = stop, stop + lengths[row]
        last = unsigned(0)
        for ahead in range(at, min(at + 8, stop)):
            last = last << unsigned(8) | unsigned(codes[unsigned(ahead)])
            if last == unsigned(_HTTP) or last == unsigned(_HTTPS):
                at = ahead + 1
                break
        odd, before, initial = False, _DOT, 0
        while at < stop and codes[unsigned(at)] != _SLASH:
            code = _HOST_CODES[codes[unsigned(at)]]
            odd |= (code == 0) | ((code < _ZERO) & (before < _ZERO))
            initial = code if before == _DOT else initial
            last, before, at = last << unsigned(8) | unsigned(code), code, at + 1
        for mark in range(len(wrapper_marks)):
            if last == unsigned(wrapper_marks[mark, 0]):
                letter = wrapper_marks[mark, 1]
                odd |= letter == 0 or (at + 1 < stop and codes[at + 1] == letter)
        odd |= (initial < _A) | (before == _DOT) | (lengths[row] > MAX_URL_CHARS)
        odd |= has_blanks and _has_blanks(codes[at:stop])
        found[count] = row
        count += odd & (lengths[row] > 0)
    return found[:count]


@kernel
def _has_blanks(codes: Integers) -> bool:
    found = False
    for at in range(len(codes)):
        found |= codes[at] <= 32
    return found
