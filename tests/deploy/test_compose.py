"""docker-compose.yml as Compose itself reads it."""

from pathlib import Path

import yaml

from driftline.cli.worker import worker
from harness.prometheus import CONFIG, DASHBOARD, ROOT
from tests.deploy.image import argument_of, image_environment

OWN_CLUSTER = {"DRIFTLINE_BOOTSTRAP": "broker.example:9093", "DRIFTLINE_INPUT": "mail"}


def test_with_nothing_set_the_workers_read_what_the_feed_writes(compose):
    services = compose()
    assert set(services) == {"kafka", "feed", "worker", "prometheus", "grafana"}
    feed, env = " ".join(services["feed"]["command"]), services["worker"]["environment"]
    assert f"--bootstrap {env['DRIFTLINE_BOOTSTRAP']} --topic {env['DRIFTLINE_INPUT']} " in feed


def test_on_a_users_cluster_neither_the_feed_nor_the_bundled_kafka_runs(compose):
    services = compose(**OWN_CLUSTER)
    assert set(services) == {"worker", "prometheus", "grafana"}
    assert OWN_CLUSTER.items() <= services["worker"]["environment"].items()
    assert not any(need["required"] for need in services["worker"].get("depends_on", {}).values())


def test_a_users_topic_on_the_bundled_kafka_turns_off_only_the_feed(compose):
    assert set(compose()) - set(compose(DRIFTLINE_INPUT="mail")) == {"feed"}


def test_even_when_forced_to_run_the_feed_cannot_be_aimed_at_a_users_topic(compose):
    forced = compose(**OWN_CLUSTER, DRIFTLINE_TOPIC="mail", COMPOSE_PROFILES="*")["feed"]
    assert forced["command"] == compose()["feed"]["command"]
    assert not forced.get("environment")


def test_every_option_of_the_worker_can_be_set_except_where_it_listens(compose):
    secrets = {"DRIFTLINE_SASL_PASSWORD", "DRIFTLINE_SSL_KEY_PASSWORD"}
    options = {option.envvar for option in worker.params} | secrets
    given = {name: f"{name.lower()}=a b" for name in options}
    passed = compose(**given)["worker"]["environment"]
    assert passed == {name: value for name, value in given.items() if "_METRICS_" not in name}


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


def test_workers_can_scale_and_have_time_to_stop(compose):
    service = compose()["worker"]
    assert not {"container_name", "hostname", "ports"} & set(service)
    assert service["stop_grace_period"] == "30s"


def test_the_root_is_read_only_and_each_replica_buffers_on_a_disk_of_its_own(compose):
    service, env = compose()["worker"], image_environment()
    assert service["read_only"]
    assert service["tmpfs"] == [str(Path(env["NUMBA_CACHE_DIR"]).parent)]
    [disk] = [volume for volume in service["volumes"] if volume["target"] == env["SQLITE_TMPDIR"]]
    assert (disk["type"], disk.get("source")) == ("volume", None)


def test_kafka_keeps_its_data_in_a_named_volume_and_is_the_version_that_is_tested(compose):
    kafka = compose()["kafka"]
    [volume] = kafka["volumes"]
    assert (volume["source"], volume["target"]) == ("kafka", kafka["environment"]["KAFKA_LOG_DIRS"])
    version = kafka["image"].removeprefix("apache/kafka:")
    assert f"<version>{version}</version>" in (ROOT / "deploy" / "local-kafka.pom").read_text()


def test_prometheus_looks_up_the_workers_by_their_services_name_and_port(compose):
    [job] = yaml.safe_load(CONFIG.read_text())["scrape_configs"]
    [dns], env = job["dns_sd_configs"], image_environment()
    assert compose()[dns["names"][0]]["command"] == ["worker"]
    assert (dns["type"], str(dns["port"])) == ("A", env["DRIFTLINE_METRICS_PORT"])
    assert env["DRIFTLINE_METRICS_HOST"] == "0.0.0.0"


def test_grafana_is_given_the_dashboard_where_it_looks_for_it(compose):
    grafana = compose()["grafana"]
    mounts = {Path(volume["source"]).name: Path(volume["target"]) for volume in grafana["volumes"]}
    [provider] = yaml.safe_load((ROOT / "deploy/grafana/provider.yml").read_text())["providers"]
    home = Path(grafana["environment"]["GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH"])
    assert mounts["dashboard.json"] == home
    assert Path(provider["options"]["path"]) == home.parent
    assert DASHBOARD["uid"] == "driftline"
