"""Runs an aiohttp application, with limits on its clients and a clean stop."""

import asyncio
import logging
import socket
import sys
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial

from aiohttp import web
from aiohttp.http import HttpProcessingError

from driftline.errors import DriftlineError
from driftline.web import limits
from driftline.web.connections import Connections

if sys.platform == "win32":
    from asyncio import run
else:
    from uvloop import run

log = logging.getLogger(__name__)

Respond = Callable[[web.BaseRequest], Awaitable[web.StreamResponse]]
Around = Callable[[Respond, web.BaseRequest], Awaitable[web.StreamResponse]]

_BACKLOG = 2048
_POLL_SECONDS = 0.1


class HttpServer:
    """Takes its port at once, so that a clash shows early, and accepts only from `run` on."""

    def __init__(
        self, host: str, port: int, remedy: str = "Check --host, or give another --port"
    ) -> None:
        self._socket = _bind(host, port, remedy)
        host, self.port = self._socket.getsockname()[:2]
        self.url = f"http://{f'[{host}]' if ':' in host else host}:{self.port}"
        self._must_stop = False

    def listen(self) -> None:
        """Let clients connect. They wait until `run`."""
        self._socket.listen(_BACKLOG)

    def run(self, app: web.Application, around: Around | None = None) -> None:
        """Serve until `stop`, then finish the requests in progress.

        A handler is cancelled when its client leaves. `around` is given the application and each
        request, as a middleware would be, but without aiohttp's 10 µs for running middlewares.
        """
        run(self._serve(app, around))

    def stop(self) -> None:
        """Any thread may call this, and so may a signal handler."""
        self._must_stop = True

    async def _serve(self, app: web.Application, around: Around | None) -> None:
        runner = web.AppRunner(
            app,
            handler_cancellation=True,
            keepalive_timeout=limits.IDLE_SECONDS,
            lingering_time=limits.REQUEST_SECONDS,
            max_headers=limits.MAX_HEADERS,
            max_field_size=limits.MAX_HEADER_BYTES,
            max_line_size=limits.MAX_HEADER_BYTES,
            auto_decompress=False,
            shutdown_timeout=_POLL_SECONDS,
            access_log=None,
            logger=log,
        )
        await runner.setup()
        server = runner.server
        assert server
        if around:
            server.request_handler = partial(around, server.request_handler)
        connections = Connections(server)
        listener = await asyncio.get_running_loop().create_server(
            connections.accept, sock=self._socket, backlog=_BACKLOG
        )
        watch = asyncio.create_task(connections.cut_off_slow_clients())
        while not self._must_stop:
            await asyncio.sleep(_POLL_SECONDS)
        listener.close()
        # aiohttp's own shutdown stops reading, so a body that is on its way would never arrive.
        with suppress(TimeoutError):
            await asyncio.wait_for(connections.drain(), limits.LAST_REQUESTS_SECONDS)
        watch.cancel()
        await runner.cleanup()


def _bind(host: str, port: int, remedy: str) -> socket.socket:
    listener = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET)
    try:
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind((host, port))
    except OSError as error:
        listener.close()
        raise DriftlineError(
            f"Cannot listen on {host}:{port}: {error.strerror}. {remedy}; 0 picks a free one."
        ) from None
    return listener


def is_servers_fault(record: logging.LogRecord) -> bool:
    """aiohttp logs a traceback for malformed HTTP, with which anyone could fill the log."""
    error = record.exc_info[1] if record.exc_info else None
    if isinstance(error, UnicodeEncodeError):  # It fails to echo an Expect that is not UTF-8.
        return not error.object.startswith("Unknown Expect")
    return not isinstance(error, HttpProcessingError | web.RequestPayloadError)


log.addFilter(is_servers_fault)
