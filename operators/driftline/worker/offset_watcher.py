"""A background look at the cluster, which keeps lag and readiness true while the loop waits."""

import logging
import threading
from collections.abc import Mapping
from dataclasses import dataclass, field

from driftline.clock import Clock
from driftline.events.records import Partition
from driftline.kafka.client import Admin, KafkaError
from driftline.monitoring.throttle import ThrottledLog
from driftline.worker.intake import check_identity

log = logging.getLogger(__name__)

_INTERVAL_SECONDS = 2.0
_STALE_SECONDS = 8.0
_LONG_TRANSACTION_SECONDS = 5.0


@dataclass(frozen=True)
class OffsetRanges:
    """Where each partition started and ended when it was last looked up."""

    taken_at: float
    starts: Mapping[Partition, int] = field(default_factory=dict)
    ends: Mapping[Partition, int] = field(default_factory=dict)
    earlier_ends: Mapping[Partition, int] = field(default_factory=dict)
    high_watermarks: Mapping[Partition, int] = field(default_factory=dict)
    """Beyond the ends where a transaction is open."""


class OffsetWatcher:
    """Watches the input topics and the log, by name and id."""

    def __init__(self, admin: Admin, topic_ids: Mapping[str, str], clock: Clock) -> None:
        self._admin = admin
        self._topic_ids = dict(topic_ids)
        self._clock = clock
        self._trouble = "no broker answers"
        self._answered_at = 0.0
        self._blocked_since: dict[tuple[Partition, int], float] = {}
        self._log = ThrottledLog(log, clock)
        self.ranges = OffsetRanges(0.0)
        self.look()

    def problem(self) -> str | None:
        """Say why the last look is stale, if it is."""
        is_stale = self._clock.monotonic() - self.ranges.taken_at > _STALE_SECONDS
        return self._trouble if is_stale else None

    def is_cluster_reachable(self) -> bool:
        return self._clock.monotonic() - self._answered_at <= _STALE_SECONDS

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
            self._answered_at = self._clock.monotonic()
            if topic is None:
                raise KafkaError(f"The topic {name!r} does not exist any more.")
            check_identity(name, self._topic_ids, topic)
            self._topic_ids[name] = topic.id or self._topic_ids[name]
            partitions += [Partition(name, number) for number in range(topic.partitions)]
        # In this order, only an open transaction leaves an end below its high watermark.
        highs = self._admin.high_watermarks(partitions)
        starts, ends = self._admin.start_offsets(partitions), self._admin.end_offsets(partitions)
        highs = {partition: max(end, highs[partition]) for partition, end in ends.items()}
        self.ranges = OffsetRanges(self._clock.monotonic(), starts, ends, self.ranges.ends, highs)
        self._trouble = "no broker answers"
        self._name_open_transactions(self.ranges)

    def _name_open_transactions(self, ranges: OffsetRanges) -> None:
        self._blocked_since = {
            (partition, end): self._blocked_since.get((partition, end), ranges.taken_at)
            for partition, end in ranges.ends.items()
            if end < ranges.high_watermarks[partition]
        }
        blocked = [
            f"{ranges.high_watermarks[at] - end:,} in {at.topic}:{at.number} from offset {end}"
            for (at, end), since in self._blocked_since.items()
            if ranges.taken_at - since >= _LONG_TRANSACTION_SECONDS
        ]
        if blocked:
            self._log.warning(
                f"Records wait behind a producer's open transaction: {'; '.join(blocked)}. They "
                "are read once it ends. `kafka-transactions describe-producers` names its owner."
            )
