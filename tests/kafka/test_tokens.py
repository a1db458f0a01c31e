"""OAuth against a real broker, and the signatures of MSK IAM, which no broker here can check."""

import base64
import logging
import os
import socket
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from dataclasses import replace
from itertools import cycle
from urllib.parse import parse_qs, urlsplit

import pytest

from driftline.errors import SettingsError
from driftline.kafka.client import Commit, DeliveryError, Forbidden, Unavailable
from driftline.kafka.connection import CLIENTS, Connection, connect
from driftline.kafka.msk import sign_token
from driftline.kafka.tokens import tokens_for
from harness.clients import Clients, consume, read
from harness.pipeline import Pipeline
from harness.secured import PASSWORD
from harness.sts import StandInSts
from harness.token_server import TokenServer
from harness.waiting import wait_until

MSK = {"security_protocol": "SASL_SSL", "sasl_mechanism": "AWS_MSK_IAM"}
AWS_SECRETS = {"AWS_SECRET_ACCESS_KEY": "test-only-key", "AWS_SESSION_TOKEN": "test-only-session"}


@pytest.fixture(autouse=True)
def renewals_end_with_the_test(monkeypatch):
    """Until it is collected, a token would be renewed, and warn, amid the tests of other files.

    Asking for `monkeypatch` ends the renewals while the made-up AWS credentials are still set.
    """
    earlier = set(threading.enumerate())
    yield
    # A renewal that is under way starts the next timer before it ends.
    while timers := [
        thread for thread in set(threading.enumerate()) - earlier if type(thread) is threading.Timer
    ]:
        for timer in timers:
            timer.cancel()
            wait_until(lambda timer=timer: timer not in threading.enumerate(), "a renewal to end")


@pytest.fixture
def server(caplog, capfd):
    caplog.set_level(logging.DEBUG)
    with TokenServer() as running:
        yield running
    logged = "\n".join(record.getMessage() for record in caplog.get_records("call"))
    assert not any(secret in logged for secret in (PASSWORD, *running.issued))
    assert capfd.readouterr().err == ""


@pytest.fixture
def oauth(secured_broker, server):
    return secured_broker.connection(
        "OAUTH",
        sasl_mechanism="OAUTHBEARER",
        oauth_token_url=server.url,
        oauth_scope="kafka",
        oauth_extensions={"logicalCluster": "lkc-1"},
    )


@pytest.fixture
def aws(monkeypatch, tmp_path):
    """Made-up credentials, and no other place to look for any."""
    for name in list(os.environ):
        if name.startswith("AWS_") or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    resolve = socket.getaddrinfo

    def only_loopback(host, *rest, **options):
        if host not in ("127.0.0.1", "localhost"):
            pytest.fail(f"An AWS library tried {host}")
        return resolve(host, *rest, **options)

    monkeypatch.setattr(socket, "getaddrinfo", only_loopback)
    files = ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "BOTO_CONFIG")
    variables = dict.fromkeys(files, str(tmp_path / "none")) | AWS_SECRETS
    variables |= {"AWS_EC2_METADATA_DISABLED": "true", "AWS_ACCESS_KEY_ID": "TESTONLY"}
    for name, value in variables.items():
        monkeypatch.setenv(name, value)


def test_every_kind_of_client_signs_in_with_one_token(oauth, server, client, unique):
    with Clients(replace(oauth, client=client)) as clients:
        clients.topic(unique)
        clients.write(unique, [b"value"])
        assert read(clients.reader(unique), 1).values == [b"value"]
        assert consume(clients.consumer(unique, unique), 1).values == [b"value"]
        assert len(clients.admin.group_members(unique)) == 1
    assert server.requests == 1


@pytest.mark.parametrize(
    ("change", "named"),
    [({"sasl_password": "test-only-wrong"}, "invalid_client"), ({"oauth_scope": "mail"}, "token")],
)
def test_a_refusal_by_either_server_is_explained(oauth, client, change, named):
    with pytest.raises(Forbidden, match=f"{named}.*--oauth-scope") as caught:
        connect(replace(oauth, client=client, **change)).admin()
    assert "Basic" not in str(caught.value)


