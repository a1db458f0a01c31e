"""One input partition under pacing: the records that wait, and those that were served ahead."""

from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from driftline.events.batch import Batch
from driftline.events.records import Partition
from driftline.rows import Floats, Integers, Mask

LOOKAHEAD = 32
"""A partition's time is the least among this many records, as some may be stamped ahead."""

_CLOCK_SKEW_MS = 300_000


class Allowance(NamedTuple):
    """How far one partition may run ahead of the others."""

    labels: int
    event_bytes: int


@dataclass(slots=True)
class Lead:
    """Records that were served, and that other partitions may not have caught up with."""

    share: float
    """Of the partition's allowance."""
    time: int
    has_labels: bool
    logged_by: int | None = None
    """A log position after its labels."""
    ends: Mapping[Partition, int] | None = None
    """Where the inputs ended afterwards. No later record is waited for."""


class PartitionQueue:
    """Decoded records, each with the room that it will take in the buffer or the label table."""

    def __init__(self) -> None:
        self.leads: deque[Lead] = deque()
        self.has_events = self.has_labels = False
        self.is_live = False
        """Whether its events are served as they come, so that they must never wait."""
        self.time = 0
        self.drop_records()

    def __len__(self) -> int:
        return len(self._times)

    def drop_records(self) -> None:
        self._batches: deque[Batch] = deque()
        self._times: Integers = np.empty(0, np.int64)
        self._is_label = np.empty(0, np.bool_)
        self._event_bytes: Integers = np.empty(0, np.int64)

    def extend(self, batch: Batch, is_label: Mask, event_bytes: Integers, now_ms: int) -> None:
        before = int(self._times[-1]) if self else self.time
        times = _smoothed(batch.records.timestamps, before, now_ms)
        self._times = np.concatenate([self._times, times])
        self._batches.append(batch)
        self._is_label = np.concatenate([self._is_label, is_label])
        self._event_bytes = np.concatenate([self._event_bytes, event_bytes])
        self.has_labels |= bool(is_label.any())
        self.has_events |= bool(event_bytes.any())
        self.time = int(self._times[:LOOKAHEAD].min())

    @property
    def lead(self) -> float:
        return sum(lead.share for lead in self.leads)

    def shares(self, allowance: Allowance) -> Floats:
        """Return the share of the allowance that the waiting records take, as a running total."""
        return (
            self._is_label / allowance.labels + self._event_bytes / allowance.event_bytes
        ).cumsum()

    def horizon(self, allowance: Allowance) -> int | None:
        if not (self.has_labels and self):
            return self.time if self.has_labels else None
        last = min(int(self._is_label.cumsum().searchsorted(allowance.labels)), len(self) - 1)
        return max(self.time, int(self._times[last : last + LOOKAHEAD].min()))

    def take(self, allowance: Allowance, horizon: int | None) -> list[Batch]:
        """Remove and return as many records as may be served now."""
        shares = self.shares(allowance)
        count = max(int(shares.searchsorted(1 - self.lead, "right")), 0 if self.leads else 1)
        if horizon is not None and not self.is_live:
            count = self._count_before(horizon, count)
        taken = self._pop(count)
        times, self._times = self._times[:count], self._times[count:]
        if taken:
            self._add_lead(shares[count - 1], int(times.max()), self._is_label[:count].any())
            self.time = int(self._times[:LOOKAHEAD].min() if self else times[-1])
        self._is_label, self._event_bytes = self._is_label[count:], self._event_bytes[count:]
        return taken

    def _pop(self, count: int) -> list[Batch]:
        taken = []
        while count and self._batches:
            batch = self._batches.popleft()
            if len(batch) > count:
                self._batches.appendleft(batch[count:])
            taken.append(batch[:count])
            count -= len(taken[-1])
        return taken

    def _count_before(self, horizon: int, most: int) -> int:
        """Stop at the first label after the last record that is within the horizon."""
        within = np.flatnonzero(self._times[: most + LOOKAHEAD] <= horizon)
        start = int(within[-1]) + 1 if len(within) else 0
        labels = np.flatnonzero(self._is_label[start:most])
        return start + int(labels[0]) if len(labels) else most

    def _add_lead(self, share: float, time: int, has_labels: np.bool_) -> None:
        """Leads merge until the next look at the others, or live traffic would pile them up."""
        if not self.leads or self.leads[-1].ends is not None:
            self.leads.append(Lead(0.0, time, has_labels=False))
        last = self.leads[-1]
        last.share += float(share)
        last.time = max(last.time, time)
        if has_labels:
            last.has_labels, last.logged_by = True, None


def _smoothed(timestamps: Sequence[int], before: int, now_ms: int) -> Integers:
    """Return the median of each timestamp and its neighbours, which no single wild one moves."""
    # The last has no successor yet, so only the clock can tell whether it is wild.
    after = max(before, *timestamps[-2:])
    if after > now_ms + _CLOCK_SKEW_MS:
        after = before
    padded = np.array([before, *timestamps, after], np.int64)
    left, own, right = padded[:-2], padded[1:-1], padded[2:]
    medians: Integers = own.clip(np.minimum(left, right), np.maximum(left, right))
    return medians
