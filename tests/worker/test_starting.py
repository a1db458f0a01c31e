"""How a worker starts: wrong settings, locked-down clusters and locked-down machines."""

import json
import os
import re
import shutil
import socket
from pathlib import Path

import pytest

import driftline
from driftline.errors import SettingsError
from driftline.kafka.topics import set_up
from driftline.replication.retention import RECENT
from driftline.replication.snapshot_store import SnapshotStore
from harness.events import swapped, urls
from harness.pipeline import Pipeline, run
from harness.waiting import free_port, wait_until

ROLES = ("predictions", "dead-letter", "drift", "updates", "snapshots", "activity")
TOPICS = Path(__file__).parents[2] / "docs" / "topics.md"
AS_A_STRANGER = """
import os
if os.getuid() == 0:
    os.setreuid(54321, 0)  # No such user exists. Python itself may be in root's home.
"""


def test_an_unreachable_broker_gives_one_message():
    address = f"127.0.0.1:{free_port()}"
    flags = ("--bootstrap", address, "--client-setting", "bootstrap.timeout.ms=300")
    result = run("worker", *flags, "--name", "a", "--input", "b", "--metrics-port", 0, expect=1)
    [message] = result.stderr.splitlines()
    assert f"No Kafka broker answered at {address}" in message


def test_a_missing_input_gives_one_message_and_creates_nothing(pipeline):
    missing = f"{pipeline.name}-missing"
    result = pipeline.command("worker", "--input", missing, "--metrics-port", 0, expect=2)
    [message] = result.stderr.splitlines()
    assert f"{missing!r} does not exist" in message
    assert pipeline.admin.topic(missing) is pipeline.admin.topic(pipeline.names.updates) is None


def test_a_metrics_port_that_is_taken_gives_one_message(pipeline):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        result = pipeline.command("worker", "--input", "a", "--metrics-port", port, expect=1)
    [message] = result.stderr.splitlines()
    assert "its own --metrics-port" in message


def test_of_two_workers_that_create_a_pipeline_at_once_one_wins_and_logs_are_json(pipeline):
    workers = [pipeline.launch("--beta", beta, "--log-format", "json") for beta in (0.99, 0.999)]
    [loser] = wait_until(lambda: [w for w in workers if w.process.poll()], "one to stop", 180)
    [winner] = (worker.wait_ready() for worker in workers if worker is not loser)
    winner.wait_logged("Ready.")  # Until then, a signal may end it without a word.
    winner.stop()
    assert loser.wait_exit() == 2
    last = [json.loads(line) for line in loser.log.splitlines()][-1]
    assert last["level"] == "error"
    assert all(f"--beta {beta}" in last["message"] for beta in ("0.999", "0.99"))
    assert "Stopping." in [json.loads(line)["message"] for line in winner.log.splitlines()]


def test_a_worker_that_is_still_starting_stops_cleanly(pipeline):
    worker = pipeline.launch()
    wait_until(lambda: worker.get("/healthz")[0] == 200, "the worker to be alive", 90)
    worker.stop()


@pytest.mark.parametrize(
    ("role", "partitions", "changes", "complaint"),
    [
        ("updates", 2, {}, "has 2 partitions"),
        ("updates", 1, {"retention.ms": "1000"}, "--add-config retention.ms=-1"),
        ("snapshots", 1, {"cleanup.policy": "compact,delete"}, "cleanup.policy=compact$"),
        ("snapshots", 1, {"max.message.bytes": "100000"}, "has max.message.bytes=100000"),
    ],
)
def test_a_topic_that_could_lose_the_model_is_refused_and_not_altered(
    pipeline, role, partitions, changes, complaint
):
    [spec] = (spec for spec in pipeline.names.specs() if spec.name.endswith(role))
    pipeline.admin.create_topic(spec.name, partitions, {**spec.required, **changes})
    with pytest.raises(SettingsError, match=complaint):
        set_up(pipeline.admin, pipeline.names, [spec])
    assert changes.items() <= pipeline.admin.topic_config(spec.name).items()


def allow_as_documented(broker, names, column):
    """Grant what one column of the manual's table lists. `names` has each resource's real name."""
    section = TOPICS.read_text().partition("## ACLs")[2].partition("\n#")[0]
    head, _, *rows = (re.split(r" *\| *", row) for row in section.splitlines() if row[:1] == "|")
    for row in rows:
        resource = row[1].strip("`").removeprefix("NAME.")
        if operations := re.findall(r"\w+", row[head.index(column)]):
            broker.allow("GROUP" if resource == "group" else "TOPIC", names[resource], *operations)


def signing_in(broker):
    """Return the flags and the environment of a user who has only what was granted."""
    options = broker.options("SASL_SSL", "limited")
    secret = {"DRIFTLINE_SASL_PASSWORD": options.pop("sasl_password")}
    return [f"--{key.replace('_', '-')}={value}" for key, value in options.items()], secret


