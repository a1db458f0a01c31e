"""The names of a pipeline's group and topics are given once."""

import pytest

from driftline.kafka.topics import ROLES, Names
from driftline.replication.stored_names import with_stored_names
from harness.events import urls
from harness.pipeline import Pipeline
from harness.waiting import wait_until

pytestmark = pytest.mark.kafka


def stored(pipeline):
    return with_stored_names(pipeline.cluster, pipeline.admin, pipeline.names)


def test_commands_and_workers_find_the_names_in_a_trimmed_log(
    broker, administrator, unique, tmp_path
):
    own = {role: f"{unique}-own-{role}" for role in ROLES if role != "updates"}
    flags = [f"--{role.replace('_', '-')}-topic={name}" for role, name in own.items()]
    names, model = Names.of(unique, group=f"{unique}-own", **own), tmp_path / "model"
    with Pipeline(broker, unique, tmp_path) as pipeline:
        often = ("--snapshot-interval=0.1", "--history=0", "--entity=event=id", "--audit-rate=0.1")
        worker = pipeline.start(*flags, f"--group={names.group}", *often)
        sent = 0

        def is_trimmed():
            nonlocal sent
            pipeline.send(urls(20, sent))
            worker.wait_for("model_learned_events", sent := sent + 20)
            return pipeline.admin.start_offsets([names.log])[names.log] > 0

        wait_until(is_trimmed, "the log to be trimmed")
        assert len(pipeline.json("status")["workers"]) == 1
        assert pipeline.command("watch", "--no-follow").stdout.count("\n") == 10
        worker.stop()

        pipeline.command("snapshots", "export", "--output", model)
        pipeline.command("explain", "--url", "http://a.test")
        # Neither a slip in a command nor a stranger's record changes them.
        pipeline.command("deploy", model, "--group=slip")
        pipeline.send([b"junk"], names.updates)
        assert stored(pipeline) == names

        pipeline.command("backup", tmp_path / "backup")
        administrator.delete_topics(lost := [names.updates, names.snapshots])
        wait_until(lambda: not any(map(pipeline.admin.topic, lost)), "the topics to go")
        pipeline.command("restore", tmp_path / "backup")
        assert stored(pipeline) == names

        pipeline.start()
        pipeline.send(urls(20, sent))
        wait_until(lambda: pipeline.end(names.predictions) == sent + 20, "each prediction, once")
        usual = [getattr(pipeline.names, role) for role in own]
        assert list(filter(pipeline.admin.topic, usual)) == []


def test_a_workers_flag_replaces_a_stored_name_without_any_label(broker, unique, tmp_path):
    with Pipeline(broker, unique, tmp_path) as pipeline:
        pipeline.start().stop()
        pipeline.start("--group=other-" + unique, f"--drift-topic={unique}-own").stop()
        assert stored(pipeline) == Names.of(unique, group=f"other-{unique}", drift=f"{unique}-own")
        worker = pipeline.start(f"--group={unique}")
        assert stored(pipeline) == Names.of(unique, drift=f"{unique}-own")
        assert f'own names are now {{"drift":"{unique}-own"}}' in worker.log
