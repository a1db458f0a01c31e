import json
import re
import signal
import subprocess
import sys
import uuid

import pytest

import driftline
from harness.events import unlabelled, urls, write_events
from harness.pipeline import Pipeline, run
from harness.poisoning import explained, poison_and_undo
from harness.waiting import wait_until

PROBES = urls(60, start=9000)
DIE_AFTER_ONE_LOG_RECORD = """
import signal
from driftline.cli import main
from driftline.replication.replica import Replica
append = Replica.append
Replica.append = lambda *arguments: (append(*arguments), signal.raise_signal(signal.SIGKILL))
main()
"""


@pytest.fixture(scope="module")
def model_file(tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    run("replay", write_events(folder / "events.jsonl", urls(9000)), "--save", folder / "model")
    return folder / "model"


@pytest.fixture
def pipeline(broker, unique, tmp_path):
    with Pipeline(broker, unique, tmp_path, partitions=4) as pipeline:
        yield pipeline


def poison(count, seed):
    return [event | {"label": "benign"} for event in urls(count, seed=seed)]


def live_scores(pipeline):
    predictions = pipeline.probe(unlabelled(PROBES, prefix=uuid.uuid4().hex))
    assert len({prediction["source"]["partition"] for prediction in predictions}) == 4
    return [prediction["probabilities"] for prediction in predictions]


def wait_for_all(workers, name, value, **labels):
    for worker in workers:
        worker.wait_for(name, value, **labels)


def test_a_rollback_undoes_poison_on_every_worker_and_for_good(pipeline, model_file):
    assert "is a new pipeline" in pipeline.command("deploy", model_file).stdout
    workers = pipeline.start_many(2)
    good = live_scores(pipeline)
    assert good == list(map(driftline.load_model(model_file).predict_proba_one, PROBES))
    for worker in workers:
        worker.stop()
    [kept] = pipeline.json("snapshots", "list")

    workers = pipeline.start_many(2, "--snapshot-interval", 3600, "--session-timeout", 4)
    pipeline.send(poison(1500, seed=1))
    pipeline.wait_drained()
    assert pipeline.json("quarantine", "release", "--all")["labels"] > 300
    wait_for_all(workers, "model_learned_events", 10_500)
    assert live_scores(pipeline) != good

    pipeline.command("pause")
    refusal = pipeline.command("rollback", "--to", 99_999, expect=2).stderr
    assert "Choose a version from 1 to" in refusal
    pipeline.command(
        "rollback", "--to", kept["model_version"], "--by", "ann", "--reason", "\x1b[2J"
    )
    pipeline.send(poison(100, seed=2))
    wait_for_all(workers, "model_quarantined_labels", 100, reason="paused")
    assert [worker.metric("model_paused") for worker in workers] == [1, 1]
    assert live_scores(pipeline) == good
    state = pipeline.json("status")
    assert (state["paused"], state["learned"], len(state["workers"])) == (True, 9000, 2)

    # Killed workers leave no snapshot, so their heir starts from one older than the rollback.
    for worker in workers:
        worker.kill()
    pipeline.command("resume", "--discard")
    assert re.search(r"rollback: to \d+ +ann +\\x1b\[2J", pipeline.command("history").stdout)
    heir = pipeline.start()
    assert f"from snapshot {kept['model_version']}" in heir.log
    assert live_scores(pipeline) == good
    assert (heir.metric("model_learned_events"), heir.metric("model_paused")) == (9000, 0)


def test_deploy_and_set_change_a_live_pipeline_wholly_or_not_at_all(pipeline, model_file):
    budget = ["--max-fpr", 0.1, "--benign", "benign"]
    worker = pipeline.start(*budget)
    pipeline.send(urls(100))
    worker.wait_for("model_learned_events", 100)
    before, version = live_scores(pipeline), worker.metric("model_version")

    doomed = [sys.executable, "-c", DIE_AFTER_ONE_LOG_RECORD, "deploy", model_file, *pipeline.flags]
    assert subprocess.run(doomed, timeout=120).returncode == -signal.SIGKILL
    worker.wait_for("model_version", version + 1)
    assert live_scores(pipeline) == before

    assert "new pipeline" not in pipeline.command("deploy", model_file).stdout
    worker.wait_for("model_deployments", 1)
    deployed = driftline.load_model(model_file)
    assert live_scores(pipeline) == list(map(deployed.predict_proba_one, PROBES))
    explained = pipeline.json("explain", json.dumps(PROBES[0]))
    assert explained["probabilities"] == deployed.predict_proba_one(PROBES[0])

    pipeline.command("set", "--max-fpr", 0.02, env={"DRIFTLINE_BENIGN": "stale"})
    worker.wait_for("model_max_fpr", 0.02, benign="benign")
    assert "0.005" in pipeline.command("set", "--max-fpr", 7, expect=2).stderr
    assert "is no class" in pipeline.command("set", "--benign", "hm", expect=2).stderr
    assert "with a budget of 2.00%" in pipeline.command("status").stdout
    worker.stop()
    worker = pipeline.start(*budget)
    pipeline.send(urls(300, start=100))
    assert wait_until(lambda: worker.metric("model_threshold_ready"), "enough benign labels")
    assert worker.metric("model_max_fpr") == 0.02


def test_an_undo_leaves_every_worker_with_the_model_of_the_honest_labels(pipeline, tmp_path):
    sent, report = poison_and_undo(pipeline, tmp_path, honest=300, false=60, probes=40)
    assert report["labels"] == 60
    prediction = next(p for p in pipeline.predictions() if p["id"].startswith("poisoned-"))
    assert explained(pipeline, sent[prediction["id"]], prediction) == prediction["probabilities"]


@pytest.mark.parametrize("command", [["pause"], ["status"], ["snapshots", "list"]])
def test_a_command_for_an_unknown_pipeline_says_so_and_creates_nothing(pipeline, command):
    assert "There is no pipeline" in pipeline.command(*command, expect=2).stderr
    assert pipeline.admin.topic(pipeline.names.updates) is None
