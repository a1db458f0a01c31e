"""What the label table holds for an event, and what comes of a label that meets its event."""

from enum import IntEnum
from typing import NamedTuple

import msgspec

from driftline.labels.records import HeldEvent, LateLabel, Origin, Place

Qualifier = Place | int | None
Key = str | tuple[str, Place | int]


class LearnedLabel(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """The label that an event was last learned with, and where that event is."""

    label: str
    timestamp: int
    origin: Origin
    offset: int
    content: int = 0
    """The event's digest, or 0 if that is unknown."""
    is_answered: bool = True
    """Whether the event has had a label that is not feedback."""
    is_by_id: bool = False
    """Whether only the id led the label to this event, and no other content has turned up."""
    has_rival: bool = False
    """Whether the id has come with other content, which the same label may then be meant for."""

    def is_of(self, event: HeldEvent) -> bool:
        is_in_place = (self.origin, self.offset) == (event.origin, event.offset)
        return is_in_place or self.content in (0, event.content)


class State(IntEnum):
    SETTLED = 0
    WAITING = 1
    EXPIRED = 2
    """Its event was out of reach. It is still joined if a newer event turns up under its id."""
    AMBIGUOUS = 3
    """Its id came with two contents, so it went to the quarantine."""


class Entry(msgspec.Struct, frozen=True, array_like=True, gc=False):
    latest: LateLabel
    state: State
    learned: LearnedLabel | None
    answer: str | None = None
    """The event's first label that is not feedback, until it is counted. It may be a sample."""
    qualifier: Qualifier = None
    """None for an id's own entry. Else the `source` that a label waits for, or another content."""

    @property
    def key(self) -> Key:
        return key_of(self.latest.id, self.qualifier)

    @property
    def is_waiting(self) -> bool:
        return self.state in (State.WAITING, State.EXPIRED)


def key_of(event_id: str, qualifier: Qualifier) -> Key:
    return event_id if qualifier is None else (event_id, qualifier)


class LabelCounts(msgspec.Struct):
    waiting: int = 0
    joined: int = 0
    corrected: int = 0
    expired: int = 0
    contested: int = 0
    """Learned before their id turned up with other content."""


class TableState(msgspec.Struct):
    entries: list[Entry] = []
    floors: list[tuple[Origin, int]] = []
    counts: LabelCounts = msgspec.field(default_factory=LabelCounts)
    places: list[tuple[Origin, int]] = []
    """Where the learned events are that left the table last, oldest first."""
    contested: list[str] = []
    """The ids of the last labels that were counted as contested."""


class Match(NamedTuple):
    """A late label that met its event."""

    event: HeldEvent
    label: LateLabel
    is_correction: bool = False
    is_repeat: bool = False
    """The event has this label already, so there is nothing to learn."""
    is_ambiguous: bool = False
    answer: str | None = None
    """A label that judges the served prediction, though feedback got to the event first."""
