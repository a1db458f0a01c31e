"""The entities that events name, each with its signals. They travel with the events' rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

MAX_ENTITIES = 8
MENTION_WORDS = 13
"""The size of the struct in `signals/mention.pxd`, in words of 64 bits."""


@dataclass(frozen=True, slots=True)
class Mentions:
    """Event `i` has `items[starts[i]:starts[i + 1]]`: one for each value of each of its entities.

    As in `Rows`, a slice copies nothing. Only the kernels of `signals` look inside an item.
    """

    starts: NDArray[np.integer[Any]]
    items: NDArray[np.uint64]

    @classmethod
    def blank(cls, counts: NDArray[np.integer[Any]]) -> "Mentions":
        """Return so many items of zeros for each event."""
        starts = np.zeros(len(counts) + 1, np.int64)
        np.cumsum(counts, out=starts[1:])
        return cls(starts, np.zeros((starts[-1], MENTION_WORDS), np.uint64))

    @classmethod
    def none(cls, count: int) -> "Mentions":
        return cls.blank(np.zeros(count, np.int64))

    @classmethod
    def concatenate(cls, parts: Sequence["Mentions"]) -> "Mentions":
        """Return a copy of the events of all parts, in order."""
        joined = cls.blank(np.concatenate([part.counts for part in parts]))
        np.concatenate([part.own_items for part in parts], out=joined.items)
        return joined

    @property
    def counts(self) -> NDArray[np.integer[Any]]:
        return self.starts[1:] - self.starts[:-1]

    @property
    def own_items(self) -> NDArray[np.uint64]:
        return self.items[self.starts[0] : self.starts[-1]]

    def __len__(self) -> int:
        return len(self.starts) - 1

    def __getitem__(self, span: slice) -> "Mentions":
        start, stop, _ = span.indices(len(self))
        return Mentions(self.starts[start : max(start, stop) + 1], self.items)

    def each_as_bytes(self) -> list[bytes]:
        return [self.items[start:stop].tobytes() for start, stop in pairwise(self.starts.tolist())]

    def take(self, positions: NDArray[np.integer[Any]]) -> "Mentions":
        """Return a copy of the events at these positions."""
        counts = self.counts[positions]
        taken = Mentions.blank(counts)
        shifts = np.repeat(self.starts[positions] - taken.starts[:-1], counts)
        self.items.take(shifts + np.arange(len(shifts)), axis=0, out=taken.items, mode="clip")
        return taken
