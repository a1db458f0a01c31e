"""A background look at the cluster, which keeps lag and readiness true while the loop waits."""

import threading
from collections.abc import Mapping
from dataclasses import dataclass, field

from driftline.clock import Clock
from driftline.events.records import Partition
from driftline.kafka.client import Admin, KafkaError
from driftline.worker.intake import check_identity

_INTERVAL_SECONDS = 2.0
_STALE_SECONDS = 8.0


@dataclass(frozen=True)
class OffsetRanges:
    """Where each partition started and ended when it was last looked up."""

    taken_at: float
    starts: Mapping[Partition, int] = field(default_factory=dict)
    ends: Mapping[Partition, int] = field(default_factory=dict)
    earlier_ends: Mapping[Partition, int] = field(default_factory=dict)


class OffsetWatcher:
    """Watches the input topics and the log, by name and id."""

    def __init__(self, admin: Admin, topic_ids: Mapping[str, str], clock: Clock) -> None:
        self._admin = admin
        self._topic_ids = topic_ids
        self._clock = clock
        self._trouble = "no broker answers"
        self.ranges = OffsetRanges(0.0)
        self.look()

    def problem(self) -> str | None:
        """Say why the last look is stale, if it is."""
        is_stale = self._clock.monotonic() - self.ranges.taken_at > _STALE_SECONDS
        return self._trouble if is_stale else None

    def run(self, stop: threading.Event) -> None:
        """Look until stopped. Raises `DriftlineError` if a topic was replaced."""
        while not stop.wait(_INTERVAL_SECONDS):
            try:
                self.look()
            except KafkaError as error:
                self._trouble = str(error)

    def look(self) -> None:
        partitions = []
        for name in self._topic_ids:
            topic = self._admin.topic(name)
            if topic is None:
                raise KafkaError(f"The topic {name!r} does not exist any more.")
            check_identity(name, self._topic_ids, topic)
            partitions += [Partition(name, number) for number in range(topic.partitions)]
        starts, ends = self._admin.start_offsets(partitions), self._admin.end_offsets(partitions)
        self.ranges = OffsetRanges(self._clock.monotonic(), starts, ends, self.ranges.ends)
        self._trouble = "no broker answers"