def test_a_token_server_that_is_away_at_the_start_is_named(oauth, server, client):
    server.failing = [1]
    with pytest.raises(Unavailable, match=r"--oauth-token-url.*503"):
        connect(replace(oauth, client=client)).admin()


def tokens_from(server):
    account = {"sasl_username": "root", "sasl_password": PASSWORD, "oauth_token_url": server.url}
    sasl = {"security_protocol": "SASL_SSL", "sasl_mechanism": "OAUTHBEARER"}
    return tokens_for(Connection("127.0.0.1:9094", **sasl, **account))


@pytest.mark.parametrize(
    ("status", "body", "error", "advice"),
    [
        (400, {"message": "no"}, Forbidden, "400.*--oauth-scope"),
        (401, "no", Forbidden, "401.*--sasl-username"),
        (400, {"error": "invalid_scope"}, Forbidden, "invalid_scope.*--oauth-scope"),
        (404, {"error": "Not Found"}, Unavailable, "404.*Check the URL"),
        (429, {"error": "slow_down"}, Unavailable, "429.*rate limit"),
        (200, {}, Unavailable, "holds none"),
    ],
)
def test_the_advice_goes_by_the_token_servers_status(server, status, body, error, advice):
    server.failing, server.failure = range(sys.maxsize), (status, body)
    with pytest.raises(error, match=advice):
        tokens_from(server).start()
    assert server.requests == (5 if status == 429 else 1)


def test_a_rate_limit_at_the_start_is_waited_out(server):
    server.failing, server.failure = [1, 2], (429, {"error": "slow_down"})
    tokens = tokens_from(server)
    tokens.start()
    assert [tokens.current.value] == server.issued


def test_workers_outlive_three_renewals_and_one_that_fails(secured_broker, oauth, unique, tmp_path):
    def outlive(client):
        with (
            TokenServer(lifetime=4) as server,
            Pipeline(secured_broker.address, f"{unique}-{client}", tmp_path, 1, client) as pipeline,
        ):
            server.failing = [3]
            worker = pipeline.start(
                *("--bootstrap", oauth.bootstrap, "--security-protocol", "SASL_SSL"),
                *("--ssl-ca-file", oauth.ssl_ca_file, "--sasl-mechanism", "OAUTHBEARER"),
                *("--sasl-username", "root", "--oauth-token-url", server.url),
                *("--oauth-scope", "kafka", "--log-level", "debug"),
                env={"DRIFTLINE_SASL_PASSWORD": PASSWORD},
            )
            when_ready = len(server.issued)
            wait_until(lambda: len(server.issued) >= when_ready + 3, "three renewals", 60)
            pipeline.send([{"text": "free prize", "label": "spam"}])
            worker.wait_for("model_learned_events", 1)
            worker.stop()
            assert worker.log.count("The token was not renewed") == 1
            assert not any(secret in worker.log for secret in (PASSWORD, *server.issued))

    with ThreadPoolExecutor() as pool:
        list(pool.map(outlive, CLIENTS))


def test_a_refused_change_of_principal_stops_no_client(oauth, server, client, unique):
    """The broker refuses the re-authentication, and takes the same token on a new connection."""

    server.lifetime, server.subjects = 3, cycle(["root", "root-renamed"])
    with Clients(replace(oauth, client=client)) as clients:
        [partition] = clients.topic(unique)
        consumer, reader = clients.consumer(unique, unique), clients.reader(unique)
        when_ready, written = len(server.issued), 0
        while len(server.issued) < when_ready + 5:
            clients.write(unique, [b"value"])
            written += 1
            assert consume(consumer, 1).values[-1] == b"value"
            assert read(reader, 1).offsets == [written - 1]
            assert clients.admin.end_offsets([partition]) == {partition: written}
            consumer.commit({partition: Commit(written, "")})


