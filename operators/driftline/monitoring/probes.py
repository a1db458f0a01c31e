"""/metrics, /healthz and /readyz."""

import socket
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any
from wsgiref.simple_server import WSGIRequestHandler, make_server

from prometheus_client import CollectorRegistry, ProcessCollector, make_wsgi_app
from prometheus_client.exposition import ThreadingWSGIServer

from driftline.errors import DriftlineError
from driftline.monitoring.metrics import Metrics

Check = Callable[[], str | None]
"""Returns what is wrong, or None."""


class _Handler(WSGIRequestHandler):
    timeout = 10

    def log_message(self, format: str, *args: Any) -> None:
        """Scrapes and probes are too regular to log."""


class _Server(ThreadingWSGIServer):
    def server_bind(self) -> None:
        # The standard server looks its own name up here, which can hang without DNS.
        self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self.socket.bind(self.server_address)
        self.server_name, self.server_port = self.socket.getsockname()[:2]
        self.setup_environ()

    def handle_error(self, request: Any, client_address: Any) -> None:
        """A client that hangs up or stays silent is not the worker's fault."""


class _IPv6Server(_Server):
    address_family = socket.AF_INET6


@contextmanager
def serve_endpoints(
    host: str, port: int, metrics: Metrics, checks: dict[str, Check]
) -> Iterator[int]:
    """Serve on a thread, and give the port, which the system chooses if `port` is 0."""
    registry = CollectorRegistry(auto_describe=False)
    registry.register(metrics)
    ProcessCollector(registry=registry)
    expose = make_wsgi_app(registry)

    def route(environ: dict[str, Any], start_response: Any) -> Iterable[bytes]:
        path = environ["PATH_INFO"]
        if path == "/metrics":
            return list(expose(environ, start_response))
        status, text = "404 Not Found", "try /metrics, /healthz or /readyz"
        if path in checks:
            problem = checks[path]()
            status, text = ("503 Service Unavailable", problem) if problem else ("200 OK", "ok")
        start_response(status, [("Content-Type", "text/plain; charset=utf-8")])
        return [f"{text}\n".encode()]

    try:
        server = make_server(host, port, route, _IPv6Server if ":" in host else _Server, _Handler)
    except OSError as error:
        raise DriftlineError(
            f"Cannot serve metrics on {host}:{port}: {error.strerror}. Check --metrics-host, and "
            "give each worker on a machine its own --metrics-port; 0 picks a free one."
        ) from None
    threading.Thread(target=server.serve_forever, name="endpoints", daemon=True).start()
    with server:
        try:
            yield server.server_port
        finally:
            server.shutdown()
