"""The worker loop: poll, score, publish, log, commit, and wait for the replica."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import repeat

import numpy as np

from driftline.clock import Clock, Steps, Timer
from driftline.events.batch import BatchReader
from driftline.events.fields import EventFormat
from driftline.events.predictions import as_records, predictions_for
from driftline.events.records import Partition
from driftline.events.verdicts import Verdicts
from driftline.fold.fold import Fold, Outcome
from driftline.fold.updates import BatchSplitter, SubBatch
from driftline.kafka.client import Admin, Cluster, GroupConsumer, Producer, Unavailable
from driftline.monitoring import metric_definitions as m
from driftline.monitoring.counters import Counters
from driftline.monitoring.fold_logger import FoldLogger
from driftline.monitoring.metrics import Metrics
from driftline.replication.commit_note import CommitNote
from driftline.replication.replica import Replica
from driftline.worker.event_buffer import EventBuffer
from driftline.worker.input_check import InputCheck
from driftline.worker.intake import Intake
from driftline.worker.joiner import DEFAULT_BUFFER_BYTES, Joiner
from driftline.worker.outbox import Outbox

_WAIT_SECONDS = 0.1
_IDLE_SECONDS = 0.25
_COMMIT_SECONDS = 0.1
_POLLS_OF_THE_LOG = 8


@dataclass(frozen=True)
class Clients:
    """The connections of the loop's thread."""

    cluster: Cluster
    admin: Admin
    producer: Producer
    consumer: GroupConsumer


@dataclass(frozen=True)
class Input:
    """What a worker reads: topic ids by name, and how to understand the records."""

    topic_ids: Mapping[str, str]
    event_format: EventFormat
    buffer_bytes: int = DEFAULT_BUFFER_BYTES


