"""Clients that send too much, too slowly, or no HTTP."""

import json
import os
import re
import resource
import sys
import threading
from contextlib import ExitStack, suppress
from http.client import HTTPResponse
from pathlib import Path

import pytest

from driftline.classifier.explain import attribute
from driftline.server import limits
from driftline.server.scoring import Scorer
from driftline.web import limits as connection_limits
from harness.pipeline import run
from harness.server import serving, serving_process
from harness.waiting import wait_until

URL = {"url": "http://a.test/"}
NESTED = {"email": "Content-Type: text/html\n\n" + "<div>" * 8000 + "hello"}
POST = b"POST /v1/score HTTP/1.1\r\nHost: a\r\nContent-Type: application/json\r\n"
CHUNKED = POST + b"Transfer-Encoding: chunked\r\n\r\n"
PROBE = b"GET /healthz HTTP/1.1\r\nHost: a\r\n\r\n"


@pytest.fixture
def impatient(model_path, monkeypatch):
    """A server that waits a fraction of a second where it would wait many."""
    monkeypatch.setattr("driftline.web.connections._CHECK_SECONDS", 0.02)
    monkeypatch.setattr(connection_limits, "REQUEST_SECONDS", 0.3)
    with serving(model_path) as client:
        yield client


def posted(events):
    body = json.dumps(events).encode()
    return POST + b"Content-Length: %d\r\n\r\n%b" % (len(body), body)


def is_cut_off(connection, data):
    try:
        connection.send(data)
    except ConnectionError:
        return True
    except BlockingIOError:
        pass
    return False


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
    with server.connect() as connection:
        for _ in range(1 if b"close" in options else 2):
            connection.sendall(request[:cut])
            expected = server.score(URL)["probabilities"]
            connection.sendall(request[cut:])
            status, answer = reply_on(connection)
            assert (status, answer.get("probabilities")) == (200, expected)


def test_requests_that_are_sent_together_get_whole_answers_in_order(server):
    requests = (b"HEAD /healthz", b"GET /healthz", b"GET /nothing", b"HEAD /healthz")
    with server.connect() as connection, connection.makefile("rb") as answers:
        connection.sendall(b"".join(b"%b HTTP/1.1\r\nHost: a\r\n\r\n" % r for r in requests))
        connection.sendall(b"GET /readyz HTTP/1.0\r\n\r\n")
        pieces = re.findall(rb"HTTP/1.[01] (\d+)|\r\n\r\n(ok)\n", answers.read())
    assert b" ".join(map(b"".join, pieces)) == b"200 200 ok 404 200 200 ok"


def test_a_gigabyte_is_refused_before_any_of_it_is_sent(server):
    with server.connect() as connection:
        connection.sendall(POST + b"Content-Length: 1000000000\r\n\r\n")
        status, answer = reply_on(connection)
    assert (status, answer["error"]) == (413, "too_large")


def test_a_body_in_chunks_is_refused_once_it_is_too_large(server):
    chunks = (b" " * (1 << 20) for _ in range((limits.MAX_JSON_BYTES >> 20) + 2))
    headers = {"Content-Type": "application/json"}
    assert server.request("POST", "/v1/score", chunks, headers).status == 413


def test_uploads_cannot_crowd_out_small_requests(server, monkeypatch):
    monkeypatch.setattr(limits, "MAX_BYTES_IN_PROGRESS", 1 << 20)
    large = URL | {"unused": " " * 700_000}
    with ExitStack() as holders:

        def is_refused():
            # A holder may lose the race with the upload, and be the one that is refused.
            holder = holders.enter_context(server.connect())
            holder.sendall(POST + b"Content-Length: 1000000\r\n\r\n" + b" " * 900_000)
            return server.post(large).status == 503

        wait_until(is_refused, "a refusal")
        assert server.score(URL)["prediction"]
    wait_until(lambda: server.post(large).status == 200, "room")


def test_an_arrays_predictions_count_as_memory_in_use(server, monkeypatch):
    monkeypatch.setattr(limits, "MAX_BYTES_IN_PROGRESS", 1 << 20)
    assert server.post([{"url": "a"}] * limits.MAX_EVENTS).json["error"] == "busy"


def test_a_silent_client_is_cut_off(impatient):
    with impatient.connect() as connection:
        assert connection.recv(1) == b""


def test_headers_that_trickle_in_are_cut_off(impatient):
    with impatient.connect() as connection:
        connection.sendall(POST + b"X-Slow: ")
        wait_until(lambda: is_cut_off(connection, b"a"), "the connection to be reset", 30, 0.02)


def test_headers_that_trickle_in_after_a_first_request_are_cut_off(model_path, monkeypatch):
    monkeypatch.setattr(connection_limits, "IDLE_SECONDS", 0.5)
    with serving(model_path) as server, server.connect() as connection:
        connection.sendall(PROBE + POST + b"X-Slow: ")
        wait_until(lambda: is_cut_off(connection, b"a"), "the connection to be reset", 30, 0.02)


@pytest.mark.parametrize("start", [POST + b"Content-Length: 99\r\n\r\n{", CHUNKED + b"1\r\n{\r\n"])
def test_a_body_that_never_ends_is_refused(impatient, start):
    with impatient.connect() as connection:
        connection.sendall(start)
        status, answer = reply_on(connection)
        assert (status, answer["error"], connection.recv(1)) == (408, "too_slow", b"")


def test_a_client_that_never_reads_its_answers_is_cut_off(impatient):
    requests = b"GET /openapi.json HTTP/1.1\r\nHost: a\r\n\r\n" * 20
    with impatient.connect() as connection:
        wait_until(lambda: is_cut_off(connection, requests), "a reset", 60, 0.002)


