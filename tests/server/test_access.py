"""Pages in a browser may not call the server; proxies and other services may."""

import pytest
from aiohttp.test_utils import make_mocked_request

from driftline.server.access import Access
from driftline.web.refusal import Refusal
from harness.server import serving

URL = {"url": "http://a.test/"}
PROXIED = {"X-Forwarded-For": "192.0.2.1"}


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "localhost:8080"},
        {"Host": "[::1]:8080"},
        {"Host": "serve:9108"},
        {"Host": "project_serve_1"},
        {"Host": "host.docker.internal:8080"},
        {"Host": "serve.abuse.svc.cluster.local."},
        {"Host": "spam.example.com"} | PROXIED,
        {"Host": "localhost:8080", "Origin": "http://localhost:8080"},
    ],
    ids=str,
)
def test_local_and_proxied_names_are_served(server, headers):
    assert server.score(URL, **headers)["prediction"]


@pytest.mark.parametrize(
    ("headers", "error"),
    [
        ({"Host": "evil.example"}, "foreign_host"),
        ({"Host": "127.0.0.1.evil.example:8080"}, "foreign_host"),
        ({"Host": "evil.example/.local"}, "foreign_host"),
        ({"Host": "[evil"}, "foreign_host"),
        ({"Origin": "https://evil.example"}, "foreign_origin"),
        ({"Origin": "http://192.0.2.1"}, "foreign_origin"),
        ({"Origin": "http://localhost:3000"}, "foreign_origin"),
        ({"Origin": "null"}, "foreign_origin"),
        ({"Host": "evil.example", "Origin": "http://evil.example"} | PROXIED, "foreign_origin"),
    ],
    ids=str,
)
def test_a_foreign_page_is_refused(server, headers, error):
    reply = server.post(URL, **headers)
    assert (reply.status, reply.json["error"]) == (403, error)


def test_a_body_without_a_type_is_refused(server):
    assert server.request("POST", "/v1/score", b'{"url": "a.test"}').status == 415


def test_probes_answer_under_any_name(server):
    for path in ("/healthz", "/readyz", "/metrics"):
        assert server.request("GET", path, headers={"Host": "spam.example.com"}).status == 200


def test_allowed_names_are_served(model_path):
    with serving(model_path, allowed_hosts=("Spam.Example.com",)) as server:
        assert server.score(URL, Host="spam.example.com:443")["prediction"]
        assert server.score(URL, Origin="https://spam.example.com")["prediction"]
        assert server.post(URL, Host="sub.spam.example.com").status == 403


def test_the_token_is_good_under_any_name(model_path):
    with serving(model_path, token="sesame") as server:
        assert server.score(URL, Host="spam.example.com")["prediction"]
        assert server.post(URL, Origin="https://evil.example").status == 403


def test_beyond_loopback_any_name_is_served_but_no_rebound_page():
    access, headers = Access("0.0.0.0", None, ()), {"Host": "serve.abuse"}
    access.check(make_mocked_request("POST", "/v1/score", headers))
    rebound = make_mocked_request("POST", "/v1/score", headers | {"Origin": "http://serve.abuse"})
    with pytest.raises(Refusal, match="another site"):
        access.check(rebound)
