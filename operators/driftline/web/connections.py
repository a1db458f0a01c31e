"""Two limits that aiohttp leaves to its user: how many clients may stay, and how slow they are."""

import asyncio
import logging
import sys
from dataclasses import dataclass, field
from time import monotonic

from aiohttp import web
from aiohttp.typedefs import Handler

from driftline.clock import Clock
from driftline.monitoring.throttle import ThrottledLog
from driftline.web import limits

log = logging.getLogger(__name__)

_CHECK_SECONDS = 1


@dataclass(slots=True)
class _Activity:
    last_at: float = field(default_factory=monotonic)
    has_asked: bool = False
    request: web.Request | None = None
    unread_since: float | None = None

    @property
    def is_being_served(self) -> bool:
        """Whether the client waits for the server, and not the server for the client."""
        return self.request is not None and self.request.content.is_eof()


class Connections:
    """The open connections of one server."""

    def __init__(self) -> None:
        self.is_draining = False
        """While this is set, each answer closes its connection."""
        self._open: dict[web.RequestHandler, _Activity] = {}
        self._capacity = _capacity()
        self._trouble = ThrottledLog(log, Clock())

    @property
    def has_requests(self) -> bool:
        return any(activity.request is not None for activity in self._open.values())

    @web.middleware
    async def track(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        activity = self._open.get(request.protocol)
        if activity is None:
            activity = self._open[request.protocol] = _Activity()
        activity.request, activity.has_asked, activity.last_at = request, True, monotonic()
        try:
            response = await handler(request)
        finally:
            activity.request = None
        if self.is_draining:
            response.force_close()
        return response

    def accept(self, server: web.Server) -> web.RequestHandler:
        """Return the protocol for a new connection, first making room for it."""
        if len(self._open) >= self._capacity:
            self._refresh(server)
        if len(self._open) >= self._capacity:
            self._close_idlest()
        connection = server()
        self._open[connection] = _Activity()
        return connection

    async def cut_off_slow_clients(self, server: web.Server) -> None:
        """Close connections that bring no first request, or leave an answer unread. Never ends."""
        while True:
            await asyncio.sleep(_CHECK_SECONDS)
            self._refresh(server)
            now = monotonic()
            for connection, activity in self._open.items():
                assert connection.transport
                is_unread = connection.transport.get_write_buffer_size() > 0
                activity.unread_since = (activity.unread_since or now) if is_unread else None
                waiting_since = activity.unread_since if activity.has_asked else activity.last_at
                if waiting_since and now - waiting_since > limits.REQUEST_SECONDS:
                    connection.transport.abort()

    def _refresh(self, server: web.Server) -> None:
        self._open = {
            connection: self._open.get(connection) or _Activity()
            for connection in server.connections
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
