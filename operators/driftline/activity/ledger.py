"""Counts each event once, whether this process reads it or hears of it from another."""

import zlib
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from driftline.activity.records import EVENT, Brief, Forget, encode
from driftline.labels.records import Origin
from driftline.mentions import Mentions
from driftline.rows import Floats, Integers
from driftline.signals.activity import Activity, Mode
from driftline.signals.mention import are_counted, from_identities, identities

_BRIEF_BYTES = 256 << 10
_MENTION_BYTES = 9
# A server goes on scoring in an outage. Past this many briefs, others never hear of the oldest.
_MOST_OUTGOING = 256
_MOST_FORGETS = 32


class Places(NamedTuple):
    """Where some events are: for each, an index into `origins` and an offset."""

    origins: Sequence[Origin]
    indices: Integers
    offsets: Integers

    @classmethod
    def of(cls, origins: Sequence[Origin], indices: Integers, offsets: Sequence[int]) -> "Places":
        return cls(origins, indices, np.array(offsets, np.int64))

    def below(self, watermarks: Mapping[Origin, int]) -> np.ndarray:
        floors = np.array([watermarks.get(origin, 0) for origin in self.origins], np.int64)
        return np.less(self.offsets, floors[self.indices])

    def streams(self) -> Integers:
        clocks = [(zlib.crc32(at.topic_id.encode()) + at.partition) % 256 for at in self.origins]
        return np.array(clocks, np.uint8)[self.indices]


