"""Raw input, from Kafka or from a file."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

Headers = Sequence[tuple[str, bytes | None]]


class Partition(NamedTuple):
    """One partition of a topic."""

    topic: str
    number: int


@dataclass(slots=True)
class Records:
    """Records as parallel columns, so that no object is made for each.

    Within a partition they are in offset order. A file is partition 0 of a topic named after it,
    and its offsets are line numbers.
    """

    topics: list[str] = field(default_factory=list)
    partitions: list[int] = field(default_factory=list)
    offsets: list[int] = field(default_factory=list)
    timestamps: list[int] = field(default_factory=list)
    """Milliseconds since the epoch; 0 in a file."""
    keys: list[bytes | None] = field(default_factory=list)
    values: list[bytes | None] = field(default_factory=list)
    headers: list[Headers] | None = None
    """None unless they were asked for."""

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, span: slice) -> "Records":
        return Records(
            self.topics[span],
            self.partitions[span],
            self.offsets[span],
            self.timestamps[span],
            self.keys[span],
            self.values[span],
            None if self.headers is None else self.headers[span],
        )
