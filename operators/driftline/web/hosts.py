"""Host and Origin checks, which keep pages in a user's browser from calling a server."""

import ipaddress
import re
import socket
from collections.abc import Iterable
from functools import lru_cache
from urllib.parse import urlsplit

from aiohttp import web

from driftline.errors import SettingsError
from driftline.web.refusal import Refusal

# Nobody can register a name under these, so no outsider's DNS can point one at this machine.
_PRIVATE_SUFFIXES = (".localhost", ".local", ".internal", ".svc", ".home.arpa")
_AUTHORITY = re.compile(r"[\w.:\[\]-]+", re.ASCII)


class TrustedHosts:
    """Trusts addresses, names that public DNS cannot hold, and the `allowed` names."""

    def __init__(self, allowed: Iterable[str] = ()) -> None:
        self._allowed = frozenset(map(_allowed_name, allowed))
        self._own_name = socket.gethostname().lower()
        self._is_trusted = lru_cache(64)(self._judge)

    def check_host(self, request: web.Request) -> None:
        """Refuse a name that an outsider could have rebound to this server's address."""
        if self._is_trusted(request.headers.get("Host", "localhost")):
            return
        # A page can forge a proxy's headers, but its POST has an Origin, which `check_origin` sees.
        is_proxied = "X-Forwarded-For" in request.headers or "Forwarded" in request.headers
        if not (is_proxied and request.method == "POST"):
            detail = "the Host is not a name of this server; if it is, give --allow-host NAME"
            raise Refusal(403, "foreign_host", detail)

    def check_origin(self, request: web.Request) -> None:
        """Refuse a request that a page of another site made."""
        if (origin := request.headers.get("Origin")) is None:
            return
        authority = origin.partition("://")[2]
        is_own = authority == request.headers.get("Host") and self._is_trusted(authority)
        if not (is_own or host_name(authority) in self._allowed):
            detail = "a page of another site sent this; if it is yours, give --allow-host NAME"
            raise Refusal(403, "foreign_origin", detail)

    def _judge(self, authority: str) -> bool:
        if (name := host_name(authority)) is None:
            return False
        # A name without a dot is localhost, a Compose service or a proxy's upstream.
        is_private = "." not in name or name.endswith(_PRIVATE_SUFFIXES) or _address(name)
        return bool(is_private) or name == self._own_name or name in self._allowed


def host_name(authority: str) -> str | None:
    """Return the host of `NAME[:PORT]` in lower case, or None if it is not that.

    >>> host_name("Spam.Example.:8080"), host_name("[::1]:80"), host_name("http://a.example")
    ('spam.example', '::1', None)
    """
    if not _AUTHORITY.fullmatch(authority):
        return None
    try:
        return (urlsplit(f"//{authority}").hostname or "").removesuffix(".") or None
    except ValueError:
        return None


def is_loopback(host: str) -> bool:
    address = _address(host)
    return address.is_loopback if address else host == "localhost"


def _allowed_name(given: str) -> str:
    if (name := host_name(given)) is None:
        raise SettingsError(
            f"--allow-host {given} is no host name. Give one such as spam.example.com, in ASCII, "
            "with no scheme, path or wildcard."
        )
    return name


def _address(name: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(name)
    except ValueError:
        return None
