"""Decides when maintenance is due, and runs it on a thread of its own while scoring goes on."""

import logging
from collections.abc import Callable, Iterator, Mapping
from functools import partial

from driftline.clock import Clock, Timer
from driftline.fold.snapshots import DriftEvent, Snapshot
from driftline.kafka.client import KafkaError
from driftline.monitoring import metric_definitions as m
from driftline.monitoring.metrics import Metrics, Reading
from driftline.monitoring.throttle import ThrottledLog
from driftline.replication.maintenance import Maintenance
from driftline.replication.replica import Replica
from driftline.worker.background import Background

log = logging.getLogger(__name__)


class MaintenanceScheduler:
    """One task runs at a time. A failed one is logged, and comes round again."""

    def __init__(
        self,
        maintenance: Maintenance,
        background: Background,
        replica: Replica,
        topic_ids: Mapping[str, str],
        snapshot_interval: float,
        metrics: Metrics,
        clock: Clock,
    ) -> None:
        self._maintenance = maintenance
        self._background = background
        self._replica = replica
        self._topic_ids = topic_ids
        self._metrics = metrics
        self._clock = clock
        self._started_at = clock.now()
        self._snapshot_timer = Timer(clock, snapshot_interval, due=False)
        self._drift_timer = Timer(clock, 1.0)
        self._log = ThrottledLog(log, clock)
        self._announced = 0
        self._is_refreshed = False

    def run_due(self) -> None:
        """Start whichever tasks are due. Only the copy of the model is made on this thread."""
        if self._background.wait(0):
            self._start(save=self._snapshot_timer.fires(), announce=self._drift_timer.fires())

    def finish(self, timeout: float) -> None:
        """Do the last tasks before the worker stops."""
        deadline = self._clock.monotonic() + timeout
        if self._background.wait(timeout):
            self._start(save=True, announce=True)
        if not self._background.wait(deadline - self._clock.monotonic()):
            log.warning("Stopping without a last snapshot. The log still holds everything.")

    def readings(self) -> Iterator[Reading]:
        newest = self._maintenance.newest
        written_at, covered = (newest.written_at, newest.model_version) if newest else (None, 0)
        yield Reading(m.SNAPSHOT_AGE, max(0, self._clock.now() - (written_at or self._started_at)))
        yield Reading(m.SNAPSHOT_SIZE, newest.size if newest else 0)
        yield Reading(m.SNAPSHOT_LAG, max(0, self._replica.fold.version - covered))

    def _start(self, *, save: bool, announce: bool) -> None:
        """Tasks that are due together all run, so that one which keeps failing starves none."""
        names, events = self._replica.names, self._replica.fold.drift_events
        due: list[tuple[str, Callable[[], object]]] = []
        if save:
            due.append((names.snapshots, partial(self._save, self._snapshot_if_moved())))
        elif not self._is_refreshed:
            due.append((names.snapshots, self._maintenance.refresh))
        if announce and events and events[-1].sequence > self._announced:
            due.append((names.drift, partial(self._announce, list(events))))
        self._is_refreshed = True
        if due:
            self._background.start(partial(self._attempt, due))

    def _snapshot_if_moved(self) -> Snapshot | None:
        fold, newest = self._replica.fold, self._maintenance.newest
        if newest and newest.model_version >= fold.version:
            return None
        return fold.snapshot(self._replica.log_id)

    def _announce(self, events: list[DriftEvent]) -> None:
        self._maintenance.announce(events)
        self._announced = events[-1].sequence

    def _save(self, snapshot: Snapshot | None) -> None:
        if snapshot and self._maintenance.save(snapshot, self._clock.now()):
            self._metrics.add(m.SNAPSHOTS, 1)
        self._maintenance.save_bookmark(self._topic_ids)

    def _attempt(self, tasks: list[tuple[str, Callable[[], object]]]) -> None:
        for topic, task in tasks:
            try:
                task()
            except KafkaError as error:
                self._metrics.add(m.WRITE_FAILURES, 1, topic)
                self._log.warning(f"Could not update {topic}, and will try again. {error}")
