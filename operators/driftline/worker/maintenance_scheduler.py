"""Decides when maintenance is due, and runs it on a thread of its own while scoring goes on."""

import logging
from collections.abc import Callable, Iterator, Mapping
from functools import partial

from driftline.clock import Clock, Timer
from driftline.errors import DriftlineError, SettingsError
from driftline.fold.staging import ABANDONED_MS
from driftline.fold.state import DriftEvent, Snapshot
from driftline.kafka.client import Admin, KafkaError
from driftline.monitoring import metric_definitions as m
from driftline.monitoring.metrics import Metrics, Reading
from driftline.monitoring.throttle import ThrottledLog
from driftline.replication.maintenance import Maintenance
from driftline.replication.replica import Replica
from driftline.replication.snapshot_store import Unrestorable
from driftline.worker.background import Background
from driftline.worker.rescue_file import RescueFile

log = logging.getLogger(__name__)

_REFRESH_SECONDS = 3.0
_URGENT_SECONDS = 10.0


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
        self._refresh_timer = Timer(clock, _REFRESH_SECONDS)
        self._urgent_timer = Timer(clock, _URGENT_SECONDS)
        self._staged: tuple[str, int] | None = None
        self._staged_timer = Timer(clock, ABANDONED_MS / 1000)
        self._rescue_file = RescueFile(replica.names, topic_ids)
        self._rescue_log = ThrottledLog(log, clock)

    def run_due(self) -> None:
        """Start whichever tasks are due. Only the copy of the model is made on this thread."""
        if self._background.wait(0):
            is_urgent = self._maintenance.is_snapshot_missing and self._urgent_timer.fires()
            save = self._snapshot_timer.fires() or is_urgent
            self._start(save=save, announce=self._drift_timer.fires())

    def finish(self, timeout: float, admin: Admin, *, is_maintainer: bool) -> None:
        """Do the last tasks before the worker stops. Any worker replaces lost snapshots."""
        deadline, names = self._clock.monotonic() + timeout, self._replica.names

        def is_idle() -> bool:
            return self._background.wait(deadline - self._clock.monotonic())

        if is_idle():
            check = self._maintenance.refresh if is_maintainer else self._maintenance.check_topic
            self._background.start(partial(self._attempt, [(names.snapshots, check)]))
        if is_idle() and (is_maintainer or self._maintenance.is_snapshot_missing):
            self._start(save=True, announce=is_maintainer)
        if is_idle():
            return
        # A task may hang on the very topic that was deleted, so ask without it.
        self._attempt([(names.snapshots, partial(self._maintenance.check_topic, admin))])
        if is_maintainer and not self._maintenance.is_snapshot_missing:
            log.warning("Stopping without a last snapshot. The log still holds everything.")

    def require_stored_model(self) -> None:
        """Raise `DriftlineError`, having saved the model to a file, if Kafka may not hold it."""
        if self._maintenance.is_snapshot_missing:
            raise DriftlineError(self._rescue(self._replica.fold.snapshot("")))

    def readings(self) -> Iterator[Reading]:
        newest = self._maintenance.newest
        written_at, covered = (newest.written_at, newest.model_version) if newest else (None, 0)
        yield Reading(m.SNAPSHOT_AGE, max(0, self._clock.now() - (written_at or self._started_at)))
        yield Reading(m.SNAPSHOT_SIZE, newest.size if newest else 0)
        yield Reading(m.SNAPSHOT_LAG, max(0, self._replica.fold.version - covered))
        yield Reading(m.SNAPSHOT_MISSING, self._maintenance.is_snapshot_missing)
        if start := self._maintenance.history_start:
            yield Reading(m.HISTORY_SPAN, max(0, self._clock.now() - start.time))

    def _start(self, *, save: bool, announce: bool) -> None:
        """Tasks that are due together all run, so that one which keeps failing starves none."""
        names, events = self._replica.names, self._replica.fold.drift_events
        due: list[tuple[str, Callable[[], object]]] = []
        if save:
            snapshot = self._snapshot_if_moved()
            due.append((names.snapshots, partial(self._save, snapshot)))
            if self._is_deployment_abandoned(snapshot):
                due.append((names.updates, self._maintenance.drop_staged))
        elif self._refresh_timer.fires():
            due.append((names.snapshots, self._maintenance.refresh))
        if announce and events and events[-1].sequence > self._announced:
            due.append((names.drift, partial(self._announce, list(events))))
        if due:
            self._background.start(partial(self._attempt, due))

    def _snapshot_if_moved(self) -> Snapshot | None:
        fold, newest = self._replica.fold, self._maintenance.newest
        if newest and newest.model_version >= fold.version:
            return None
        return fold.snapshot(self._replica.log_id)

    def _is_deployment_abandoned(self, snapshot: Snapshot | None) -> bool:
        """The fold sees that only by the time of later labels, which an idle pipeline lacks."""
        if snapshot and (progress := snapshot.progress):
            staged = (progress.deployment, len(progress.staged)) if any(progress.staged) else None
            if staged != self._staged:
                self._staged = staged
                self._staged_timer.restart()
        return self._staged is not None and self._staged_timer.fires()

    def _announce(self, events: list[DriftEvent]) -> None:
        self._maintenance.announce(events)
        self._announced = events[-1].sequence

    def _save(self, snapshot: Snapshot | None) -> None:
        try:
            if snapshot and self._maintenance.save(snapshot, self._clock.now()):
                self._metrics.add(m.SNAPSHOTS, 1)
        finally:
            if snapshot and self._maintenance.is_snapshot_missing:
                self._rescue_log.warning(self._rescue(snapshot))
        self._maintenance.save_bookmark(self._topic_ids)

    def _rescue(self, snapshot: Snapshot) -> str:
        return self._rescue_file.save(snapshot, self._maintenance.held_lists(), self._clock.now())

    def _attempt(self, tasks: list[tuple[str, Callable[[], object]]]) -> None:
        for topic, task in tasks:
            try:
                task()
            except (KafkaError, SettingsError, Unrestorable) as error:
                self._metrics.add(m.WRITE_FAILURES, 1, topic)
                self._log.warning(f"Could not update {topic}, and will try again. {error}")
