"""docker-compose.yml as Compose itself reads it."""

import re
from pathlib import Path

import pytest
import yaml

from driftline.cli.serve import serve
from driftline.cli.worker import _STOP_SECONDS, worker
from driftline.server.service import LONGEST_STOP_SECONDS
from harness.prometheus import CONFIG, DASHBOARD, ROOT
from tests.deploy.image import argument_of, image_environment

SMOKE = (ROOT / "deploy" / "smoke.py").read_text()
OWN_CLUSTER = {"DRIFTLINE_BOOTSTRAP": "broker.example:9093", "DRIFTLINE_INPUT": "mail"}


def test_with_nothing_set_the_workers_read_what_the_feed_writes(compose):
    services = compose()
    assert set(services) == {
        "kafka",
        "feed",
        "labeller",
        "worker",
        "serve",
        "console",
        "prometheus",
        "grafana",
    }
    feed, env = " ".join(services["feed"]["command"]), services["worker"]["environment"]
    assert f"--bootstrap {env['DRIFTLINE_BOOTSTRAP']} --topic {env['DRIFTLINE_INPUT']} " in feed
    labeller = " ".join(compose(DRIFTLINE_NAME="mine")["labeller"]["command"])
    assert labeller.endswith(f"--bootstrap {env['DRIFTLINE_BOOTSTRAP']} --name mine")


def test_on_a_users_cluster_neither_the_feed_nor_the_bundled_kafka_runs(compose):
    services = compose(**OWN_CLUSTER)
    assert set(services) == {"worker", "serve", "console", "prometheus", "grafana"}
    assert OWN_CLUSTER.items() <= services["worker"]["environment"].items()
    needs = compose()["worker"]["depends_on"]
    assert {name: need["required"] for name, need in needs.items()} == {
        "kafka": False,
        "feed": False,
    }


def test_a_users_topic_on_the_bundled_kafka_turns_off_only_the_demo(compose):
    assert set(compose()) - set(compose(DRIFTLINE_INPUT="mail")) == {"feed", "labeller"}


@pytest.mark.parametrize("name", ["feed", "labeller"])
def test_even_when_forced_to_run_the_demo_cannot_be_aimed_at_a_users_cluster(compose, name):
    forced = compose(**OWN_CLUSTER, DRIFTLINE_TOPIC="mail", COMPOSE_PROFILES="*")[name]
    assert forced["command"] == compose()[name]["command"]
    assert not forced.get("environment")


def options_of(command):
    """Return its variables. A secret has one beside that of its file."""
    names = {option.envvar for option in command.params if option.envvar}
    secrets = filter(re.compile(r".*(PASSWORD|SECRET|TOKEN)_FILE").fullmatch, names)
    return names | {name.removesuffix("_FILE") for name in secrets}


@pytest.mark.parametrize(
    ("command", "fixed"),
    [
        (worker, ["METRICS_HOST", "METRICS_PORT"]),
        (serve, ["HOST", "PORT", "NO_AUTH", "LOAD", "POLICY", "LIST"]),
    ],
    ids=["worker", "serve"],
)
def test_every_option_can_be_set_except_where_it_listens(compose, command, fixed):
    given = {name: f"{name.lower()}=a b" for name in options_of(worker) | options_of(serve)}
    passed = compose(exported=given)[command.name]["environment"]
    settable = options_of(command) - {f"DRIFTLINE_{name}" for name in fixed}
    options = {name: value for name, value in passed.items() if name.startswith("DRIFTLINE_")}
    assert {name for name, value in options.items() if value == given[name]} == settable


@pytest.mark.parametrize("service", ["worker", "serve"])
def test_a_slip_in_the_env_file_reaches_the_warning_and_moves_no_port(compose, service):
    env = compose(DRIFTLINE_MAXFPR="0.01", DRIFTLINE_METRICS_PORT="1")[service]["environment"]
    assert (env["DRIFTLINE_MAXFPR"], env["DRIFTLINE_METRICS_PORT"]) == ("0.01", "9108")