@pytest.mark.parametrize(
    "request_",
    [
        POST + b"X-Filler: " + b"a" * 100_000,
        POST + b"X-Filler: a\r\n" * 1000,
        b"GET /" + b"a" * 100_000,
        CHUNKED + b"0\r\nX-Filler: " + b"a" * 100_000,
        CHUNKED + b"no size\r\n",
        b"\x16\x03\x01 hello",
    ],
    ids=["header", "headers", "path", "trailer", "chunk", "TLS"],
)
def test_endless_or_malformed_http_is_refused_and_not_logged(server, caplog, request_):
    with server.connect() as connection, connection.makefile("rb") as answer:
        with suppress(ConnectionError):
            connection.sendall(request_)
        assert answer.readline().split()[1] == b"400"
    assert caplog.text == ""


def test_others_are_served_while_an_explanation_is_traced(server, monkeypatch):
    has_begun, may_end = threading.Event(), threading.Event()

    def slowly(*arguments):
        has_begun.set()
        assert may_end.wait(30)
        return attribute(*arguments)

    monkeypatch.setattr("driftline.server.scoring.attribute", slowly)
    with server.connect() as waiting:
        waiting.sendall(posted(URL).replace(b"/score", b"/score?explain=true"))
        assert has_begun.wait(30)
        assert server.score(URL)["prediction"]
        may_end.set()
        assert reply_on(waiting)[1]["reasons"]


def test_a_malformed_expectation_is_not_logged(server, caplog):
    assert server.post(URL, Expect="more").status == 417
    assert server.post(URL, Expect="\xff").status >= 400
    assert caplog.text == ""


def test_a_large_array_takes_turns_and_stops_when_its_client_leaves(model_path, monkeypatch):
    slices, may_go_on, read = [], threading.Semaphore(0), Scorer._read_aside

    def read_when_allowed(scorer, records):
        slices.append(len(records.values))
        assert may_go_on.acquire(timeout=60)
        return read(scorer, records)

    monkeypatch.setattr(Scorer, "_read_aside", read_when_allowed)
    two_mails = posted([{"email": "\n" + "word " * 900}] * 2)
    with serving(model_path) as server, server.connect() as other:
        with server.connect() as leaving:
            leaving.sendall(posted([NESTED] * 100))
            wait_until(lambda: slices, "the array's first slice")
            other.sendall(two_mails)
            wait_until(lambda: may_go_on.release() or 2 in slices, "the other's turn", 60, 0.2)
            may_go_on.release()
            assert reply_on(other)[0] == 200
        assert server.score(URL)["prediction"]  # By now the server has seen the client leave.
        may_go_on.release(200)
        for _ in range(20):
            other.sendall(two_mails)
            assert reply_on(other)[0] == 200
    assert 1 <= slices.count(1) < 15


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_requests_sent_back_to_back_do_not_pile_up_in_memory(model_path):
    with serving_process(model_path) as (server, process), server.connect() as connection:

        def resident_kib():
            return int(
                re.search(r"VmRSS:\s+(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1]
            )

        assert server.score(URL)["prediction"]
        before = resident_kib()
        connection.settimeout(2)
        with suppress(TimeoutError, ConnectionError):
            connection.sendall(PROBE * ((27 << 20) // len(PROBE)))
        assert server.score(URL)["prediction"]
        assert resident_kib() - before < 20_000


@pytest.mark.parametrize("start", [b"", PROBE, POST + b"Content-Length: 99\r\n\r\n{"])
def test_idle_connections_make_way_when_descriptors_run_out(model_path, start):
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    limited = ["sh", "-c", 'ulimit -n 1024 && exec "$@"', "sh"]
    with serving_process(model_path, prefix=limited) as (server, process), ExitStack() as held:
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, 2048), hard))
        held.callback(resource.setrlimit, resource.RLIMIT_NOFILE, (soft, hard))
        for _ in range(1100):
            held.enter_context(server.connect()).sendall(start)
        assert server.request("GET", "/healthz").status == 200
        assert server.score(URL)["prediction"]
        process.kill()
        [line] = process.stderr.readlines()
        assert "longest idle are closed" in line


def test_sigterm_lets_a_request_finish(model_path):
    body = json.dumps(URL).encode()
    with serving_process(model_path) as (server, process), server.connect() as connection:
        connection.sendall(POST + b"Expect: 100-continue\r\nContent-Length: %d\r\n\r\n" % len(body))
        assert b"100 Continue" in connection.recv(100)
        with server.connect() as other:
            other.sendall(posted(URL))
            assert reply_on(other)[0] == 200
            process.terminate()
            wait_until(lambda: not server.listens(), "the port to close")
            other.sendall(posted(URL))
            assert (reply_on(other)[0], other.recv(1)) == (200, b"")
        connection.sendall(body)
        assert reply_on(connection)[0] == 200
        assert process.wait(60) == 0
        assert "Traceback" not in process.stderr.read()


@pytest.mark.parametrize(
    ("arguments", "hint"),
    [
        ([], "--load FILE"),
        (["--load", "missing.model", "--host", "0.0.0.0"], "--token-file"),
        (["--load", "missing.model", "--forward", "mail"], "--bootstrap"),
        (
            ["--load", "missing.model", "--forward", "mail", "--bootstrap", "127.0.0.1:1"],
            "--no-auth",
        ),
        (["--load", "missing.model", "--allow-host", "https://a.example"], "no scheme"),
        (["--load", "missing.model", "--token-file", os.devnull], "one line"),
    ],
)
def test_wrong_options_give_one_message(arguments, hint):
    assert hint in run("serve", *arguments, expect=2).stderr
