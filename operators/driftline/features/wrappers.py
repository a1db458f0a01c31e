"""The targets of links that a mail gateway or a large site has wrapped in one of its own.

Only these hosts are trusted to lead where they say. Were any parameter that holds a URL taken for
the target, `bad.example/?url=https://bank.example` would pass for the bank.
"""

import base64
import contextlib
import re
import string
from collections.abc import Callable
from urllib.parse import unquote

_RUN_LENGTHS = string.ascii_uppercase + string.ascii_lowercase + string.digits + "-_"


def _unquoted(match: re.Match[str]) -> str:
    return unquote(match[1], errors="surrogateescape")


def _from_base64(encoded: str) -> str:
    with contextlib.suppress(ValueError):
        return base64.urlsafe_b64decode(unquote(encoded) + "==").decode(errors="replace")
    return ""


def _proofpoint_2(match: re.Match[str]) -> str:
    return unquote(match[1].replace("-", "%").replace("_", "/"), errors="surrogateescape")


def _proofpoint_3(match: re.Match[str]) -> str:
    """Each `*` stands for the next character of a list in base64, and `**A` for the next two."""
    taken = iter(_from_base64(match[2]))

    def restore(mark: re.Match[str]) -> str:
        count = _RUN_LENGTHS.index(mark[1]) + 2 if mark[1] else 1
        return "".join([next(taken, "*") for _ in range(count)])

    return re.sub(r"\*(?:\*([A-Za-z0-9_-]))?", restore, match[1])


def _parameter(name: str, path: str = "[^?]*") -> str:
    return rf"{path}\?(?:[^&#]*+&)*?(?:amp;)?(?:{name})=([^&#]+)"


_Rule = tuple[str, Callable[[re.Match[str]], str]]
_PROOFPOINT: list[_Rule] = [
    (_parameter("u", "/v1/url"), _unquoted),
    (_parameter("u", "/v2/url"), _proofpoint_2),
    (r"/v3/__(.+?)__;([\w=-]*)", _proofpoint_3),
]
# For a host and those under it: patterns for what follows the host, and how each is decoded.
WRAPPERS: dict[str, list[_Rule]] = {
    "safelinks.protection.outlook.com": [(_parameter("url"), _unquoted)],
    "safelinks.protection.office365.us": [(_parameter("url"), _unquoted)],
    "urldefense.proofpoint.com": _PROOFPOINT,
    "urldefense.com": _PROOFPOINT,
    "urldefense.us": _PROOFPOINT,
    "linkprotect.cudasvc.com": [(_parameter("a"), _unquoted)],
    "clicktime.symantec.com": [(_parameter("u"), _unquoted)],
    "trendmicro.com": [(_parameter("url", "/wis/clicktime/v1/query"), _unquoted)],
    "secure-web.cisco.com": [(r"/[^/]+/(http.+)", _unquoted)],
    "protection.sophos.com": [(_parameter("u"), lambda match: _from_base64(match[1]))],
    "google.com": [(_parameter("q|url", "/url"), _unquoted), (r"/amp/(?:s/)?(.+)", _unquoted)],
    "youtube.com": [(_parameter("q", "/redirect"), _unquoted)],
    "facebook.com": [(_parameter("u", r"/l\.php"), _unquoted)],
    "l.instagram.com": [(_parameter("u"), _unquoted)],
    "slack-redir.net": [(_parameter("url"), _unquoted)],
}
_ENDINGS = tuple(f".{host}" for host in WRAPPERS)


def unwrap(host: str, rest: str) -> str | None:
    """Return the target of a link, given its host and what follows, if it is a wrapper."""
    host = f".{host.lower()}"
    if host.endswith(_ENDINGS):
        for pattern, decode in WRAPPERS[next(filter(host.endswith, _ENDINGS))[1:]]:
            if match := re.match(pattern, rest):
                return decode(match)
    return None
