"""How far every input partition has been served, as its owner says in the group's commits."""

import logging
from collections.abc import Collection, Hashable, Mapping

from driftline.clock import Clock
from driftline.events.records import Partition
from driftline.kafka.client import Admin, Commit, GroupConsumer, Unavailable
from driftline.monitoring.throttle import ThrottledLog
from driftline.replication.commit_note import CommitNote, Pace
from driftline.worker.partition_queue import Lead

log = logging.getLogger(__name__)

DEFAULT_PATIENCE_SECONDS = 30.0


class GroupProgress:
    """Says whether the other partitions have caught up. One that stands still is given up on."""

    def __init__(
        self,
        consumer: GroupConsumer,
        admin: Admin,
        topics: Collection[str],
        clock: Clock,
        patience: float = DEFAULT_PATIENCE_SECONDS,
    ) -> None:
        self.ends: Mapping[Partition, int] = {}
        self.paces: dict[Partition, Pace] = {}
        self._consumer = consumer
        self._admin = admin
        self._topics = topics
        self._clock = clock
        self._patience = patience
        self._commits: dict[Partition, Commit] = {}
        self._silent: set[Partition] = set()
        """Partitions whose commit has no pace."""
        self._unpaced: set[Partition] = set()
        """Those of them whose owner is at work, and so is of a release that keeps no step."""
        self._waits: dict[Hashable, tuple[object, float]] = {}
        self._failures = 0
        self._log = ThrottledLog(log, clock)

    def forget_partitions(self) -> None:
        self.ends = {}

    def look(self, own: Mapping[Partition, Pace], *, find_ends: bool) -> bool:
        """Ask the cluster, and return whether it answered."""
        try:
            ends = self.ends
            if find_ends or not ends:
                ends = self._admin.end_offsets(list(ends) or self._partitions())
            others = [partition for partition in ends if partition not in own]
            commits = self._consumer.committed(others) if others else {}
        except Unavailable:
            self._failures += 1
            return False
        self.ends, self._failures = ends, 0
        self._waits.pop("cluster", None)
        self.paces = {at: self._pace(at, commits.get(at)) for at in others} | dict(own)
        self._silent -= own.keys()
        self._unpaced &= self._silent
        self._commits = commits
        return True

    @property
    def is_out_of_reach(self) -> bool:
        """Whether looks have failed for so long that the input should go on without them."""
        return self._failures > 0 and not self._is_worth_waiting("cluster", None, "the cluster")

    def lag(self, partition: Partition) -> int:
        return max(0, self.ends.get(partition, 0) - self.paces.get(partition, Pace()).offset)

    def label_partitions(self) -> int:
        """Count the partitions that carry late labels, or have a backlog that nobody has seen."""
        return sum(
            pace.horizon is not None or (not pace.time and self.lag(partition) > 0)
            for partition, pace in self.paces.items()
        )

    def horizon(self, asker: Partition, labels: int) -> int | None:
        """Return the time past which a label could be pushed out by earlier ones, still unread."""
        horizons = (
            horizon
            for partition, pace in self.paces.items()
            if partition != asker
            and (horizon := pace.horizon if pace.time else 0) is not None
            and self.lag(partition) > labels
            and self._is_moving(partition)
        )
        return min(horizons, default=None)

    def has_passed(self, asker: Partition, lead: Lead, rank: tuple[int, bool]) -> bool:
        """Tell whether all others have reached a lead's time, and have joined its labels.

        A rank is a time and whether the partition carries labels: in a tie, events go first.
        """
        if lead.ends is None or (lead.has_labels and lead.logged_by is None):
            return False
        waits = []
        for partition, pace in self.paces.items():
            is_unread = partition != asker and pace.offset < lead.ends.get(partition, 0)
            if is_unread and (pace.time, pace.horizon is not None) < rank:
                waits.append(self._is_moving(partition))
            elif lead.has_labels and pace.joined < (lead.logged_by or 0):
                waits.append(self._is_joining(partition))
        return not any(waits)

    def _is_moving(self, partition: Partition) -> bool:
        pace, name = self.paces[partition], f"{partition.topic}:{partition.number}"
        state = pace.offset, pace.rereading
        return partition not in self._unpaced and self._is_worth_waiting(partition, state, name)

    def _is_joining(self, partition: Partition) -> bool:
        pace, name = self.paces[partition], f"the owner of {partition.topic}:{partition.number}"
        state = pace.joined, pace.rereading
        return partition not in self._silent and self._is_worth_waiting(name, state, name)

    def _is_worth_waiting(self, key: Hashable, state: object, name: str) -> bool:
        now = self._clock.monotonic()
        if key not in self._waits or self._waits[key][0] != state:
            self._waits[key] = state, now
        if now - self._waits[key][1] < self._patience:
            return True
        self._log.warning(
            f"Reading on without {name}, which has not moved for {self._patience:.0f} s. "
            "Late labels may miss their events until it does."
        )
        return False

    def _pace(self, partition: Partition, commit: Commit | None) -> Pace:
        if commit and (pace := CommitNote.of(commit).pace):
            self._silent.discard(partition)
            return pace
        if partition in self._silent and commit != self._commits.get(partition):
            self._unpaced.add(partition)
        self._silent.add(partition)
        return Pace(commit.offset if commit else 0)

    def _partitions(self) -> list[Partition]:
        topics = {name: self._admin.topic(name) for name in self._topics}
        return [
            Partition(name, number)
            for name, topic in topics.items()
            for number in range(topic.partitions if topic else 0)
        ]
