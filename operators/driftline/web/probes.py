"""/healthz, /readyz and /metrics."""

import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager

from aiohttp import web
from prometheus_client import CollectorRegistry, ProcessCollector
from prometheus_client.exposition import choose_encoder
from prometheus_client.registry import Collector

from driftline.web.server import HttpServer

Check = Callable[[], str | None]
"""Returns what is wrong, or None."""

_STOP_SECONDS = 1


def probe_routes(metrics: Collector, checks: Mapping[str, Check]) -> list[web.RouteDef]:
    """Return the three routes. A probe whose path is not in `checks` always passes.

    Leave them unguarded: an orchestrator calls them by any name, and with no token.
    """
    registry = CollectorRegistry(auto_describe=False)
    registry.register(metrics)
    ProcessCollector(registry=registry)

    async def probe(request: web.Request) -> web.Response:
        problem = checks[request.path]() if request.path in checks else None
        return web.Response(text=f"{problem or 'ok'}\n", status=503 if problem else 200)

    async def expose(request: web.Request) -> web.Response:
        encode, content_type = choose_encoder(request.headers.get("Accept", ""))
        response = web.Response(body=encode(registry), headers={"Content-Type": content_type})
        response.enable_compression()
        return response

    return [web.get("/healthz", probe), web.get("/readyz", probe), web.get("/metrics", expose)]


@contextmanager
def serve_endpoints(
    host: str, port: int, metrics: Collector, checks: Mapping[str, Check]
) -> Iterator[int]:
    """Serve a worker's probes on a thread, and give the port, which the system picks for 0."""
    remedy = "Check --metrics-host, and give each worker on a machine its own --metrics-port"
    server, app = HttpServer(host, port, remedy), web.Application()
    app.add_routes(probe_routes(metrics, checks))
    server.listen()
    thread = threading.Thread(target=server.run, args=(app,), name="endpoints", daemon=True)
    thread.start()
    try:
        yield server.port
    finally:
        server.stop()
        thread.join(_STOP_SECONDS)
