"""`driftline worker` as a process: its connections, threads, probes and clean stop."""

import gc
import logging
import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass

from driftline.clock import Clock, Timer
from driftline.events.fields import EventFormat
from driftline.events.records import Partition
from driftline.fold.settings import Overrides
from driftline.kafka.client import Cluster, Unavailable
from driftline.kafka.topics import Names, find_inputs, set_up
from driftline.monitoring import metric_definitions as m
from driftline.monitoring.counters import read_fold
from driftline.monitoring.metrics import Metrics, Reading
from driftline.monitoring.probes import serve_endpoints
from driftline.replication.maintenance import Maintenance
from driftline.replication.replica import Replica
from driftline.worker.background import Background
from driftline.worker.loop import Clients, Input, Worker
from driftline.worker.maintenance_scheduler import MaintenanceScheduler
from driftline.worker.offset_watcher import OffsetWatcher
from driftline.worker.startup import compile_kernels, join_pipeline, record_starts

log = logging.getLogger(__name__)

_STUCK_SECONDS = 120
_LAST_BATCH_SECONDS = 5
_LAST_SNAPSHOT_SECONDS = 10


@dataclass(frozen=True)
class WorkerOptions:
    names: Names
    inputs: tuple[str, ...]
    event_format: EventFormat
    overrides: Overrides
    start_at_latest: bool
    session_timeout: float
    snapshot_interval: float
    buffer_bytes: int
    metrics_host: str
    metrics_port: int


