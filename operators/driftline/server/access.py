"""Who may call the /v1 routes."""

import hmac
from collections.abc import Iterable

from aiohttp import web

from driftline.web.hosts import TrustedHosts, is_loopback
from driftline.web.refusal import Refusal


class Access:
    def __init__(self, host: str, token: str | None, allowed_hosts: Iterable[str]) -> None:
        self.has_token = bool(token)
        self._token = (token or "").encode()
        self._hosts = TrustedHosts(allowed_hosts)
        # A page cannot know the token, and on other addresses the names are the network's affair.
        self._checks_host = is_loopback(host) and not token

    def check(self, request: web.Request, *, needs_token: bool = False) -> None:
        self._hosts.check_origin(request)
        if self._checks_host:
            self._hosts.check_host(request)
        if self.has_token:
            scheme, _, given = request.headers.get("Authorization", "").partition(" ")
            token = given.strip().encode(errors="surrogateescape")
            if scheme.lower() != "bearer" or not hmac.compare_digest(token, self._token):
                raise _unauthorized(
                    "send the server's token in the header 'Authorization: Bearer TOKEN'"
                )
        elif needs_token:
            raise _unauthorized("this route needs a token; start the server with --token-file")


def _unauthorized(detail: str) -> Refusal:
    return Refusal(401, "unauthorized", detail, {"WWW-Authenticate": "Bearer"})
