"""Snapshots and the log on a real broker: what a replica makes of them when they are damaged."""

import json
from contextlib import closing

import pytest

from driftline.errors import DriftlineError
from driftline.events.records import Partition
from driftline.fold.log import Pause
from driftline.fold.log_format import MAGIC
from driftline.fold.state import DriftEvent
from driftline.kafka.topics import Names, set_up
from driftline.kafka.transfer import confirm_all
from driftline.overrides import Overrides
from driftline.replication.maintenance import Maintenance
from driftline.replication.replica import Replica
from driftline.replication.snapshot_store import SnapshotStore
from driftline.settings import FORMAT
from driftline.worker.startup import join_pipeline
from harness.clients import Clients
from harness.events import urls
from harness.pipeline import run
from harness.waiting import wait_until


class Parts:
    """A replica and the maintenance of a new pipeline, without a worker around them."""

    def __init__(self, pipeline):
        self.pipeline, self.names = pipeline, pipeline.names
        set_up(pipeline.admin, self.names, self.names.specs())
        self.replica = self.join(Overrides(beta=0.99, history=0))
        self.maintenance = self.new_maintenance()

    def join(self, overrides=None):
        pipeline = self.pipeline
        replica = Replica(pipeline.cluster, pipeline.admin, self.names)
        join_pipeline(
            pipeline.enter_context(closing(replica)),
            pipeline.admin,
            pipeline.producer,
            overrides or Overrides(),
        )
        return replica

    def new_maintenance(self):
        at = self.pipeline
        return Maintenance(at.cluster, at.admin, at.producer, self.names, self.replica.log_id)

    def advance(self):
        """Add a record to the log, and return a snapshot that covers it."""
        self.replica.append(self.pipeline.producer, Pause(not self.replica.fold.paused))
        self.replica.catch_up()
        return self.replica.fold.snapshot(self.replica.log_id)

    def save(self, count=1):
        for _ in range(count):
            assert self.maintenance.save(self.advance(), now=0)
        return self.maintenance.newest

    def put(self, topic, value, key=None):
        self.pipeline.producer.append(topic, value, key=key)
        confirm_all(self.pipeline.producer)


@pytest.fixture
def parts(pipeline):
    return Parts(pipeline)


@pytest.fixture
def make_again(pipeline, administrator):
    def replace(topic):
        administrator.delete_topics([topic])
        wait_until(lambda: pipeline.admin.topic(topic) is None, "the topic to go")
        set_up(pipeline.admin, pipeline.names, pipeline.names.specs())
        pipeline.producer.close()  # It remembers the former topic.

    return replace


@pytest.mark.parametrize("fault", ["unfinished", "damaged"])
def test_a_broken_snapshot_is_passed_over_for_the_one_before(parts, caplog, fault):
    caplog.set_level("INFO", "driftline")
    whole, broken = parts.save(), parts.save()
    if fault == "unfinished":
        parts.put(parts.names.snapshots, None, broken.key)
    else:
        parts.put(parts.names.snapshots, b"corrupt", broken.chunk_keys()[0])
    assert parts.join().fold.version == broken.model_version
    assert f"is {fault}" in caplog.text
    assert f"from snapshot {whole.model_version}." in caplog.text
    parts.save()
    caplog.clear()
    parts.join()
    assert fault not in caplog.text


def test_settings_come_from_the_snapshot_once_the_log_is_trimmed(parts):
    newest = parts.save(4)
    log = parts.names.log
    assert parts.pipeline.admin.start_offsets([log]) == {log: newest.model_version - 2}
    assert parts.join().fold.settings.model.beta == 0.99


def test_a_log_that_may_be_neither_checked_nor_trimmed_gives_warnings_only(
    secured_broker, unique, caplog
):
    for spec in Names.of(unique).specs():
        secured_broker.allow("TOPIC", spec.name, "CREATE", "READ", "WRITE")
    with Clients(secured_broker.connection("SASL", "limited")) as limited:
        limited.names = Names.of(unique)
        parts = Parts(limited)
        set_up(limited.admin, parts.names, parts.names.specs())
        parts.save(4)
    assert f"The settings of {parts.names.updates} were not checked" in caplog.text
    assert caplog.text.count("will grow without bound") == 1


def test_a_gap_in_the_log_stops_a_worker_which_names_a_way_out_that_works(pipeline, tmp_path):
    worker, names = pipeline.start(), pipeline.names
    pipeline.send(urls(10))
    pipeline.wait_agreed([worker], 10)
    worker.stop()
    pipeline.send([b"unread"], names.updates)
    pipeline.admin.delete_records(names.log, 13)
    worker = pipeline.launch()
    assert worker.wait_exit() == 1
    assert "holds offsets 13 to 13, but the newest whole snapshot is at 12" in worker.log
    assert "driftline backup" in worker.log

    file, renamed = tmp_path / "backup", ("--name", f"{pipeline.name}-2")
    assert "has a gap, so this is the newest snapshot" in pipeline.command("backup", file).stderr
    run("restore", file, *pipeline.flags, *renamed)
    pipeline.send(urls(5, 10))
    worker = pipeline.start(*renamed)
    worker.wait_for("model_learned_events", 15)


def test_a_log_that_was_made_again_stops_old_and_new_replicas(parts, make_again):
    parts.save()
    make_again(parts.names.updates)
    with pytest.raises(DriftlineError, match="snapshots belong to another"):
        parts.join()
    with pytest.raises(DriftlineError, match="ends at offset 0, but this replica has read up to 2"):
        wait_until(lambda: parts.replica.follow(0.1), "the replica to notice", 60)


def test_a_snapshot_topic_that_was_made_again_gets_a_new_snapshot(parts, make_again):
    snapshot = parts.advance()
    parts.maintenance.save(snapshot, now=0)
    make_again(parts.names.snapshots)
    assert parts.maintenance.save(snapshot, now=0)
    store = SnapshotStore(parts.pipeline.cluster, parts.pipeline.admin, parts.names.snapshots)
    store.refresh()
    assert store.load(*store.whole()).model_version == snapshot.model_version


def test_no_worker_repeats_a_drift_event(parts):
    pipeline, drift = parts.pipeline, parts.names.drift
    events = [DriftEvent(number, "alarm", number, number, {}) for number in range(1, 5)]

    def published():
        return [json.loads(message.value)["sequence"] for message in pipeline.read(drift)]

    parts.maintenance.announce(events[:2])
    parts.new_maintenance().announce(events[:1])  # Its replica is behind.
    parts.put(parts.names.snapshots, None, b"announced")  # As if killed before it noted them.
    parts.new_maintenance().announce(events[:3])
    assert published() == [1, 2, 3]
    pipeline.admin.delete_records(Partition(drift, 0), 3)  # As retention does.
    parts.new_maintenance().announce(events)
    assert published() == [4]


def test_a_stray_log_record_is_skipped_and_a_newer_one_stops_the_worker(pipeline):
    worker = pipeline.start()
    pipeline.send([b"stray", None], pipeline.names.updates)
    pipeline.send(urls(10))
    pipeline.wait_agreed([worker], 10)
    assert worker.metric("model_invalid_records") == 2
    assert "it is not a Driftline record" in worker.log
    pipeline.send([MAGIC + bytes([FORMAT + 1])], pipeline.names.updates)
    assert worker.wait_exit() == 1
    assert worker.log.endswith("Upgrade Driftline.\n")