class Worker:
    """Does a bounded piece of work at each `step`. It may be killed between any two, or in one."""

    def __init__(
        self, clients: Clients, replica: Replica, source: Input, metrics: Metrics, clock: Clock
    ) -> None:
        self.replica = replica
        self.intake = Intake(clients.consumer, clients.admin, source.topic_ids, metrics, clock)
        self.is_between_batches = True
        self._metrics = metrics
        self._clock = clock
        self._commit_timer = Timer(clock, _COMMIT_SECONDS)
        self._keep = source.event_format.keep
        self._reader = BatchReader(source.event_format, replica.fold.settings.features)
        self._outbox = Outbox(clients.producer, replica.names, metrics, clock)
        self._tally = Counters(metrics)
        self._screening = InputCheck(clock)
        self._commentary = FoldLogger(metrics, clock)
        self.buffer = EventBuffer(
            Joiner(clock, source.buffer_bytes),
            lambda at: clients.cluster.reader(
                at.topic, at.number, headers=source.event_format.needs_headers
            ),
            clients.admin,
            self._reader,
            source.topic_ids,
        )
        self._work = self._serve()
        self._tally.start_series(self._fold.model.classes)
        replica.on_outcome, replica.on_restore = self._on_outcome, self._on_restore

    def step(self) -> None:
        """Raises `Unavailable` in an outage, after which the next step carries on."""
        for _ in range(_POLLS_OF_THE_LOG):
            if not self.replica.follow(0):
                break
        self.intake.stay_in_group()
        for adoption in self.intake.adopt(self._first_offset):
            self.buffer.adopt(adoption)
            if adoption.note and adoption.note.usable:
                self._screening.usable_topics.add(adoption.partition.topic)
        try:
            next(self._work)
        except Unavailable:
            self.intake.must_rewind = self.is_between_batches = True
            self._work = self._serve()
            raise

    def commit(self) -> None:
        self._commit_timer.restart()
        self.intake.commit(self._commit_note)

    @property
    def _fold(self) -> Fold:
        return self.replica.fold

    def _serve(self) -> Steps[None]:
        while True:
            backlog = self._poll()
            yield
            while backlog and not self.intake.must_rewind:
                yield from self._deliver(backlog)
                yield from self._supply_late_labels()
            yield from self._supply_late_labels()

    def _poll(self) -> BatchSplitter | None:
        records = self.intake.poll(0 if self.buffer.is_rebuilding else _IDLE_SECONDS)
        if not records:
            self.commit()
            return None
        batch = self._reader.read(records, late_labels=self._fold.settings.label_window > 0)
        backlog = BatchSplitter(batch, self.intake.topic_ids)
        self.intake.check_continuity(backlog.first_offsets())
        self._screening.check(batch, self._fold)
        self._tally.count_read(batch)
        return backlog

    def _deliver(self, backlog: BatchSplitter) -> Steps[None]:
        """Each numbered step is acknowledged before the next begins."""
        started, fold = self._clock.monotonic(), self._fold
        portion = backlog.take(fold.labels_per_batch, fold.version, fold.digest)
        self.is_between_batches = False

        # 1. Predictions and dead letters. A crash from here on repeats them.
        verdicts = yield from self._publish(portion)
        if portion.rejections:
            yield from self._outbox.reject(backlog.batch.records, portion.rejections)
            self._tally.count_dead_letters(portion.rejections)

        # 2. The labels. A crash from here on repeats them too, and the watermark ignores that.
        logged_at = -1
        if update := portion.update:
            offset = yield from self._outbox.append(update)
            logged_at = offset if update.entries else -1
            self._tally.count_late_labels([label.feedback for label in update.late_labels])
        if self._fold.settings.label_window:
            served = verdicts.predictions()
            self.buffer.hold(portion.events, served, portion.reached, self._fold.late_labels)

        # 3. The offsets. A young model cuts a poll into many portions, which share a commit.
        self.intake.advance(portion.reached)
        if not backlog or self._commit_timer.fires():
            self.commit()
        self.is_between_batches = True
        self._metrics.observe(m.BATCH_SECONDS, np.array([self._clock.monotonic() - started]))

        # 4. The next batch is to be scored by a model that has learned this one.
        yield
        while self.replica.position <= logged_at:
            self.replica.follow(_WAIT_SECONDS)
            yield

    def _publish(self, portion: SubBatch) -> Steps[Verdicts]:
        events, fold = portion.events, self._fold
        verdicts = fold.model.score(events.rows)
        if events:
            self._tally.count_features(events, fold.model)
            predictions = predictions_for(events, verdicts, repeat(fold.version))
            yield from self._outbox.publish(*as_records(predictions, events, self._keep))
            self._tally.count_predictions(events, verdicts, self._clock.now())
        return verdicts

    def _supply_late_labels(self) -> Steps[None]:
        if self.buffer.is_rebuilding:
            self.buffer.rebuild_some(self._fold.late_labels)
        while join := self.buffer.joiner.next_join(self._fold.late_labels):
            yield from self._outbox.append(join)

    def _first_offset(self, partition: Partition) -> int | None:
        """Return where to begin in a partition that has no commit; None for its earliest."""
        origin, start = self.intake.origin(partition), self._fold.starts.get(partition.topic)
        known = [self._fold.watermarks.get(origin), self.replica.store.bookmark.get(origin)]
        if start and start.topic_id == origin.topic_id:
            known.append(start.offsets.get(partition.number))
        return max((offset for offset in known if offset is not None), default=None)

    def _commit_note(self, partition: Partition) -> CommitNote:
        return CommitNote(
            self.intake.topic_ids[partition.topic],
            self.buffer.oldest_offset(partition) if self._fold.settings.label_window else None,
            partition.topic in self._screening.usable_topics,
        )

    def _on_outcome(self, outcome: Outcome) -> None:
        self._commentary.follow(self._fold, outcome)
        self._tally.start_series(self._fold.model.classes)
        self.buffer.joiner.want(outcome.newly_waiting)
        if outcome.matches:
            # Every replica sees each match, so only the event's owner counts it.
            owned = set(map(self.intake.origin, self.intake.owned))
            for event, label, _ in filter(lambda match: match.judges_a_prediction, outcome.matches):
                if event.origin in owned and event.served:
                    self._tally.count_judged(label.label, event.served)

    def _on_restore(self) -> None:
        self._metrics.add(m.RESTORES, 1)
        self.buffer.joiner.want(self._fold.late_labels.waiting_ids())
