"""Which stored blocks may hold an id, in eight bytes an event."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from driftline.rows import Integers

_SEGMENT_IDS = 1 << 15
# An entry is an id's hash, with its lowest bits replaced by the block's place in the segment.
_PLACE = (1 << 16) - 1


@dataclass(slots=True)
class _Segment:
    """The entries of consecutive blocks, sorted."""

    first: int
    blocks: int
    live_blocks: int
    entries: Integers = field(default_factory=lambda: np.empty(0, np.int64))


class IdIndex:
    """Numbers blocks, and finds them by id. It may name a block that lacks the id, or is gone."""

    def __init__(self) -> None:
        self._segments = [_Segment(0, 0, 0)]
        self._unsorted: list[int] = []
        self._lengths: list[int] = []

    def add(self, ids: Sequence[str]) -> int:
        """Take in the ids of a block, and return its number."""
        if len(self._segments[-1].entries) + len(self._unsorted) >= _SEGMENT_IDS:
            self._sort()
            self._segments.append(
                _Segment(self._segments[-1].first + self._segments[-1].blocks, 0, 0)
            )
        newest = self._segments[-1]
        self._unsorted += map(hash, ids)
        self._lengths.append(len(ids))
        newest.blocks += 1
        newest.live_blocks += 1
        return newest.first + newest.blocks - 1

    def remove(self, number: int) -> None:
        """Note that a block is gone. A segment goes with its last block."""
        at = next(at for at, s in enumerate(self._segments) if number < s.first + s.blocks)
        self._segments[at].live_blocks -= 1
        if not self._segments[at].live_blocks and at < len(self._segments) - 1:
            del self._segments[at]

    def blocks_of(self, ids: Sequence[str]) -> dict[int, list[str]]:
        """Return, by block number, the ids that it may hold."""
        self._sort()
        lowest = np.fromiter(map(hash, ids), np.int64, len(ids)) & ~_PLACE
        blocks = defaultdict(list)
        for segment in self._segments:
            starts = segment.entries.searchsorted(lowest)
            stops = segment.entries.searchsorted(lowest | _PLACE, "right")
            for at in np.flatnonzero(stops > starts).tolist():
                for entry in segment.entries[starts[at] : stops[at]].tolist():
                    blocks[segment.first + (entry & _PLACE)].append(ids[at])
        return blocks

    def _sort(self) -> None:
        if not self._unsorted:
            return
        newest = self._segments[-1]
        places = np.arange(newest.blocks - len(self._lengths), newest.blocks).repeat(self._lengths)
        added = np.sort(np.array(self._unsorted, np.int64) & ~_PLACE | places)
        newest.entries = np.insert(newest.entries, newest.entries.searchsorted(added), added)
        self._unsorted, self._lengths = [], []