class Service:
    """A worker that has joined its group, with the threads that serve it."""

    def __init__(
        self, cluster: Cluster, options: WorkerOptions, metrics: Metrics, stack: ExitStack
    ) -> None:
        names, self._clock = options.names, Clock()
        admin = stack.enter_context(closing(cluster.admin()))
        inputs = find_inputs(admin, names, options.inputs)
        topic_ids = {name: topic.id for name, topic in inputs.items()}
        set_up(admin, names, names.specs(), max(topic.partitions for topic in inputs.values()))
        producer = stack.enter_context(closing(cluster.producer()))
        replica = stack.enter_context(closing(Replica(cluster, admin, names)))
        join_pipeline(replica, producer, options.overrides)
        record_starts(replica, admin, producer, inputs, options.start_at_latest)
        compile_kernels(replica.fold.settings)
        replica.catch_up()

        self._watching = stack.enter_context(closing(Background()))
        watcher_admin = self._watching.clients.enter_context(closing(cluster.admin()))
        watched = topic_ids | {names.updates: replica.log_id}
        self._offsets = OffsetWatcher(watcher_admin, watched, self._clock)
        done = threading.Event()
        stack.callback(done.set)
        self._watching.start(lambda: self._offsets.run(done))

        maintaining = stack.enter_context(closing(Background()))
        maintenance_admin = maintaining.clients.enter_context(closing(cluster.admin()))
        maintenance_producer = maintaining.clients.enter_context(closing(cluster.producer()))
        maintenance = Maintenance(
            cluster, maintenance_admin, maintenance_producer, names, replica.log_id
        )
        self._scheduler = MaintenanceScheduler(
            maintenance,
            maintaining,
            replica,
            topic_ids,
            options.snapshot_interval,
            metrics,
            self._clock,
        )

        consumer = cluster.consumer(
            names.group,
            options.inputs,
            session_timeout=options.session_timeout,
            headers=options.event_format.needs_headers,
        )
        self._membership = stack.enter_context(ExitStack())
        self._membership.callback(consumer.close)
        source = Input(topic_ids, options.event_format, options.buffer_bytes)
        clients = Clients(cluster, admin, producer, consumer)
        self._worker = Worker(clients, replica, source, metrics, self._clock)
        stack.callback(self._worker.buffer.close)
        # By name, so that workers agree on it in whichever order they list their inputs.
        self._maintainers_partition = Partition(min(options.inputs), 0)
        self._was_maintainer = False
        self._stepped_at = self._clock.monotonic()
        self._complaint = Timer(self._clock, 30)

    def run(self, stop: threading.Event) -> None:
        while not stop.is_set():
            self._step()
            if self._worker.intake.owned:
                self._was_maintainer = self._is_maintenance
            if self._is_maintainer:
                self._scheduler.run_due()
        log.info("Stopping.")
        patience = Timer(self._clock, _LAST_BATCH_SECONDS, due=False)
        while not (self._worker.is_between_batches or patience.fires()):
            self._step()
        if self._offsets.problem():
            return
        self._worker.commit()
        self._membership.close()
        # Workers that stop together may be amid a rebalance, with nobody owning the partition.
        if self._was_maintainer:
            with suppress(Unavailable):
                self._worker.replica.catch_up()
                self._scheduler.finish(_LAST_SNAPSHOT_SECONDS)

    def health_problem(self) -> str | None:
        idle = self._clock.monotonic() - self._stepped_at
        return f"the loop has been stuck for {idle:.0f} s" if idle > _STUCK_SECONDS else None

    def readiness_problem(self) -> str | None:
        replica = self._worker.replica
        # A busy log always ends beyond the replica, so hold it to where the log was a moment ago.
        if replica.position < self._offsets.ranges.earlier_ends.get(replica.names.log, 0):
            return "the replica is catching up"
        return self._offsets.problem()

    def readings(self) -> Iterator[Reading]:
        ranges, intake, replica = self._offsets.ranges, self._worker.intake, self._worker.replica
        yield from read_fold(replica.fold)
        yield Reading(m.REPLICA_LAG, max(0, ranges.ends[replica.names.log] - replica.position))
        for partition in intake.owned:
            position = max(intake.delivered[partition], ranges.starts.get(partition, 0))
            lag = max(0, ranges.ends.get(partition, 0) - position)
            yield Reading(m.INPUT_LAG, lag, (partition.topic, str(partition.number)))
        if replica.fold.settings.label_window:
            yield Reading(m.BUFFER_WINDOW, self._worker.buffer.joiner.covered_seconds)
        yield Reading(m.BUFFER_EVICTIONS, self._worker.buffer.joiner.evicted)
        if self._is_maintainer:
            yield from self._scheduler.readings()

    @property
    def _is_maintainer(self) -> bool:
        return self._maintainers_partition in self._worker.intake.owned

    def _step(self) -> None:
        self._watching.wait(0)
        self._stepped_at = self._clock.monotonic()
        try:
            self._worker.step()
            trouble = self._offsets.problem()
        except Unavailable as error:
            trouble = str(error)
            self._clock.sleep(0.2)
        if trouble and self._complaint.fires():
            log.warning("Not ready, and waiting: %s", trouble)


def run_worker(
    cluster: Cluster, options: WorkerOptions, stop: threading.Event, started: threading.Event
) -> None:
    """Serve until `stop` is set. Before `started` is set, nothing is lost by just exiting."""
    metrics = Metrics(options.names.pipeline)
    service: Service | None = None

    def readiness_problem() -> str | None:
        return service.readiness_problem() if service else "the worker is starting"

    def health_problem() -> str | None:
        return service.health_problem() if service else None

    checks = {"/healthz": health_problem, "/readyz": readiness_problem}
    metrics.watch(lambda: [Reading(m.READY, readiness_problem() is None)])
    with ExitStack() as stack:
        host = options.metrics_host
        port = stack.enter_context(serve_endpoints(host, options.metrics_port, metrics, checks))
        starting = Service(cluster, options, metrics, stack)
        metrics.watch(starting.readings)
        service = starting
        started.set()
        # The modules and compiled code will never be garbage, so spare the collector the visits.
        gc.freeze()
        log.info("Ready. Metrics are at http://%s:%d/metrics", host, port)
        service.run(stop)
