"""The snapshot topic is deleted under a running worker, which then has the only copy."""

import re
from pathlib import Path

from harness.events import urls
from harness.proxy import Proxy
from harness.waiting import wait_until


def serve_and_delete_snapshots(pipeline, worker, administrator):
    """Serve until the log is trimmed, and return how many events that took."""
    learned = 0
    while not pipeline.first(pipeline.names.updates):
        pipeline.send(urls(1, learned))
        pipeline.wait_agreed([worker], learned := learned + 1)
        worker.wait_for("snapshot_lag_records", 0)
    administrator.delete_topics([pipeline.names.snapshots])
    return learned


def test_the_worker_makes_the_topic_again_and_writes_a_snapshot(
    new_pipeline, client, administrator
):
    pipeline = new_pipeline(1, client)
    worker = pipeline.start("--history", 0, "--snapshot-interval", 0.1)
    learned = serve_and_delete_snapshots(pipeline, worker, administrator)
    worker.wait_logged("was deleted. It exists again.")
    worker.stop()
    assert pipeline.admin.topic_config(pipeline.names.snapshots)["cleanup.policy"] == "compact"
    assert pipeline.json("status")["last_snapshot"]["learned"] == learned


def test_a_worker_that_is_stopped_before_it_noticed_does_so_too(pipeline, administrator):
    worker = pipeline.start()
    pipeline.send(urls(5))
    pipeline.wait_agreed([worker], 5)
    with worker.frozen():
        administrator.delete_topics([pipeline.names.snapshots])
        wait_until(lambda: pipeline.admin.topic(pipeline.names.snapshots) is None, "it to go")
        worker.process.terminate()
    assert worker.wait_exit() == 0
    assert pipeline.json("status")["last_snapshot"]["learned"] == 5


def test_where_it_may_not_it_says_so_and_saves_the_model_to_a_file(
    pipeline, administrator, tmp_path
):
    with Proxy(pipeline.broker) as proxy:
        flags = ("--bootstrap", proxy.address, "--history", 0, "--snapshot-interval", 0.1)
        worker = pipeline.start(*flags, env={"TMPDIR": str(tmp_path)})
        proxy.refused_settings = {"cleanup.policy"}
        learned = serve_and_delete_snapshots(pipeline, worker, administrator)
        worker.wait_for("snapshot_missing", 1)
        worker.wait_logged("The model is saved in")
        pipeline.send(urls(3, learned))
        pipeline.wait_agreed([worker], learned + 3)
        worker.process.terminate()
        assert worker.wait_exit() == 1
    path = Path(re.search(r"saved in (\S+):", worker.log.splitlines()[-1])[1])
    assert path.is_relative_to(tmp_path)
    administrator.delete_topics([pipeline.names.updates])
    wait_until(lambda: pipeline.admin.topic(pipeline.names.updates) is None, "the log to go")
    assert f"{learned + 3} events learned" in pipeline.command("restore", path).stdout
