"""A stand-in for AWS STS on loopback, which lets anyone assume any role."""

import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qsl

_ANSWER = """<{0}Response><{0}Result><Credentials>
<AccessKeyId>TESTONLYASSUMED</AccessKeyId><SecretAccessKey>test-only</SecretAccessKey>
<SessionToken>test-only</SessionToken><Expiration>2999-01-01T00:00:00Z</Expiration>
</Credentials></{0}Result></{0}Response>"""


class StandInSts(HTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.session_names = []
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        form = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
        self.server.session_names.append(form["RoleSessionName"])
        self.send_response(200)
        self.end_headers()
        self.wfile.write(_ANSWER.format(form["Action"]).encode())

    def log_message(self, *_):
        pass