@pytest.mark.parametrize("service", ["worker", "serve"])
def test_what_the_docs_name_for_aws_and_the_token_server_is_passed_on(compose, service):
    named = re.findall(r"`((?:AWS|REQUESTS)_[A-Z_]+)`", (ROOT / "docs" / "security.md").read_text())
    keys = {"AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "AWS_PROFILE"}
    given = dict.fromkeys({*named, *keys} - {"AWS_MSK_IAM"}, "test-only")
    assert "REQUESTS_CA_BUNDLE" in given
    assert given.items() <= compose(**given)[service]["environment"].items()
    assert not any(map(compose()[service]["environment"].get, given))


def test_the_console_reads_as_the_workers_do_and_keeps_its_accounts(compose):
    given = {"DRIFTLINE_ENVELOPE": "debezium", "DRIFTLINE_SCHEMA_REGISTRY": "http://registry"}
    given |= {"DRIFTLINE_OIDC_ISSUER": "https://sign-in.example", **OWN_CLUSTER}
    service = compose(**given)["console"]
    assert given.items() - service["environment"].items() == {("DRIFTLINE_INPUT", "mail")}
    [disk] = [volume for volume in service["volumes"] if volume["type"] == "volume"]
    assert (disk["source"], disk["target"]) == ("console", argument_of("WORKDIR"))


def test_ports_are_published_on_loopback_only(compose):
    ports = [port for service in compose().values() for port in service.get("ports", ())]
    assert {port.get("host_ip") for port in ports} == {"127.0.0.1"}


def test_services_restart_and_have_no_privileges(compose):
    for service in compose().values():
        assert service["restart"] == "unless-stopped"
        assert service["cap_drop"] == ["ALL"]
        assert service["security_opt"] == ["no-new-privileges:true"]
        assert not {"privileged", "cap_add", "user", "network_mode"} & set(service)
    assert int(argument_of("USER").split(":")[0]) != 0


def test_mounts_from_the_checkout_exist_and_are_read_only(compose):
    volumes = [volume for service in compose().values() for volume in service.get("volumes", ())]
    mounts = [volume for volume in volumes if volume["type"] == "bind"]
    assert mounts
    for mount in mounts:
        assert Path(mount["source"]).exists()
        assert mount["read_only"]


@pytest.mark.parametrize(("name", "replicas"), [("worker", 6), ("serve", 10)])
def test_replicas_share_no_name_port_or_disk(compose, name, replicas):
    service = compose()[name]
    assert not {"container_name", "hostname"} & set(service)
    for port in service.get("ports", ()):
        first, _, last = port["published"].partition("-")
        assert int(last or first) - int(first) + 1 >= replicas
    assert not any("source" in disk and not disk.get("read_only") for disk in service["volumes"])


@pytest.mark.parametrize(
    ("name", "longest_stop"), [("worker", _STOP_SECONDS), ("serve", LONGEST_STOP_SECONDS)]
)
def test_a_replica_ends_by_itself_before_it_would_be_killed(compose, name, longest_stop):
    service = compose()[name]
    minutes, seconds = re.fullmatch(r"(?:(\d+)m)?(\d+)s", service["stop_grace_period"]).groups(0)
    assert 60 * int(minutes) + int(seconds) > longest_stop
    assert service.get("stop_signal", "SIGTERM") == "SIGTERM"


def test_the_root_is_read_only_and_each_replica_buffers_on_a_disk_of_its_own(compose):
    service, env = compose()["worker"], image_environment()
    assert service["read_only"]
    assert service["tmpfs"] == ["/tmp"]
    [disk] = [volume for volume in service["volumes"] if volume["target"] == env["SQLITE_TMPDIR"]]
    assert (disk["type"], disk.get("source")) == ("volume", None)


def test_kafka_keeps_its_data_in_a_named_volume_and_is_the_version_that_is_tested(compose):
    kafka = compose()["kafka"]
    [volume] = kafka["volumes"]
    assert (volume["source"], volume["target"]) == ("kafka", kafka["environment"]["KAFKA_LOG_DIRS"])
    version = kafka["image"].removeprefix("apache/kafka:")
    assert f"<version>{version}</version>" in (ROOT / "deploy" / "local-kafka.pom").read_text()


def test_prometheus_the_probe_and_the_host_look_where_the_services_listen(compose):
    [job] = yaml.safe_load(CONFIG.read_text())["scrape_configs"]
    [dns], services, env = job["dns_sd_configs"], compose(), image_environment()
    assert [services[name]["command"] for name in dns["names"]] == [["worker"], ["serve"]]
    listening, served = ("0.0.0.0", str(dns["port"])), services["serve"]["environment"]
    assert (env["DRIFTLINE_METRICS_HOST"], env["DRIFTLINE_METRICS_PORT"]) == listening
    assert (served["DRIFTLINE_HOST"], served["DRIFTLINE_PORT"]) == listening
    assert [port["target"] for port in services["serve"]["ports"]] == [dns["port"]]
    assert dns["type"] == "A"
    [rule] = job["relabel_configs"]
    assert [name for name in dns["names"] if re.fullmatch(rule["regex"], name)] == ["serve"]
    assert f'up{{job="{rule["replacement"]}"}}' in SMOKE


def test_grafana_is_given_the_dashboard_where_it_looks_for_it(compose):
    grafana = compose()["grafana"]
    mounts = {Path(volume["source"]).name: Path(volume["target"]) for volume in grafana["volumes"]}
    [provider] = yaml.safe_load((ROOT / "deploy/grafana/provider.yml").read_text())["providers"]
    home = Path(grafana["environment"]["GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH"])
    assert mounts["dashboard.json"] == home
    assert Path(provider["options"]["path"]) == home.parent
    assert f'/api/dashboards/uid/{DASHBOARD["uid"]}"' in SMOKE
