import ssl
import sys

import pytest
import trustme

from driftline.errors import DriftlineError, SettingsError
from driftline.events.decoding import Unreadable
from driftline.kafka.client import Forbidden, Unavailable
from driftline.registry.access import RegistryAccess
from harness.registry import StandInRegistry
from harness.waiting import free_port

SCHEMA = '{"type": "record", "name": "P", "fields": [{"name": "text", "type": "string"}]}'
BODY = b"\4hi"


def register(registry, schema=SCHEMA, authorization=None):
    registry.answer("/subjects/posts/versions", {"schema": schema}, authorization)


@pytest.mark.parametrize("status", [404, 429, 500, 503])
def test_a_failing_registry_is_an_outage_and_a_known_schema_outlasts_it(stand_in, status):
    register(stand_in)
    schemas = RegistryAccess(stand_in.url).open()
    stand_in.failure = status
    with pytest.raises(Unavailable, match=f"HTTP {status}"):
        schemas.decode(1, BODY)
    stand_in.failure = None
    assert schemas.decode(1, BODY) == {"text": "hi"}
    stand_in.failure = status
    assert schemas.decode(1, BODY) == {"text": "hi"}


@pytest.mark.parametrize("schema_id", [0, 2**31])
def test_an_impossible_id_cannot_hold_up_a_worker(stand_in, schema_id):
    stand_in.failure = 404
    with pytest.raises(Unreadable, match=f"no schema {schema_id}"):
        RegistryAccess(stand_in.url).open().decode(schema_id, BODY)


def test_a_second_url_stands_in_for_one_that_is_down(stand_in):
    register(stand_in)
    down = f"http://127.0.0.1:{free_port()}"
    with pytest.raises(Unavailable, match=down):
        RegistryAccess(down).open().decode(1, BODY)
    assert RegistryAccess(f"{down},{stand_in.url}").open().decode(1, BODY) == {"text": "hi"}


def test_a_broken_schema_stops_the_worker_and_costs_no_record(stand_in):
    register(stand_in, '{"type": "Missing"}')
    with pytest.raises(DriftlineError, match="Schema 1 of the registry is unusable"):
        RegistryAccess(stand_in.url).open().decode(1, BODY)


def test_a_registry_may_want_a_password_and_mutual_tls(tmp_path):
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.configure_trust(context)
    context.verify_mode = ssl.CERT_REQUIRED
    files = {"ca_file": tmp_path / "ca.pem", "cert_file": tmp_path / "worker.pem"}
    authority.cert_pem.write_to_path(files["ca_file"])
    authority.issue_cert("worker").private_key_and_cert_chain_pem.write_to_path(files["cert_file"])
    with StandInRegistry("s3:cret", context) as registry:
        register(registry, authorization="Basic YW5uOnMzOmNyZXQ=")
        access = RegistryAccess(registry.url, "ann", "s3:cret", **files)
        assert access.open().decode(1, BODY) == {"text": "hi"}
        assert "s3:cret" not in repr(access)
        with pytest.raises(Forbidden, match="--schema-registry-username"):
            RegistryAccess(registry.url, "ann", "wrong", **files).open().decode(1, BODY)
        with pytest.raises(Unavailable, match="CERTIFICATE_VERIFY_FAILED"):
            RegistryAccess(registry.url, "ann", "s3:cret").open().decode(1, BODY)


@pytest.mark.parametrize(
    ("arguments", "hint"),
    [
        (["registry:8081"], "no URL"),
        (["http://127.0.0.1:port"], "no URL"),
        (["http://ann:hunter2@127.0.0.1"], "password-file"),
        (["http://127.0.0.1", "ann"], "both"),
    ],
)
def test_wrong_options_are_refused_without_showing_a_password(arguments, hint):
    with pytest.raises(SettingsError, match=hint) as refusal:
        RegistryAccess(*arguments)
    assert "hunter2" not in str(refusal.value)


def test_a_missing_extra_gives_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "driftline.registry.client", None)
    with pytest.raises(SettingsError, match=r"pip install 'driftline\[registry\]'"):
        RegistryAccess("http://127.0.0.1").open()
