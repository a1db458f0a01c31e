"""Late labels inside the fold: which ids wait for their event, and what was learned for each."""

from collections import OrderedDict
from collections.abc import Callable
from enum import IntEnum
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from driftline.labels.records import HeldEvent, LateLabel, Origin
from driftline.settings import Settings

_CLOCK_SKEW_SECONDS = 300
# However small the table, labels may be this far out of their events' order.
_PLACES_KEPT = 10_000


class LearnedLabel(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """The label that an event was last learned with, and where that event is."""

    label: str
    timestamp: int
    origin: Origin
    offset: int


class State(IntEnum):
    SETTLED = 0
    WAITING = 1
    EXPIRED = 2
    """Its event was out of reach. It is still joined if a newer event turns up under its id."""


class Entry(msgspec.Struct, frozen=True, array_like=True, gc=False):
    latest: LateLabel
    state: State
    learned: LearnedLabel | None


class LabelCounts(msgspec.Struct):
    waiting: int = 0
    joined: int = 0
    corrected: int = 0
    expired: int = 0


class TableState(msgspec.Struct):
    entries: list[Entry] = []
    floors: list[tuple[Origin, int]] = []
    counts: LabelCounts = msgspec.field(default_factory=LabelCounts)
    places: list[tuple[Origin, int]] = []
    """Where the learned events are that left the table last, oldest first."""


class Match(NamedTuple):
    """A late label that met its event and is to be learned."""

    event: HeldEvent
    label: LateLabel
    is_correction: bool


class LabelTable:
    """Holds the newest ids. It reads no clock, so every replica evicts alike."""

    def __init__(self, state: TableState) -> None:
        self._entries = OrderedDict((entry.latest.id, entry) for entry in state.entries)
        self._floors = dict(state.floors)
        self._places = OrderedDict.fromkeys(state.places)
        self.counts = replace(state.counts)

    def state(self) -> TableState:
        entries = list(self._entries.values())
        return TableState(
            entries, list(self._floors.items()), replace(self.counts), [*self._places]
        )

    def is_waiting(self, event_id: str) -> bool:
        entry = self._entries.get(event_id)
        return entry is not None and entry.state != State.SETTLED

    def waiting_ids(self) -> list[str]:
        return list(filter(self.is_waiting, self._entries))

    def offer(self, label: LateLabel, settings: Settings, now: int) -> bool:
        """Enter a label unless a later one is there. Return whether it waits for its event."""
        entry = self._entries.get(label.id)
        is_misdated = _is_misdated(label, settings, now)
        self.counts.expired += is_misdated
        if entry and _rank(label, settings, now) <= _rank(entry.latest, settings, now):
            return False
        learned = entry.learned if entry else None
        is_news = _learned_before(label, learned, settings) != label.label
        waiting = State.EXPIRED if is_misdated else State.WAITING
        self._store(Entry(label, waiting if is_news else State.SETTLED, learned))
        self._entries.move_to_end(label.id)
        while len(self._entries) > settings.label_capacity:
            self._evict_oldest(settings)
        return is_news

    def match(self, event: HeldEvent, settings: Settings) -> Match | None:
        """Settle the label that waits for this event. Return it if it teaches something new."""
        if not self.is_waiting(event.id):
            return None
        entry = self._entries[event.id]
        label, delay = entry.latest, (entry.latest.timestamp - event.timestamp) / 1000
        learned_before = _learned_before(label, entry.learned, settings)
        may_be_learned = not learned_before and self._may_be_forgotten(event)
        if may_be_learned or abs(delay) > settings.label_window:
            self.counts.expired += entry.state == State.WAITING
            self._store(replace(entry, state=State.EXPIRED))
            return None
        if entry.learned and not learned_before:
            self._forget(entry.learned, settings)
        learned = LearnedLabel(label.label, event.timestamp, event.origin, event.offset)
        self._store(Entry(label, State.SETTLED, learned))
        self.counts.expired -= entry.state == State.EXPIRED
        earlier = learned_before or event.label
        if earlier == label.label:
            return None
        self.counts.joined += earlier is None
        self.counts.corrected += earlier is not None
        return Match(event, label, is_correction=earlier is not None)

    def abandon_waiting(self, chosen: Callable[[LateLabel], bool] = lambda label: True) -> int:
        """Give up on the chosen labels that wait, and return how many there were."""
        waiting = self.counts.waiting
        for entry in map(self._entries.__getitem__, self.waiting_ids()):
            if chosen(entry.latest):
                self._store(replace(entry, state=State.SETTLED))
        return waiting - self.counts.waiting

    def unlearn(self, event_id: str, label: str) -> None:
        """Note that a joined label never reached the model, so that it counts if it comes again."""
        entry = self._entries.get(event_id)
        if entry and entry.learned and entry.learned.label == label:
            self._store(replace(entry, learned=None))

    def _store(self, entry: Entry) -> None:
        if old := self._entries.get(entry.latest.id):
            self.counts.waiting -= old.state == State.WAITING
        self.counts.waiting += entry.state == State.WAITING
        self._entries[entry.latest.id] = entry

    def _evict_oldest(self, settings: Settings) -> None:
        _, entry = self._entries.popitem(last=False)
        self.counts.waiting -= entry.state == State.WAITING
        self.counts.expired += entry.state == State.WAITING
        if entry.learned:
            self._forget(entry.learned, settings)

    def _forget(self, learned: LearnedLabel, settings: Settings) -> None:
        """Once it is forgotten, this event must never pass for one that was not yet learned."""
        self._places[learned.origin, learned.offset] = None
        if len(self._places) > (_PLACES_KEPT if settings.behaviour.label_disorder else 0):
            (origin, offset), _ = self._places.popitem(last=False)
            self._floors[origin] = max(self._floors.get(origin, 0), offset + 1)

    def _may_be_forgotten(self, event: HeldEvent) -> bool:
        is_below_floor = event.offset < self._floors.get(event.origin, 0)
        return is_below_floor or (event.origin, event.offset) in self._places


def _learned_before(
    label: LateLabel, learned: LearnedLabel | None, settings: Settings
) -> str | None:
    """Return what was learned under this id, unless the id may by now be another event's."""
    is_recent = learned and (label.timestamp - learned.timestamp) / 1000 <= settings.label_window
    return learned.label if learned and is_recent else None


def _is_misdated(label: LateLabel, settings: Settings, now: int) -> bool:
    """Tell whether a label is stamped so far ahead that it is for no event that has happened."""
    ahead = (label.timestamp - now) / 1000
    limit = max(settings.label_window, _CLOCK_SKEW_SECONDS)
    return settings.behaviour.label_disorder and ahead > limit


def _rank(label: LateLabel, settings: Settings, now: int) -> tuple[bool, int, int, int]:
    is_plausible = not _is_misdated(label, settings, now)
    return is_plausible, label.timestamp, label.origin.partition, label.offset
