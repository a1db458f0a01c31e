"""A batch of sparse rows: what featurizers make, the log carries and solvers read."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from driftline.arrays import take_rows
from driftline.mentions import Mentions

Floats = NDArray[np.floating[Any]]
Integers = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]


@dataclass(frozen=True, slots=True)
class Rows:
    """Row `i` is `indices[starts[i]:starts[i + 1]]` with the same stretch of `values`.

    `starts` is int64 and need not begin at 0, so a slice copies nothing. `indices` is uint32, in no
    order, and a hash collision may repeat one within a row. `values` is float32 in a pipeline.
    """

    starts: Integers
    indices: Integers
    values: Floats
    mentions: Mentions | None = None
    """The entities of each row's event, with the signals that it was scored with."""

    @classmethod
    def empty(cls, count: int = 0) -> "Rows":
        """Return `count` rows without features."""
        return cls(np.zeros(count + 1, np.int64), np.empty(0, np.uint32), np.empty(0, np.float32))

    @classmethod
    def concatenate(cls, batches: Sequence["Rows"]) -> "Rows":
        """Return the rows of all batches, in order. Those of a single batch are not copied."""
        if len(batches) == 1:
            return batches[0].trimmed()
        mentions = None
        if any(batch.mentions is not None for batch in batches):
            parts = [batch.mentions or Mentions.none(len(batch)) for batch in batches]
            mentions = Mentions.concatenate(parts)
        batches = [cls.empty(), *(batch.trimmed() for batch in batches)]
        lengths = np.concatenate([[0], *(np.diff(batch.starts) for batch in batches)])
        return cls(
            np.cumsum(lengths, dtype=np.int64),
            np.concatenate([batch.indices for batch in batches]),
            np.concatenate([batch.values for batch in batches]),
            mentions,
        )

    def __len__(self) -> int:
        return len(self.starts) - 1

    def __getitem__(self, span: slice) -> "Rows":
        start, stop, _ = span.indices(len(self))
        starts, mentions = self.starts[start : max(start, stop) + 1], self.mentions
        return Rows(starts, self.indices, self.values, mentions and mentions[span])

    def trimmed(self) -> "Rows":
        """Return the same rows over arrays that hold nothing else."""
        first, last = self.starts[0], self.starts[-1]
        entries = self.indices[first:last], self.values[first:last]
        return Rows(self.starts - first, *entries, self.mentions)

    def take(self, positions: Integers) -> "Rows":
        """Return a copy of the rows at these positions."""
        return Rows(*take_rows(self, positions), self.mentions and self.mentions.take(positions))