class Ledger:
    """The table of activity, how far it has counted each origin, and what others must hear."""

    def __init__(self, entities: Sequence[str]) -> None:
        self.activity = Activity(entities)
        self.watermarks: dict[Origin, int] = {}
        self.outgoing: deque[bytes] = deque(maxlen=_MOST_OUTGOING)
        """Briefs to publish, in order and one at a time, as a watermark would hide a gap."""
        self.forgets: list[Forget] = []
        """The newest erasures whose earlier events may be unread."""
        self._origins: dict[Origin, int] = {}
        self._reached: dict[Origin, int] = {}
        self._pending: list[tuple[bytes, bytes, bytes]] = []
        self._pending_bytes = 0

    def count(
        self, mentions: Mentions, times: Floats, places: Places, logged: Mapping[Origin, int]
    ) -> None:
        """Fill in the events' activity, and count those that nobody has counted.

        An event below a watermark of the table or of the log, `logged`, was served before. Later
        events or labels have reached its signals since, so it is marked as a repeat.
        """
        was_counted, is_open = self._is_past(mentions, places), ~are_counted(mentions)
        modes = np.where(was_counted, int(Mode.LOOK_UP), int(Mode.COUNT))
        modes += int(Mode.AS_REPEAT) * (was_counted | places.below(logged))
        self.activity.observe(mentions, times, modes * is_open, places.streams())
        new = np.flatnonzero(is_open & ~was_counted)
        for part in _briefs_worth(new, mentions.counts[new]):
            own = mentions if len(part) == len(mentions) else mentions.take(part)
            self._note(own, times[part], places, part)

    def advance(self, reached: Mapping[Origin, int]) -> None:
        """Note that all events below these offsets were counted."""
        for origin, offset in reached.items():
            if offset > self.watermarks.get(origin, -1):
                self._origins.setdefault(origin, len(self._origins))
                self.watermarks[origin] = self._reached[origin] = offset

    def seal(self) -> None:
        """Put what was counted since the last call into `outgoing`."""
        if self._reached:
            columns = [b"".join(part[at] for part in self._pending) for at in range(3)]
            reached = [self._reached.get(origin, 0) for origin in self._origins]
            brief = Brief(self.activity.entities, list(self._origins), reached, *columns)
            self.outgoing.append(encode(brief))
        self._origins, self._reached, self._pending, self._pending_bytes = {}, {}, [], 0

    def use_entities(self, entities: Sequence[str]) -> None:
        if tuple(entities) != self.activity.entities:
            self.seal()
            self.activity.use_entities(entities)

    def apply(self, brief: Brief) -> int:
        """Count a brief's new events, and return their number. `ValueError` if it is malformed."""
        reached = dict(zip(brief.origins, brief.reached, strict=True))
        if all(offset <= self.watermarks.get(origin, -1) for origin, offset in reached.items()):
            return 0
        events = np.frombuffer(brief.events, EVENT)
        if len(events) and events["origin"].max() >= len(brief.origins):
            raise ValueError("an event names an origin that is not listed")
        places = Places(brief.origins, events["origin"], events["offset"])
        mentions = self._mentions(brief, events["mentions"].astype(np.int64))
        is_new = ~self._is_past(mentions, places)
        self.activity.observe(mentions, events["time"], int(Mode.COUNT) * is_new, places.streams())
        for origin, offset in reached.items():
            # Moved to the end, so that those of servers that are long gone come first.
            self.watermarks[origin] = max(offset, self.watermarks.pop(origin, 0))
        return int(is_new.sum())

    def forget(self, erased: Forget) -> None:
        self.activity.forget(erased.hashes)
        self.forgets = [
            each
            for each in [*self.forgets, erased]
            if any(self.watermarks.get(origin, 0) < end for origin, end in each.ends)
        ][-_MOST_FORGETS:]

    def _is_past(self, mentions: Mentions, places: Places) -> np.ndarray:
        """Tell which events were counted already, or erased before they could be."""
        is_past = places.below(self.watermarks)
        for erased in self.forgets:
            if (is_earlier := places.below(dict(erased.ends))).any():
                is_named = np.isin(identities(mentions)[0], np.array(erased.hashes, np.uint64))
                owners = np.repeat(np.arange(len(mentions)), mentions.counts)[is_named]
                is_past[owners] |= is_earlier[owners]
        return is_past

    def _note(self, mentions: Mentions, times: Floats, places: Places, at: Integers) -> None:
        indices, offsets = places.indices[at], places.offsets[at]
        numbers = [self._origins.setdefault(each, len(self._origins)) for each in places.origins]
        events = np.empty(len(at), EVENT)
        events["origin"], events["offset"] = np.array(numbers)[indices], offsets
        events["mentions"], events["time"] = mentions.counts, times
        hashes, entities = identities(mentions)
        self._pending.append((events.tobytes(), hashes.tobytes(), entities.tobytes()))
        self._pending_bytes += events.nbytes + _MENTION_BYTES * len(hashes)
        reached = np.zeros(len(places.origins), np.int64)
        np.maximum.at(reached, indices, offsets + 1)
        self.advance({at: n for at, n in zip(places.origins, reached.tolist(), strict=True) if n})
        if self._pending_bytes > _BRIEF_BYTES:
            self.seal()

    def _mentions(self, brief: Brief, counts: Integers) -> Mentions:
        """Around a change of the entities, the writer's may differ from these."""
        hashes = np.frombuffer(brief.hashes, "<u8")
        theirs, ours = np.frombuffer(brief.entity_indices, np.uint8), self.activity.entities
        if not counts.sum() == len(hashes) == len(theirs):
            raise ValueError("its columns differ in length")
        if brief.entities == ours:
            return from_identities(counts, hashes, theirs)
        numbers = [ours.index(name) if name in ours else -1 for name in brief.entities]
        entities = np.array([*numbers, -1]).take(theirs, mode="clip")
        kept, owners = entities >= 0, np.repeat(np.arange(len(counts)), counts)
        counts = np.bincount(owners[kept], minlength=len(counts))
        return from_identities(counts, hashes[kept], entities[kept])


def _briefs_worth(positions: Integers, counts: Integers) -> Iterator[Integers]:
    sizes = (EVENT.itemsize + _MENTION_BYTES * counts).cumsum()
    start = 0
    while start < len(positions):
        stop = int(sizes.searchsorted(sizes[start] + _BRIEF_BYTES))
        yield positions[start:stop]
        start = stop
