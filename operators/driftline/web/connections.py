"""Two limits that aiohttp leaves to its user: how many clients may stay, and how slow they are."""

import asyncio
import logging
import sys
from dataclasses import dataclass, field
from time import monotonic
from typing import Any

from aiohttp import web
from aiohttp.http import RawRequestMessage

from driftline.clock import Clock
from driftline.monitoring.throttle import ThrottledLog
from driftline.web import limits

log = logging.getLogger(__name__)

_CHECK_SECONDS = 1
_DRAIN_POLL_SECONDS = 0.02


@dataclass(slots=True)
class _Activity:
    last_at: float = field(default_factory=monotonic)
    request: web.BaseRequest | None = None
    """The newest one."""
    unread_since: float | None = None

    @property
    def is_unanswered(self) -> bool:
        return self.request is not None and self.request.writer.output_size == 0

    @property
    def is_being_served(self) -> bool:
        """Whether the client waits for the server, and not the server for the client."""
        return self.is_unanswered and self.request is not None and self.request.content.is_eof()


class Connections:
    """The open connections of one server."""

    def __init__(self, server: web.Server) -> None:
        self._server = server
        self._make_request, server.request_factory = server.request_factory, self._begin_request
        self._is_draining = False
        self._open: dict[web.RequestHandler, _Activity] = {}
        self._capacity = _capacity()
        self._trouble = ThrottledLog(log, Clock())

    def accept(self) -> web.RequestHandler:
        """Return the protocol for a new connection, first making room for it."""
        if len(self._open) >= self._capacity:
            self._refresh()
        if len(self._open) >= self._capacity:
            self._close_idlest()
        connection = self._server()
        self._open[connection] = _Activity()
        return connection

    async def cut_off_slow_clients(self) -> None:
        """Close connections that bring no first request, or leave an answer unread. Never ends."""
        while True:
            await asyncio.sleep(_CHECK_SECONDS)
            self._refresh()
            now = monotonic()
            for connection, activity in self._open.items():
                assert connection.transport
                is_unread = connection.transport.get_write_buffer_size() > 0
                activity.unread_since = (activity.unread_since or now) if is_unread else None
                waiting_since = (
                    activity.unread_since if activity.request is not None else activity.last_at
                )
                if waiting_since and now - waiting_since > limits.REQUEST_SECONDS:
                    connection.transport.abort()

    async def drain(self) -> None:
        """Return once every answer is sent. Each further request is its connection's last."""
        self._is_draining = True
        while any(
            activity.is_unanswered or connection.transport.get_write_buffer_size()
            for connection, activity in self._open.items()
            if connection.transport
        ):
            await asyncio.sleep(_DRAIN_POLL_SECONDS)

    def _begin_request(
        self, message: RawRequestMessage, payload: Any, connection: web.RequestHandler, *rest: Any
    ) -> web.BaseRequest:
        if self._is_draining:
            message = message._replace(should_close=True)
        request = self._make_request(message, payload, connection, *rest)
        activity = self._open.get(connection) or self._open.setdefault(connection, _Activity())
        activity.request, activity.last_at = request, monotonic()
        return request

    def _refresh(self) -> None:
        self._open = {
            connection: self._open.get(connection) or _Activity()
            for connection in self._server.connections
            if connection.transport
        }

    def _close_idlest(self) -> None:
        self._trouble.warning(
            f"{len(self._open):,} connections are open, the most that this process takes, so the "
            "longest idle are closed. Look for a client that leaks them, or raise `ulimit -n`."
        )
        ranked = sorted(self._open.items(), key=lambda c: (c[1].is_being_served, c[1].last_at))
        # Several at once, so that a flood does not cost a sort for each connection.
        for connection, _ in ranked[: 1 + len(ranked) // 16]:
            del self._open[connection]
            assert connection.transport
            connection.transport.abort()


def _capacity() -> int:
    if sys.platform == "win32":
        return limits.MAX_CONNECTIONS
    import resource

    descriptors = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    if descriptors == resource.RLIM_INFINITY:
        return limits.MAX_CONNECTIONS
    spare = min(limits.SPARE_DESCRIPTORS, descriptors // 2)
    return min(limits.MAX_CONNECTIONS, descriptors - spare)
