from contextlib import ExitStack

from driftline.monitoring.metrics import Metrics
from driftline.web import limits
from driftline.web.probes import serve_endpoints
from harness.server import Client


def test_a_workers_probes_say_what_is_wrong_while_idle_clients_are_closed(monkeypatch):
    monkeypatch.setattr(limits, "MAX_CONNECTIONS", 20)
    monkeypatch.setattr(limits, "REQUEST_SECONDS", 600)
    checks = {"/readyz": lambda: "restoring"}
    with serve_endpoints("127.0.0.1", 0, Metrics("posts"), checks) as port, ExitStack() as held:
        worker = Client(f"http://127.0.0.1:{port}")
        idle = [held.enter_context(worker.connect()) for _ in range(30)]
        assert worker.request("GET", "/healthz") == (200, b"ok\n")
        assert worker.request("GET", "/readyz") == (503, b"restoring\n")
        assert b'pipeline="posts"' in worker.request("GET", "/metrics").body
        assert idle[0].recv(1) == b""
    assert not worker.listens()
