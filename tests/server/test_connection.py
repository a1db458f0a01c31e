"""Clients that send too much, too slowly, or no HTTP."""

import json
import os
import re
import socket
import subprocess
from contextlib import ExitStack, suppress
from http.client import HTTPResponse

import pytest

from driftline.server import limits, messages
from harness.pipeline import DRIFTLINE, run
from harness.server import Client
from harness.waiting import wait_until

URL = {"url": "http://a.test/"}
POST = b"POST /v1/score HTTP/1.1\r\nHost: a\r\n"


def connect(server):
    return socket.create_connection(("127.0.0.1", server.port), timeout=60)


def reply_on(connection):
    reply = HTTPResponse(connection)
    reply.begin()
    return reply.status, json.loads(reply.read())


@pytest.mark.parametrize("options", [b"Upgrade, HTTP2-Settings", b"Upgrade, close"])
@pytest.mark.parametrize("cut", [20, -30, -25, 0])
def test_an_offer_of_http2_is_declined_and_the_body_is_read(server, options, cut):
    body = json.dumps(URL).encode()
    offer = b"Connection: %b\r\nUpgrade: h2c\r\n" % options
    request = POST + offer + b"Content-Length: %d\r\n\r\n%b" % (len(body), body)
    with connect(server) as connection:
        for _ in range(1 if b"close" in options else 2):
            connection.sendall(request[:cut])
            expected = server.score(URL)["probabilities"]
            connection.sendall(request[cut:])
            status, answer = reply_on(connection)
            assert (status, answer.get("probabilities")) == (200, expected)


def test_requests_that_are_sent_together_get_whole_answers_in_order(server):
    requests = (b"HEAD /healthz", b"GET /healthz", b"GET /nothing", b"HEAD /healthz")
    with connect(server) as connection, connection.makefile("rb") as answers:
        connection.sendall(b"".join(b"%b HTTP/1.1\r\nHost: a\r\n\r\n" % r for r in requests))
        connection.sendall(b"GET /readyz HTTP/1.0\r\n\r\n")
        pieces = re.findall(rb"HTTP/1.1 (\d+)|\r\n\r\n(ok)\n", answers.read())
    assert b" ".join(map(b"".join, pieces)) == b"200 200 ok 404 200 200 ok"


def test_a_gigabyte_is_refused_before_any_of_it_is_sent(server):
    with connect(server) as connection:
        connection.sendall(POST + b"Content-Length: 1000000000\r\n\r\n")
        status, answer = reply_on(connection)
    assert (status, answer["error"]) == (413, "too_large")


def test_a_body_in_chunks_is_refused_once_it_is_too_large(server):
    chunks = (b" " * (1 << 20) for _ in range((limits.MAX_JSON_BYTES >> 20) + 2))
    assert server.request("POST", "/v1/score", chunks).status == 413


def test_uploads_cannot_crowd_out_small_requests(server, monkeypatch):
    monkeypatch.setattr(messages, "MAX_BYTES_IN_PROGRESS", 1 << 20)
    large = URL | {"unused": " " * 700_000}
    with ExitStack() as holders:

        def is_refused():
            # A holder may lose the race with the upload, and be the one that is refused.
            holder = holders.enter_context(connect(server))
            holder.sendall(POST + b"Content-Length: 1000000\r\n\r\n" + b" " * 900_000)
            return server.post(large).status == 503

        wait_until(is_refused, "a refusal")
        assert server.score(URL)["prediction"]
    wait_until(lambda: server.post(large).status == 200, "room")


@pytest.mark.parametrize("start", [b"", POST, POST + b"Content-Length: 99\r\n\r\n{"])
def test_a_client_that_never_finishes_is_cut_off_and_harms_nobody(server, monkeypatch, start):
    monkeypatch.setattr("driftline.server.connection._CHECK_SECONDS", 0.02)
    monkeypatch.setattr(limits, "REQUEST_SECONDS", 60)
    with connect(server) as connection:
        connection.sendall(start)
        assert server.score(URL)["prediction"]
        monkeypatch.setattr(limits, "REQUEST_SECONDS", 0.2)
        status, answer = reply_on(connection)
        assert (status, answer["error"], connection.recv(1)) == (408, "too_slow", b"")


def test_a_client_that_never_reads_its_answers_is_cut_off(server, monkeypatch):
    monkeypatch.setattr("driftline.server.connection._CHECK_SECONDS", 0.02)
    monkeypatch.setattr(limits, "REQUEST_SECONDS", 0.2)

    def is_cut_off():
        try:
            connection.send(b"GET /openapi.json HTTP/1.1\r\nHost: a\r\n\r\n" * 20)
        except ConnectionError:
            return True

    with connect(server) as connection:
        wait_until(is_cut_off, "the connection to be reset", 60, 0.002)


@pytest.mark.parametrize("start", [POST, POST + b"Transfer-Encoding: chunked\r\n\r\n0\r\n"])
def test_endless_headers_and_trailers_are_refused(server, start):
    with connect(server) as connection:
        with suppress(ConnectionError):
            connection.sendall(start + b"X-Filler: " + b"a" * (10 * limits.MAX_HEAD_BYTES))
        assert reply_on(connection)[0] == 431


def test_what_is_not_http_gets_json_too(server):
    with connect(server) as connection:
        connection.sendall(b"\x16\x03\x01 hello")
        assert reply_on(connection)[1]["error"] == "invalid_http"


def test_sigterm_lets_a_request_finish(model_path):
    command = [*DRIFTLINE, "serve", "--load", model_path, "--port", "0"]
    body = json.dumps(URL).encode()
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            server = Client(re.search(r"http://[\d.:]+", process.stderr.readline())[0])
            with connect(server) as connection:
                head = b"Expect: 100-continue\r\nContent-Length: %d\r\n\r\n" % len(body)
                connection.sendall(POST + head)
                assert b"100 Continue" in connection.recv(100)
                process.terminate()
                wait_until(lambda: not server.listens(), "the port to close")
                connection.sendall(body)
                assert reply_on(connection)[0] == 200
            assert process.wait(60) == 0
            assert "Traceback" not in process.stderr.read()
        finally:
            process.kill()


@pytest.mark.parametrize(
    ("arguments", "hint"),
    [
        ([], "--load FILE"),
        (["--load", "missing.model", "--host", "0.0.0.0"], "--token-file"),
        (["--load", "missing.model", "--forward", "mail"], "--bootstrap"),
        (["--load", "missing.model", "--token-file", os.devnull], "one line"),
    ],
)
def test_wrong_options_give_one_message(arguments, hint):
    assert hint in run("serve", *arguments, expect=2).stderr
