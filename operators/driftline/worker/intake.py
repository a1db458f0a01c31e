"""The input side of a worker: which partitions it owns, where it is in each, and its commits."""

import logging
from collections.abc import Callable, Collection, Mapping
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from driftline.clock import Clock, Timer
from driftline.errors import DriftlineError
from driftline.events.records import Partition, Records
from driftline.kafka.client import Admin, Commit, GroupConsumer, Topic
from driftline.labels.records import Origin
from driftline.monitoring import metric_definitions as m
from driftline.monitoring.metrics import Metrics
from driftline.replication.commit_note import CommitNote, Pace
from driftline.replication.identity import is_stand_in, may_be_same

log = logging.getLogger(__name__)

_POLL_RECORDS = 5000


class Adoption(NamedTuple):
    """A partition that a rebalance left with this worker."""

    partition: Partition
    position: int
    note: CommitNote | None


class Intake:
    """Polls the group. After any rebalance, `adopt` the partitions and then `rewind`."""

    def __init__(
        self,
        consumer: GroupConsumer,
        admin: Admin,
        topic_ids: Mapping[str, str],
        metrics: Metrics,
        clock: Clock,
    ) -> None:
        self.topic_ids = topic_ids
        self.owned: frozenset[Partition] = frozenset()
        self.delivered: dict[Partition, int] = {}
        """Below these offsets, every record is published and its label is in the log."""
        self.member_note = ""
        self.inherited: dict[Partition, Pace] = {}
        """What the last owners of the partitions said of them."""
        self._consumer = consumer
        self._admin = admin
        self._metrics = metrics
        self._epoch = 0
        self._uncommitted: set[Partition] = set()
        self._paces: Mapping[Partition, Pace] | None = None
        self._holes: dict[Partition, range] = {}
        self._neglect = Timer(clock, 1.0)
        self._gap_check = Timer(clock, 1.0)

    @property
    def is_current(self) -> bool:
        """Whether no rebalance has happened since the last `adopt`."""
        return self._consumer.assignment().epoch == self._epoch

    def origin(self, partition: Partition) -> Origin:
        return Origin(self.topic_ids[partition.topic], partition.number)

    def stay_in_group(self) -> None:
        if self._neglect.fires():
            self._consumer.hold()

    def adopt(self, first_offset: Callable[[Partition], int | None]) -> list[Adoption]:
        """Find the position in each partition that is owned now."""
        epoch, owned = self._consumer.assignment()
        self.owned &= owned
        commits = self._consumer.committed(owned) if owned else {}
        starts = self._admin.start_offsets(owned) if owned else {}
        adoptions = []
        for partition in sorted(owned):
            offset, note = self._valid_commit(partition, commits.get(partition))
            known = [at for at in (offset, self.delivered.get(partition)) if at is not None]
            position = max(known) if known else first_offset(partition)
            if position and not known:
                log.info("%s:%d has no commit; going on from offset %d.", *partition, position)
            if position is not None:
                self._count_gap(partition, position, starts[partition])
            self.delivered[partition] = position = max(position or 0, starts[partition])
            if position > (offset or 0) or (note and note.member != self.member_note):
                self._uncommitted.add(partition)
            adoptions.append(Adoption(partition, position, note))
        self._epoch, self.owned = epoch, owned
        self.inherited = {at: note.pace for at, _, note in adoptions if note and note.pace}
        self._paces = None if self._paces is None else {}
        log.info("Owning %s.", ", ".join(f"{t}:{n}" for t, n in sorted(owned)) or "no partitions")
        return adoptions

    def pause(self, partitions: Collection[Partition]) -> None:
        self._consumer.pause(partitions)

    def rewind(self) -> None:
        """Read again from what was last delivered."""
        self._consumer.seek({partition: self.delivered[partition] for partition in self.owned})

    def poll(self, timeout: float, held: Collection[Partition] = ()) -> Records:
        """Fetch records. `held` are the partitions of which earlier ones are yet to be served."""
        self._check_holes()
        records = self._consumer.poll(_POLL_RECORDS, timeout)
        self._neglect.restart()
        if not self.is_current:
            return Records()
        if not records:
            self.pass_holes(held)
        return records

    def pass_holes(self, held: Collection[Partition]) -> None:
        """Transaction markers take offsets too, and lag reaches zero only past them."""
        if self.is_current:
            positions = self._consumer.positions()
            self._skip_to({at: offset for at, offset in positions.items() if at not in held})

    def check_continuity(self, first_offsets: Mapping[Partition, int]) -> None:
        """Notice where the client reset its position without saying so."""
        for partition, first in first_offsets.items():
            expected = self.delivered[partition]
            if first < expected:
                check_identity(partition.topic, self.topic_ids, self._admin.topic(partition.topic))
                log.warning("%s:%d went back from offset %d to %d.", *partition, expected, first)
                self.delivered[partition] = first
        self._skip_to(first_offsets)

    def advance(self, reached: Mapping[Partition, int]) -> None:
        for partition, offset in reached.items():
            if offset > self.delivered[partition]:
                self.delivered[partition] = offset
                self._uncommitted.add(partition)

    def announce(self, paces: Mapping[Partition, Pace] | None) -> None:
        """Let the next commit tell other workers how far these partitions are, or nothing."""
        known = self._paces or {}
        self._uncommitted.update(at for at, pace in (paces or {}).items() if pace != known.get(at))
        self._paces = paces

    def commit(self, note: Callable[[Partition], CommitNote]) -> None:
        """Commit what was delivered. If that fails, a later call tries again."""
        commits = {
            partition: Commit(self.delivered[partition], self._sign(partition, note(partition)))
            for partition in self._uncommitted & self.owned
        }
        if commits and self.is_current and self._consumer.commit(commits):
            self._uncommitted.difference_update(commits)

    def _sign(self, partition: Partition, note: CommitNote) -> str:
        topic_id = self.topic_ids[partition.topic]
        pace = None if self._paces is None else self._paces.get(partition, Pace())
        signed = replace(note, topic_id=topic_id, pace=pace, member=self.member_note)
        return msgspec.json.encode(signed).decode()

    def _valid_commit(
        self, partition: Partition, commit: Commit | None
    ) -> tuple[int | None, CommitNote | None]:
        if commit is None:
            return None, None
        note, topic_id = CommitNote.of(commit), self.topic_ids[partition.topic]
        if note.topic_id in (None, topic_id) or is_stand_in(topic_id):
            return commit.offset, note
        log.warning("Ignoring the offset of %s:%d: it is from an earlier topic.", *partition)
        return None, None

    def _skip_to(self, resumed: Mapping[Partition, int]) -> None:
        """Pass over offsets that hold no record."""
        for partition, offset in resumed.items():
            hole = range(self.delivered[partition], offset)
            if len(hole) > len(self._holes.get(partition, ())):
                self._holes[partition] = hole
        self.advance(resumed)

    def _check_holes(self) -> None:
        """Holes are common, so ask only now and then whether a partition's widest is a loss."""
        if self._holes and self._gap_check.fires():
            holes, self._holes = self._holes, {}
            for partition, start in self._admin.start_offsets(list(holes)).items():
                hole = holes[partition]
                self._count_gap(partition, hole.start, min(start, hole.stop))

    def _count_gap(self, partition: Partition, wanted: int, start: int) -> None:
        if start > wanted:
            self._metrics.add(m.INPUT_GAP, start - wanted)
            log.warning(
                "Retention deleted offsets %d to %d of %s:%d before they were read. Going on from "
                "the earliest; raise the topic's retention or add workers.",
                *(wanted, start - 1, *partition),
            )


def check_identity(name: str, topic_ids: Mapping[str, str], found: Topic | None) -> None:
    """Stop if a topic was replaced, as its new records would pass for repeats of the old."""
    if found is not None and not may_be_same(found.id, topic_ids[name]):
        raise DriftlineError(
            f"The topic {name!r} was deleted and made again, so its offsets mean something else "
            "now. Restart the worker to take up the new topic."
        )
