"""What the snapshot writer keeps and drops, and how much a restore must read."""

import tempfile

import pytest

from driftline.errors import DriftlineError
from driftline.events.records import Partition
from driftline.fold import snapshots
from driftline.fold.log import Pause, Stage
from driftline.kafka.client import Unavailable
from driftline.monitoring.metrics import Metrics
from driftline.replication.maintenance import Maintenance
from driftline.replication.replica import Replica
from driftline.replication.snapshot_store import Unrestorable
from driftline.worker.maintenance_scheduler import MaintenanceScheduler
from harness.simulation.world import NAMES, World

SNAPSHOTS = Partition(NAMES.snapshots, 0)


class Parts:
    def __init__(self, world):
        self.cluster, self.producer = world.cluster, world.cluster.producer()
        self.replica = self.restore()
        log_id = self.replica.log_id
        self.maintenance = Maintenance(self.cluster, self.cluster, self.producer, NAMES, log_id)

    def restore(self):
        replica = Replica(self.cluster, self.cluster, NAMES)
        replica.restore()
        replica.catch_up()
        return replica

    def append(self, record):
        self.replica.append(self.producer, record)
        self.replica.catch_up()

    def save(self, count=1):
        for _ in range(count):
            self.append(Pause(False))
            snapshot = self.replica.fold.snapshot(self.replica.log_id)
            self.maintenance.save(snapshot, self.cluster.clock.now())


class Foreground:
    """Stands in for `Background`, and runs each job at once."""

    def start(self, job):
        job()

    def wait(self, _timeout):
        return True


def test_a_state_too_large_to_restore_is_not_written_and_the_log_is_kept(monkeypatch):
    parts = Parts(World(0))
    parts.save(4)
    start, written = parts.cluster.starts[NAMES.log], len(parts.cluster.logs[SNAPSHOTS])
    monkeypatch.setattr(snapshots, "MAX_SNAPSHOT_BYTES", 100_000)
    parts.append(Stage("large", 0, bytes(100_000)))
    for _ in range(4):
        with pytest.raises(Unrestorable, match=r"would unpack to more than .* The log is kept"):
            parts.save()
    assert parts.cluster.starts[NAMES.log] == start > 0
    assert len(parts.cluster.logs[SNAPSHOTS]) == written
    assert parts.restore().fold.version == parts.replica.fold.version


def test_the_log_is_not_trimmed_for_a_snapshot_that_is_not_read_back(monkeypatch):
    parts = Parts(World(0))
    parts.save(4)
    start, write = parts.cluster.starts[NAMES.log], parts.cluster.write

    def damaging(partition, key, value):
        return write(partition, key, value[:-1] if key and key.endswith(b"/0") else value)

    monkeypatch.setattr(parts.cluster, "write", damaging)
    with pytest.raises(Unrestorable, match="could not be read back"):
        parts.save()
    assert parts.cluster.starts[NAMES.log] == start


def test_a_node_that_is_behind_does_not_make_the_snapshots_pass_for_lost(monkeypatch):
    parts = Parts(World(0))
    parts.save(4)
    monkeypatch.setattr(parts.cluster, "end_offsets", lambda asked: dict.fromkeys(asked, 0))
    with pytest.raises(Unavailable, match="seems to end at offset 0"):
        parts.maintenance.refresh()
    assert not parts.maintenance.is_snapshot_missing


def test_a_restore_reads_only_the_end_of_the_snapshots(monkeypatch):
    parts = Parts(World(0, history=86_400))
    for _ in range(40):
        parts.cluster.clock.sleep(3600)
        parts.save()
    read_into, starts = parts.cluster.read_into, []

    def noting(records, partition, start, most):
        starts.extend([start] * (partition == SNAPSHOTS))
        return read_into(records, partition, start, most)

    monkeypatch.setattr(parts.cluster, "read_into", noting)
    replica = parts.restore()
    assert replica.fold.version == parts.replica.fold.version
    assert min(starts) > 0.75 * len(parts.cluster.logs[SNAPSHOTS])
    assert len(replica.store.whole()) >= 24


def test_the_chunks_of_killed_deployments_leave_the_snapshots_of_an_idle_pipeline():
    parts = Parts(World(0))
    clock, metrics = parts.cluster.clock, Metrics("sim")
    parts.cluster.group_commits = lambda _: {}
    scheduler = MaintenanceScheduler(
        parts.maintenance, Foreground(), parts.replica, {}, 5, metrics, clock
    )

    def staged_after(seconds):
        for _ in range(seconds):
            clock.sleep(1)
            parts.replica.catch_up()
            scheduler.run_due()
        store = parts.restore().store
        return b"".join(store.load(store.whole()[-1]).progress.staged)

    for attempt in range(10):
        parts.append(Stage(f"attempt {attempt}", 0, b"chunk"))
        assert staged_after(10) == b"chunk"
    assert staged_after(20) == b""


class Stuck(Foreground):
    def wait(self, _timeout):
        return False


def test_a_task_that_hangs_at_the_stop_does_not_hide_that_the_snapshots_are_lost(
    monkeypatch, tmp_path
):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    parts = Parts(World(0))
    parts.save(4)
    cluster = parts.cluster
    scheduler = MaintenanceScheduler(
        parts.maintenance, Stuck(), parts.replica, {}, 60, Metrics("sim"), cluster.clock
    )
    monkeypatch.setattr(cluster, "topic", lambda name: None)
    scheduler.finish(1, cluster, is_maintainer=True)
    with pytest.raises(DriftlineError, match=str(tmp_path)):
        scheduler.require_stored_model()
    assert parts.maintenance.newest is None
