import subprocess
import sys

import pytest
import trustme

from driftline.errors import SettingsError
from driftline.kafka.connection import Connection, connect
from harness.secured import issue

ADDRESS = "127.0.0.1:9092"  # Nothing here connects.
SECRET = "test-only-secret"
SASL = {"security_protocol": "SASL_SSL", "sasl_mechanism": "PLAIN", "sasl_username": "user"}
OAUTH = SASL | {"sasl_mechanism": "OAUTHBEARER", "sasl_password": SECRET}


def refusal(**options):
    with pytest.raises(SettingsError) as caught:
        connect(Connection(**{"bootstrap": ADDRESS} | options))
    assert SECRET not in str(caught.value)
    return str(caught.value)


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"client": "java"}, "--client"),
        ({"security_protocol": "TLS"}, "--security-protocol"),
        ({"ssl_ca_file": "ca.pem"}, "--security-protocol SSL"),
        ({"security_protocol": "SSL", "ssl_key_file": "key.pem"}, "--ssl-cert-file"),
        ({"security_protocol": "SSL", "ssl_key_password": SECRET}, "--ssl-cert-file"),
        ({"security_protocol": "SSL", "sasl_password": SECRET}, "--security-protocol SASL"),
        ({"security_protocol": "SASL_SSL"}, "--sasl-mechanism, --sasl-username"),
        (SASL, "DRIFTLINE_SASL_PASSWORD"),
        (SASL | {"sasl_mechanism": "GSSAPI"}, "not supported"),
        (OAUTH, "--oauth-token-url"),
        (OAUTH | {"oauth_token_url": "http://login.invalid/token"}, "https://"),
        (OAUTH | {"oauth_token_url": "http://localhost.invalid/token"}, "https://"),
        (OAUTH | {"oauth_token_url": f"https://me:{SECRET}@login.invalid/"}, "names no user"),
        (OAUTH | {"oauth_token_url": "https://a.invalid", "oauth_extensions": {"a_b": "c"}}, "a_b"),
        ({"oauth_scope": "kafka"}, "--sasl-mechanism OAUTHBEARER"),
        ({"aws_region": "eu-west-1"}, "--sasl-mechanism AWS_MSK_IAM"),
        ({"sasl_mechanism": "AWS_MSK_IAM"}, "SASL_SSL"),
        (SASL | {"sasl_mechanism": "AWS_MSK_IAM"}, "Leave out --sasl-username"),
        ({"security_protocol": "SASL_SSL", "sasl_mechanism": "AWS_MSK_IAM"}, "--aws-region"),
    ],
)
def test_a_wrong_combination_names_the_option(options, named):
    assert named in refusal(**options)


@pytest.mark.parametrize(
    "bootstrap",
    ["", "a:1,", "a:b", "a:0", "a:65536", "a..b:1", "a" * 64, f"kafka://user:{SECRET}@a:1"],
)
def test_a_malformed_address_is_refused_without_quoting_it(bootstrap):
    assert "HOST:PORT" in refusal(bootstrap=bootstrap)


@pytest.mark.parametrize("bootstrap", ["kafka", "kafka_1:9092, b.example.:1", "[::1]:9092"])
def test_the_usual_addresses_are_accepted(bootstrap):
    assert Connection(bootstrap).bootstrap == bootstrap


def test_secrets_stay_out_of_the_repr():
    secrets = {"sasl_password": SECRET, "ssl_key_password": SECRET, "settings": {"a.b": SECRET}}
    assert SECRET not in repr(Connection(ADDRESS, ssl_cert_file="me.pem", **SASL, **secrets))


@pytest.mark.parametrize(
    "name",
    [
        *("acks", "request.required.acks", "topic.acks", "enable.auto.commit", "isolation.level"),
        *("auto.offset.reset", "topic.auto.offset.reset", "sasl.password", "group.id"),
        *("no.such.setting", "auto_offset_reset", "logger", "kafka.client", "ssl.context"),
    ],
)
def test_an_unsafe_or_unknown_setting_is_refused_by_name(client, name):
    message = refusal(client=client, settings={name: SECRET})
    assert name in message
    assert "the value" not in message


@pytest.mark.parametrize("name", ["fetch.min.bytes", "check.crcs", "compression.type"])
def test_a_bad_value_is_refused_without_quoting_it(client, name, capfd):
    assert f"value of --client-setting {name}" in refusal(client=client, settings={name: SECRET})
    assert capfd.readouterr().err == ""


def test_tls_files_are_checked_before_connecting(client, tmp_path):
    certificate, key = issue(trustme.CA(), tmp_path / "client", "the right password")
    tls = {"client": client, "security_protocol": "SSL"}
    assert "No such file" in refusal(**tls, ssl_ca_file=tmp_path / "missing")
    assert "--ssl-ca-file" in refusal(**tls, ssl_ca_file=key)
    for password in (None, SECRET):
        identity = {"ssl_cert_file": certificate, "ssl_key_file": key, "ssl_key_password": password}
        assert "DRIFTLINE_SSL_KEY_PASSWORD" in refusal(**tls, **identity)


def test_a_missing_extra_says_how_to_install_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "confluent_kafka", None)
    assert "pip install '.[fast]'" in refusal(client="librdkafka")


def test_describing_a_connection_loads_no_client_library():
    script = "import sys, driftline.kafka.connection; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert {"kafka", "confluent_kafka"}.isdisjoint(loaded)
