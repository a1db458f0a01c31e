"""What each entity has done lately, counted over all events in a table of fixed size."""

from collections.abc import Sequence

import numpy as np

from driftline.mentions import MAX_ENTITIES, Mentions
from driftline.rows import Floats, Integers
from driftline.signals._activity import CLOCKS_SHAPE, ENTRY_WORDS, Mode, forget_pairs, observe

__all__ = ["CAPACITY", "Activity", "Mode"]

CAPACITY = 1 << 19
_PAIRS_FOR_EACH = 8


class Activity:
    """Rates, age and distinct partners. Times are in seconds, and NaN is the last event's."""

    def __init__(self, entities: Sequence[str]) -> None:
        self.entities = tuple(entities)
        self._slots = np.zeros((CAPACITY, 2), np.uint64)
        self._entries = np.zeros((CAPACITY, ENTRY_WORDS), np.uint32)
        self._pairs = np.zeros(CAPACITY * _PAIRS_FOR_EACH, np.uint32)
        self._clocks = np.zeros(CLOCKS_SHAPE)

    @property
    def size(self) -> int:
        """How many values it holds."""
        return int(np.count_nonzero(self._slots[:, 1]))

    def memory(self) -> list[memoryview]:
        """Return all that was counted, to be stored or overwritten. Any bytes are safe."""
        return [table.data.cast("B") for table in self._tables]

    def count(self, mentions: Mentions, times: Floats) -> None:
        """Fill in each event's activity from just before it, and count the event."""
        self.observe(mentions, times, np.full(len(times), Mode.COUNT, np.uint8))

    def look_up(self, mentions: Mentions, times: Floats) -> None:
        """Fill in the activity so far, and change nothing."""
        self.observe(mentions, times, np.full(len(times), Mode.LOOK_UP, np.uint8))

    def observe(
        self, mentions: Mentions, times: Floats, modes: Integers, streams: Integers | None = None
    ) -> None:
        """Treat each event by its `Mode`, and pass over it for 0.

        Each of 256 streams has its own clock, as partitions may be read hours apart.
        """
        streams = np.zeros(len(times), np.uint8) if streams is None else streams
        observe(
            self._slots, self._entries, self._pairs, self._clocks, mentions, times, streams, modes
        )

    def forget(self, hashes: Sequence[int]) -> None:
        """Make these values new again, and so their pairs with the values that remain."""
        slots = np.flatnonzero(np.isin(self._slots[:, 0], np.array(hashes, np.uint64)))
        forget_pairs(self._slots, self._pairs, slots)
        self._slots[slots], self._entries[slots] = 0, 0

    def use_entities(self, entities: Sequence[str]) -> None:
        """Go on with other entities. Those that keep their name keep their counts."""
        if tuple(entities) == self.entities:
            return
        distinct = self._entries[:, :MAX_ENTITIES]  # The first words of an entry.
        former = dict(zip(self.entities, distinct.T.copy(), strict=False))
        for column, name in enumerate(entities):
            distinct[:, column] = former.get(name, 0)
        distinct[:, len(entities) :] = 0
        self.entities = tuple(entities)

    @property
    def _tables(self) -> list[np.ndarray]:
        return [self._slots, self._entries, self._pairs, self._clocks]