def test_a_token_that_runs_out_is_an_outage_that_ends_with_the_next(oauth, server, unique, caplog):
    server.lifetime = 3
    with ExitStack() as stack:
        both = [stack.enter_context(Clients(replace(oauth, client=name))) for name in CLIENTS]
        both[0].topic(unique)
        consumers = [it.consumer(unique + it.connection.client, unique) for it in both]
        server.failing = range(sys.maxsize)

        def both_were_refused():
            assert not any(consumer.poll(1, 0.05) for consumer in consumers)
            return caplog.text.count("It refused the token") >= 2

        def written():
            with suppress(DeliveryError):
                both[0].write(unique, [b"value"])
                return True

        wait_until(both_were_refused, "the broker to refuse the tokens", interval=0)
        server.lifetime, server.failing = 600, ()
        wait_until(written, "a write", 60)
        for consumer in consumers:
            assert consume(consumer, 1).values[0] == b"value"


@pytest.mark.parametrize(
    ("bootstrap", "given", "region"),
    [
        ("b-1.spam.abc123.c2.kafka.eu-west-1.amazonaws.com:9098", None, "eu-west-1"),
        ("boot-abc123.c1.kafka-serverless.us-east-2.amazonaws.com:9098", None, "us-east-2"),
        ("kafka.invalid:9098", "ap-south-1", "ap-south-1"),
    ],
)
def test_an_iam_token_is_signed_for_the_brokers_region(aws, caplog, bootstrap, given, region):
    caplog.set_level(logging.DEBUG)
    tokens = tokens_for(Connection(bootstrap, aws_region=given, **MSK))
    tokens.start()  # Signing asks no server.
    url = urlsplit(base64.urlsafe_b64decode(tokens.current.value + "==").decode())
    [credential] = parse_qs(url.query)["X-Amz-Credential"]
    assert credential.split("/")[::2] == ["TESTONLY", region, "aws4_request"]
    assert 600 < tokens.current.expires_at - time.time() <= 900
    assert not any(secret in caplog.text for secret in AWS_SECRETS.values())


def test_an_iam_token_reaches_the_broker_as_a_bearer_token(aws, secured_broker, client):
    address, authority = secured_broker.addresses["OAUTH"], secured_broker.ca_file
    connection = Connection(address, client, ssl_ca_file=authority, aws_region="eu-west-1", **MSK)
    with pytest.raises(Forbidden, match=r"IAM policy.*invalid_token"):
        connect(connection).admin()


@pytest.mark.parametrize("own_name", [None, "mine"])
@pytest.mark.parametrize("way", ["web identity", "profile"])
def test_an_assumed_role_keeps_one_session_name(aws, monkeypatch, tmp_path, way, own_name):
    role, file = "arn:aws:iam::000000000000:role/test-only", tmp_path / "aws"
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    if way == "profile":
        lines = ["[profile base]", "aws_access_key_id=TESTONLY", "aws_secret_access_key=test-only"]
        lines += ["[profile worker]", f"role_arn={role}", "source_profile=base"]
        lines += [f"role_session_name={own_name}"] if own_name else []
        file.write_text("\n".join(lines))
        variables = {"AWS_CONFIG_FILE": str(file), "AWS_PROFILE": "worker"}
    else:
        file.write_text("test-only-token")
        variables = {"AWS_WEB_IDENTITY_TOKEN_FILE": str(file), "AWS_ROLE_ARN": role}
        variables |= {"AWS_ROLE_SESSION_NAME": own_name} if own_name else {}
    with StandInSts() as sts:
        for name, value in (variables | {"AWS_ENDPOINT_URL": sts.url}).items():
            monkeypatch.setenv(name, value)
        for _ in range(2):
            token = sign_token(Connection("127.0.0.1:9098", aws_region="eu-west-1", **MSK))
    assert sts.session_names == [own_name or "driftline"] * 2
    assert b"Credential=TESTONLYASSUMED" in base64.urlsafe_b64decode(token.value + "==")


def test_missing_aws_credentials_are_named(aws, monkeypatch):
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    with pytest.raises(Forbidden, match=r"none were found.*AWS_PROFILE"):
        tokens_for(Connection("127.0.0.1:9098", aws_region="eu-west-1", **MSK)).start()


def test_a_missing_extra_says_how_to_install_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "aws_msk_iam_sasl_signer", None)
    with pytest.raises(SettingsError, match=r"pip install '\.\[msk\]'"):
        connect(Connection("127.0.0.1:9098", aws_region="eu-west-1", **MSK))