def test_commands_need_only_the_documented_acls(secured_broker, unique, tmp_path):
    flags, secret = signing_in(secured_broker)
    with Pipeline(secured_broker.address, unique, tmp_path) as pipeline:
        pipeline.start_many(1)[0].stop()
    names = {role: f"{unique}.{role}" for role in ROLES} | {
        "input": pipeline.input,
        "group": unique,
    }
    allow_as_documented(secured_broker, names, "reading commands")
    status = run("status", "--json", "--name", unique, *flags, env=secret)
    assert json.loads(status.stdout)["last_snapshot"]["model_version"] == 2
    allow_as_documented(secured_broker, names, "changing commands")
    run("rollback", "--to", 2, "--name", unique, *flags, "--client=librdkafka", env=secret)
    run("policy", "apply", "-", "--name", unique, *flags, env=secret, input="rules = []")
    secured_broker.allow("TOPIC", names["snapshots"], "WRITE")
    assert "cannot be read" in run("erase", "--id", 1, "--name", unique, *flags, env=secret).stdout
    run("backup", tmp_path / "backup", "--name", unique, *flags, env=secret)


def test_a_worker_runs_on_an_administrators_topics_with_the_documented_acls_and_leaks_no_secret(
    secured_broker, client, unique, tmp_path
):
    given = {role: f"{unique}-by-admin-{role}" for role in ("group", *ROLES)}
    names = ["--name", unique, f"--group={given['group']}"]
    names += [f"--{role}-topic={given[role]}" for role in ROLES]
    flags, secret = signing_in(secured_broker)
    flags += names

    with Pipeline(secured_broker.address, unique, tmp_path, 1, client) as pipeline:
        allow_as_documented(secured_broker, given | {"input": pipeline.input}, "worker")
        early = pipeline.launch(*flags, env=secret)
        assert early.wait_exit() == 1
        assert "cannot be created" in early.log
        assert "driftline topics" in early.log

        listed = json.loads(run("topics", *names, "--json").stdout)
        for topic in listed["topics"] + listed["entity_topics"]:
            pipeline.admin.create_topic(topic["name"], topic["partitions"] or 2, topic["required"])
        config = pipeline.admin.topic_config(given["updates"])
        flags.append("--entity=event=id")
        worker = pipeline.start(
            *flags, "--snapshot-interval=0.1", "--log-level=debug", "--history=0", env=secret
        )
        pipeline.send([*urls(200), b"junk", *swapped(urls(100, 200))])
        worker.wait_for("model_learned_events", 300)
        wait_until(lambda: pipeline.end(given["drift"]), "a drift event")
        # A trim takes three snapshots, and all that may have been served during the first.
        for learned, event in enumerate(urls(RECENT, 300), 301):
            pipeline.send([event])
            worker.wait_for("model_learned_events", learned)
            worker.wait_for("snapshot_lag_records", 0)
        wait_until(lambda: pipeline.first(given["updates"]) > 0, "a trim")
        seen = [worker.get("/metrics")[1]]
        assert worker.metric("write_failures_total") == 0
        worker.stop()
        assert "ACL" not in worker.log
        assert pipeline.admin.topic_config(given["updates"]) == config

        refused = pipeline.launch(*flags, env={"DRIFTLINE_SASL_PASSWORD": "test-only-wrong"})
        assert refused.wait_exit() == 1
        assert "Cannot sign in" in refused.log
        seen += [early.log, worker.log, refused.log]
        seen += [repr(pipeline.read(given[role])) for role in ROLES]
        store = SnapshotStore(pipeline.cluster, pipeline.admin, given["snapshots"])
        store.refresh()
        seen.append(repr(store.load(store.whole()[-1])))
        assert not any("test-only" in text for text in seen)


def test_a_read_only_install_runs_as_any_user(pipeline, tmp_path):
    install, ignored = tmp_path / "install", shutil.ignore_patterns("__pycache__")
    shutil.copytree(Path(driftline.__file__).parent, install / "driftline", ignore=ignored)
    (install / "sitecustomize.py").write_text(AS_A_STRANGER)
    # Permissions do not bind root, but a file in a folder's place does.
    for package in list(install.rglob("__init__.py")):
        package.with_name("__pycache__").touch()
    nowhere = dict.fromkeys(("HOME", "XDG_CACHE_HOME"), os.devnull)
    worker = pipeline.start(env={"PYTHONPATH": str(install), **nowhere})
    mail = {"email": "Content-Type: text/html\n\n<a href='http://a.example'>é</a>"}
    others = [mail, {"text": "é", "label": "other"}, {"features": {"a": 1, "b": "c"}}]
    pipeline.send([*urls(600), *swapped(urls(200, 600)), *others])
    pipeline.wait_drained()
    pipeline.command("quarantine", "release", "--all")  # Those from before the challenger began.
    pipeline.wait_agreed([worker], 801)
    assert worker.metric("model_drift_promotions")
    worker.stop()
