"""Late labels inside the fold: which ids wait for their event, and what was learned for each."""

from collections import OrderedDict
from collections.abc import Iterator
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from driftline.pipeline.log import HeldEvent, LateLabel, Origin


class Taught(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """The label that an event was last learned with, and where that event is."""

    label: str
    timestamp: int
    origin: Origin
    offset: int


class Entry(msgspec.Struct, frozen=True, array_like=True, gc=False):
    latest: LateLabel
    waiting: bool
    taught: Taught | None


class LabelCounts(msgspec.Struct):
    waiting: int = 0
    joined: int = 0
    corrected: int = 0
    expired: int = 0


class TableState(msgspec.Struct):
    entries: list[Entry] = []
    floors: list[tuple[Origin, int]] = []
    counts: LabelCounts = msgspec.field(default_factory=LabelCounts)


class Match(NamedTuple):
    """A late label that met its event and is to be learned."""

    event: HeldEvent
    label: LateLabel
    is_correction: bool

    @property
    def judges_a_prediction(self) -> bool:
        """Whether this is the first label of a served prediction, and a fair sample."""
        return self.event.served is not None and not (self.is_correction or self.label.feedback)


class LabelTable:
    """Holds the newest `capacity` ids. It reads no clock, so every replica evicts alike."""

    def __init__(self, capacity: int, state: TableState) -> None:
        self._capacity = capacity
        self._entries = OrderedDict((entry.latest.id, entry) for entry in state.entries)
        self._floors = dict(state.floors)
        self.counts = replace(state.counts)

    def state(self) -> TableState:
        entries = list(self._entries.values())
        return TableState(entries, list(self._floors.items()), replace(self.counts))

    def is_waiting(self, event_id: str) -> bool:
        entry = self._entries.get(event_id)
        return entry is not None and entry.waiting

    def waiting_ids(self) -> Iterator[str]:
        return (event_id for event_id, entry in self._entries.items() if entry.waiting)

    def offer(self, label: LateLabel, window_ms: int) -> bool:
        """Enter a label unless a later one is there. Return whether it waits for its event."""
        entry = self._entries.get(label.id)
        if entry and _rank(label) <= _rank(entry.latest):
            return False
        taught = entry.taught if entry else None
        if taught and label.timestamp - taught.timestamp > window_ms:
            # The id may by now belong to another event.
            self._raise_floor(taught)
            taught = None
        waiting = taught is None or taught.label != label.label
        self._store(Entry(label, waiting, taught))
        self._entries.move_to_end(label.id)
        if len(self._entries) > self._capacity:
            self._evict_oldest()
        return waiting

    def match(self, event: HeldEvent, window_ms: int) -> Match | None:
        """Settle the label that waits for this event. Return it if it teaches something new."""
        entry = self._entries.get(event.id)
        if entry is None or not entry.waiting:
            return None
        label = entry.latest
        may_be_learned = entry.taught is None and event.offset < self._floors.get(event.origin, 0)
        if may_be_learned or abs(label.timestamp - event.timestamp) > window_ms:
            self._store(replace(entry, waiting=False))
            self.counts.expired += 1
            return None
        taught = Taught(label.label, event.timestamp, event.origin, event.offset)
        self._store(Entry(label, False, taught))
        earlier = entry.taught.label if entry.taught else event.label
        if earlier == label.label:
            return None
        self.counts.joined += earlier is None
        self.counts.corrected += earlier is not None
        return Match(event, label, is_correction=earlier is not None)

    def _store(self, entry: Entry) -> None:
        self.counts.waiting += entry.waiting - self.is_waiting(entry.latest.id)
        self._entries[entry.latest.id] = entry

    def _evict_oldest(self) -> None:
        _, entry = self._entries.popitem(last=False)
        self.counts.waiting -= entry.waiting
        self.counts.expired += entry.waiting
        if entry.taught:
            self._raise_floor(entry.taught)

    def _raise_floor(self, taught: Taught) -> None:
        """With its entry gone, this event must never pass for one that was not yet learned."""
        self._floors[taught.origin] = max(self._floors.get(taught.origin, 0), taught.offset + 1)


def _rank(label: LateLabel) -> tuple[int, int, int]:
    return label.timestamp, label.origin.partition, label.offset
