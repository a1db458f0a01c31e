"""`driftline serve` on a thread or in a process, and a small client for it."""

import json
import re
import socket
import subprocess
import threading
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from typing import NamedTuple
from urllib.parse import urlsplit

from prometheus_client.parser import text_string_to_metric_families

from driftline.events.fields import EventFormat
from driftline.server.service import ServerOptions, Service
from harness.pipeline import DRIFTLINE
from harness.waiting import wait_until


class Reply(NamedTuple):
    status: int
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


class Client:
    """Makes each request on a connection of its own, so that threads may share it."""

    def __init__(self, url, token=None):
        self.url, self.port = url, urlsplit(url).port
        self._authorization = {"Authorization": f"Bearer {token}"} if token else {}

    def request(self, method, path, body=None, headers=None):
        with closing(HTTPConnection("127.0.0.1", self.port, timeout=60)) as connection:
            connection.request(method, path, body, self._authorization | (headers or {}))
            reply = connection.getresponse()
            return Reply(reply.status, reply.read())

    def post(self, body, path="/v1/score", content_type="application/json", **headers):
        """Bytes go as they are, and anything else as JSON."""
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        return self.request("POST", path, body, {"Content-Type": content_type} | headers)

    def score(self, body, *arguments, **headers):
        reply = self.post(body, *arguments, **headers)
        assert reply.status == 200, reply
        return reply.json

    def connect(self):
        return socket.create_connection(("127.0.0.1", self.port), timeout=60)

    def metric(self, name, **labels):
        """Return the sum of the series of `driftline_serve_NAME` that have these labels."""
        families = text_string_to_metric_families(self.request("GET", "/metrics").body.decode())
        return sum(
            sample.value
            for family in families
            for sample in family.samples
            if sample.name == f"driftline_serve_{name}" and labels.items() <= sample.labels.items()
        )

    def listens(self):
        try:
            return bool(self.request("GET", "/readyz"))
        except OSError:
            return False


@contextmanager
def serving(source, cluster=None, event_format=None, **options):
    """Serve a model file or a pipeline on a thread, and give a `Client`."""
    given = ServerOptions(source, event_format or EventFormat(), "127.0.0.1", 0, **options)
    service = Service(cluster, given)
    thread = threading.Thread(target=service.run)
    thread.start()
    try:
        client = Client(service.url, given.token)
        wait_until(client.listens, "the server")
        yield client
    finally:
        service.stop()
        thread.join()


@contextmanager
def serving_process(model, *flags, prefix=()):
    """Run the command, and give a `Client` and the process, whose log is its `stderr`."""
    command = [*prefix, *DRIFTLINE, "serve", "--load", model, "--port", "0", *flags]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield Client(re.search(r"http://[\d.:]+", process.stderr.readline())[0]), process
        finally:
            process.kill()
