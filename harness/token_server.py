"""An OAuth token server on loopback, for the client credentials grant."""

import base64
import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import repeat
from urllib.parse import parse_qsl

from harness.secured import PASSWORD


class TokenServer(ThreadingHTTPServer):
    """Gives "root" tokens for `lifetime` seconds, with the scope that was asked for.

    It gives `failure` to the requests whose numbers, from 1, are in `failing`. The tokens name
    the `subjects` in turn as their principal.
    """

    def __init__(self, lifetime=600):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/token"
        self.lifetime = lifetime
        self.failing = ()
        self.failure = 503, {}
        self.subjects = repeat("root")
        self.requests = 0
        self.issued = []
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def answer(self, authorization, form):
        self.requests += 1
        if self.requests in self.failing:
            return self.failure
        if authorization != "Basic " + base64.b64encode(f"root:{PASSWORD}".encode()).decode():
            return 401, {"error": "invalid_client", "error_description": authorization}
        if form.get("grant_type") != "client_credentials":
            return 400, {"error": "unsupported_grant_type"}
        now = time.time()
        claims = {"sub": next(self.subjects), "iat": now - 1, "exp": now + self.lifetime}
        claims["scope"] = form.get("scope", "none")
        self.issued.append(f"{_encoded({'alg': 'none'})}.{_encoded(claims)}.")
        token = {"access_token": self.issued[-1], "token_type": "Bearer"}
        return 200, token | {"expires_in": self.lifetime}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        form = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
        status, body = self.server.answer(self.headers["Authorization"], form)
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass


def _encoded(part):
    return base64.urlsafe_b64encode(json.dumps(part).encode()).decode().rstrip("=")
