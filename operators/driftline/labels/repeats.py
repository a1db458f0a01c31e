"""Recognises a labelled event that its producer sent twice."""

import msgspec
import numpy as np

from driftline.labels import _repeats
from driftline.labels.examples import Examples
from driftline.rows import Integers, Mask

_FIRST_SLOTS = 1024


class RecentLabelsState(msgspec.Struct):
    newer: bytes = b""
    older: bytes = b""
    dropped: int = 0


class RecentLabels:
    """The last label that each labeller gave to an id and its content, as 8-byte fingerprints.

    They fill one hash table up to the capacity, which then replaces the table before it.
    """

    def __init__(self, state: RecentLabelsState) -> None:
        newer, older = (np.frombuffer(stored, "<u8") for stored in (state.newer, state.older))
        self._newer, self._older, self._size = _table(newer), _table(older), len(newer)
        self._dropped = state.dropped

    def state(self) -> RecentLabelsState:
        # Sorted, as the order of a table's slots depends on when it was restored.
        newer, older = (np.sort(_entries(t)).astype("<u8") for t in (self._newer, self._older))
        return RecentLabelsState(newer.tobytes(), older.tobytes(), self._dropped)

    def enter(self, examples: Examples, capacity: int, dropped: int) -> tuple[Mask, Mask]:
        """Remember these labelled events. Return which had this label already, and which another.

        `dropped` counts the labels that the quarantine has discarded or let expire. Those must be
        learned if they come again, and it does not keep them all, so any change forgets everything.
        """
        if dropped != self._dropped:
            self._newer, self._older, self._size = _table(), _table(), 0
            self._dropped = dropped
        labels, found = examples.labels, np.zeros(len(examples.rows), np.uint8)
        columns = list(examples.ids or ()), list(examples.labellers or ()), list(labels.names)
        prints = _repeats.fingerprints(examples.rows, *columns, labels.codes, labels.feedback)
        at = 0
        while at < len(prints):
            room = min(capacity, len(self._newer) // 2) - self._size
            at, left = _repeats.enter(self._newer, self._older, prints, found, at, room)
            self._size += room - left
            if self._size >= capacity:
                self._newer, self._older, self._size = _table(), self._newer, 0
            elif not left:
                self._newer = _table(_entries(self._newer))
        return found == _repeats.REPEAT, found == _repeats.CHANGE


def _entries(table: Integers) -> Integers:
    entries: Integers = table[table != 0]
    return entries


def _table(prints: Integers | None = None) -> Integers:
    """Return a table of these fingerprints that is less than half full."""
    prints = np.array(() if prints is None else prints, np.uint64)
    table = np.zeros(max(_FIRST_SLOTS, 2 << len(prints).bit_length()), np.uint64)
    none, unused = np.zeros(1, np.uint64), np.zeros(len(prints), np.uint8)
    _repeats.enter(table, none, prints, unused, 0, len(prints))
    return table
