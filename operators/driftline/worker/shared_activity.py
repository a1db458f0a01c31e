"""A worker's part in counting activity: it counts its own events, and hears of all others."""

import logging
import sys
from collections.abc import Iterator, Mapping
from functools import partial

from driftline.activity.checkpoints import CheckpointWriter
from driftline.activity.follower import Follower
from driftline.activity.ledger import Places
from driftline.clock import Clock, Steps, Timer
from driftline.events.batch import Events
from driftline.events.reader import BatchReader
from driftline.events.records import Partition
from driftline.kafka.client import Admin, Cluster, KafkaError
from driftline.kafka.reread import reread
from driftline.kafka.topics import Names, set_up
from driftline.labels.records import Origin
from driftline.monitoring import metric_definitions as m
from driftline.monitoring.metrics import Reading
from driftline.scoring.times import live_times
from driftline.worker.background import Background
from driftline.worker.batching import number_partitions
from driftline.worker.intake import Intake
from driftline.worker.outbox import Outbox

log = logging.getLogger(__name__)

_PUBLISH_SECONDS = 0.5
_FOLLOW_SECONDS = 0.1
_POLLS_AT_ONCE = 8
# A dead worker leaves a second's events unpublished. More than this, and offsets were skipped.
_MOST_RECOUNTED = 500_000
# A checkpoint is due after a day, or once the briefs since the last one are several times its size.
_CHECKPOINT_SECONDS, _CHECKPOINT_BYTES, _CHECKPOINT_FACTOR = 86_400, 64 << 20, 4
_CHECKPOINT_RETRY_SECONDS = 30


class SharedActivity:
    """Does nothing, and needs no topic, until the pipeline has entities."""

    def __init__(
        self, cluster: Cluster, admin: Admin, names: Names, intake: Intake, clock: Clock
    ) -> None:
        self._cluster = cluster
        self._admin = admin
        self._names = names
        self._intake = intake
        self._clock = clock
        self._follower: Follower | None = None
        self._follow_timer = Timer(clock, _FOLLOW_SECONDS)
        self._publish_timer = Timer(clock, _PUBLISH_SECONDS)
        self._checkpoint_timer = Timer(clock, _CHECKPOINT_RETRY_SECONDS)
        self._checkpointing = Background()

    def resume(self, entities: tuple[str, ...], reader: BatchReader) -> None:
        """Catch up, and count what the partitions' last owners served and did not publish."""
        if not entities:
            self.close()
            return
        if self._follower is None:
            replicas = topic.replicas if (topic := self._admin.topic(self._names.updates)) else 1
            set_up(self._admin, self._names, self._names.activity_specs(), replicas=replicas)
            self._follower = Follower(self._cluster, self._admin, self._names.activity, entities)
        self._follower.ledger.use_entities(entities)
        self._follower.catch_up()
        ledger = self._follower.ledger
        for partition in sorted(self._intake.owned):
            origin, position = self._intake.origin(partition), self._intake.delivered[partition]
            counted = max(ledger.watermarks.get(origin, position), position - _MOST_RECOUNTED)
            if offsets := range(counted, position):
                for records in reread(self._cluster, self._admin, partition, offsets):
                    self.count(reader.read(records, late_labels=True).events, {}, {})
            ledger.advance({origin: position})
        # Published before anything is served, so that a successor knows where to count from.
        ledger.seal()

    def count(
        self, events: Events, reached: Mapping[Partition, int], logged: Mapping[Origin, int]
    ) -> None:
        """Fill in the events' activity. `logged` are the log's watermarks."""
        if not (follower := self._follower):
            return
        if mentions := events.rows.mentions:
            partitions, indices = number_partitions(events.records)
            origins = list(map(self._intake.origin, partitions))
            places = Places.of(origins, indices, events.records.offsets)
            # An event that comes again with its label, as for an appeal, is long past its signals.
            appeals = [
                self._intake.origin(at) for at in partitions if at.topic == self._names.labels
            ]
            logged = {**logged, **dict.fromkeys(appeals, sys.maxsize)} if appeals else logged
            follower.ledger.count(mentions, live_times(events, self._clock.now()), places, logged)
        follower.ledger.advance({self._intake.origin(at): n for at, n in reached.items()})

    def exchange(self, outbox: Outbox) -> Steps[None]:
        """Publish what is due, and count what others have published."""
        if not (follower := self._follower):
            return
        if is_sealed := self._publish_timer.fires():
            follower.ledger.seal()
        while outgoing := follower.ledger.outgoing:
            yield from outbox.append_to(self._names.activity, outgoing[0])
            outgoing.popleft()
        if is_sealed and self._is_checkpoint_due(follower):
            writer, last = CheckpointWriter(follower.ledger, follower.position), follower.checkpoint
            self._checkpointing.start(partial(self._write, writer, last.position if last else 0))
        if self._follow_timer.fires():
            for _ in range(_POLLS_AT_ONCE):
                if not follower.follow(0):
                    break

    def readings(self) -> Iterator[Reading]:
        if follower := self._follower:
            yield Reading(m.ACTIVITY_VALUES, follower.ledger.activity.size)
            yield Reading(m.ACTIVITY_HEARD, follower.heard)
            yield Reading(m.ACTIVITY_DELAY, follower.delay(self._clock.now()))

    def wait_for_checkpoint(self, timeout: float) -> bool:
        """Tell whether no checkpoint is being written, after waiting so long."""
        return self._checkpointing.wait(timeout)

    def close(self) -> None:
        if self._follower:
            self._follower.close()
        self._follower = None

    def _is_checkpoint_due(self, follower: Follower) -> bool:
        if Partition(min(self._intake.topic_ids), 0) not in self._intake.owned:
            return False
        size = follower.checkpoint.size if follower.checkpoint else 0
        is_long = follower.bytes_since_checkpoint > max(
            _CHECKPOINT_BYTES, _CHECKPOINT_FACTOR * size
        )
        now = self._clock.now()
        is_old = now - (follower.oldest_uncovered or now) > _CHECKPOINT_SECONDS
        is_due = is_long or is_old
        return is_due and self.wait_for_checkpoint(0) and self._checkpoint_timer.fires()

    def _write(self, writer: CheckpointWriter, trim_before: int) -> None:
        try:
            writer.write(self._cluster, Partition(self._names.activity, 0), trim_before)
        except KafkaError as error:
            log.warning("Could not update %s, and will try again. %s", self._names.activity, error)
