"""A stand-in for a schema registry: the routes that Confluent's serializers and a worker use."""

import base64
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit


class StandInRegistry:
    """Listens on loopback within a `with` block. Set `failure` to answer with that status."""

    def __init__(self, password=None, tls=None):
        self.failure = None
        self._schemas, self._subjects = [], {}
        self._password = password
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.registry = self
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def answer(self, path, posted, authorization):
        expected = "Basic " + base64.b64encode(f"ann:{self._password}".encode()).decode()
        if self._password and authorization != expected:
            return 401, {"error_code": 401, "message": "Unauthorized"}
        if self.failure:
            return self.failure, {"error_code": self.failure, "message": "Failing"}
        match [unquote(step) for step in path.split("/")[1:]]:
            case ["schemas", "ids", number] if 0 < int(number) <= len(self._schemas):
                return 200, self._schemas[int(number) - 1]
            case ["schemas", "ids", _]:
                return 404, {"error_code": 40403, "message": "Schema not found"}
            case ["subjects", subject, "versions", version]:
                return 200, self._subjects[subject][int(version) - 1]
            case ["subjects", subject] | ["subjects", subject, "versions"] if posted:
                return 200, self._register(subject, posted)
        return 404, {"error_code": 404, "message": "HTTP 404 Not Found"}

    def _register(self, subject, schema):
        if schema not in self._schemas:
            self._schemas.append(schema)
        number, versions = self._schemas.index(schema) + 1, self._subjects.setdefault(subject, [])
        if number not in [version["id"] for version in versions]:
            versions.append(
                schema | {"id": number, "subject": subject, "version": len(versions) + 1}
            )
        return next(version for version in versions if version["id"] == number)


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        posted = json.loads(self.rfile.read(int(self.headers["Content-Length"] or 0)) or "null")
        path = urlsplit(self.path).path
        status, answer = self.server.registry.answer(path, posted, self.headers["Authorization"])
        body = json.dumps(answer).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    do_POST = do_GET

    def log_message(self, *_):
        pass
