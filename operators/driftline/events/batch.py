"""A batch of decoded records: events as columns, lone labels and rejections."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from typing import Any, NamedTuple, TypeVar

import numpy as np

from driftline.events.changes import Skip
from driftline.events.decoding import Reason
from driftline.events.label_details import Source
from driftline.events.labels import Labels, no_labels
from driftline.events.records import NO_SAMPLE_HEADER, Records
from driftline.features.content import Content
from driftline.features.featurizer import Featurizer
from driftline.features.spec import FeatureSpec
from driftline.rows import Floats, Integers, Mask, Rows


class Rejection(NamedTuple):
    """A record that is no event, by its position in the batch."""

    position: int
    reason: Reason
    detail: str


class LabelRecord(NamedTuple):
    """A record of only an id and a label, by its position in the batch."""

    position: int
    id: str
    label: str
    feedback: bool
    labeller: str = ""
    source: Source | None = None
    is_change: bool = False
    has_other_fields: bool = False


@dataclass(frozen=True, slots=True)
class Events:
    """Events as parallel columns, ready to score."""

    records: Records
    ids: list[str]
    rows: Rows
    labels: Labels
    kept: list[list[Any]] | None
    contents: Sequence[Content]
    labellers: list[str] | None
    """Who gave each label, or "". None if no event of the batch says."""
    features: FeatureSpec
    """What the rows were made by."""
    times: Floats | None = None
    """With entities: the seconds that `--time` gives, or NaN."""

    @classmethod
    def unnamed(cls, contents: Sequence[Content], featurizer: Featurizer) -> "Events":
        """Return events that come from no record, and so have no id or label."""
        count, rows = len(contents), featurizer.rows(contents)
        return cls(
            Records(), [""] * count, rows, no_labels(count), None, contents, None, featurizer.spec
        )

    @classmethod
    def concatenate(cls, parts: Sequence["Events"]) -> "Events":
        """Join events that one reader made, with the same features."""
        times = [part.times for part in parts if part.times is not None]
        has_labellers = any(part.labellers for part in parts)
        labellers = (name for part in parts for name in part.labellers or [""] * len(part))
        return cls(
            Records.concatenate([part.records for part in parts]),
            [event_id for part in parts for event_id in part.ids],
            Rows.concatenate([part.rows for part in parts]),
            Labels.concatenate([part.labels for part in parts]),
            None if parts[0].kept is None else [kept for part in parts for kept in part.kept or ()],
            [content for part in parts for content in part.contents],
            list(labellers) if has_labellers else None,
            parts[0].features,
            np.concatenate(times) if times else None,
        )

    def __len__(self) -> int:
        return len(self.ids)

    def wholesale(self) -> Mask | None:
        """Return which events have `NO_SAMPLE_HEADER`, or None if none has."""
        marked = self.records.marked(NO_SAMPLE_HEADER)
        return np.isin(np.arange(len(self)), list(marked)) if marked else None

    def __getitem__(self, span: slice) -> "Events":
        if span.indices(len(self))[:2] == (0, len(self)):
            return self
        return Events(
            self.records[span],
            self.ids[span],
            self.rows[span],
            self.labels[span],
            None if self.kept is None else self.kept[span],
            self.contents[span],
            None if self.labellers is None else self.labellers[span],
            self.features,
            None if self.times is None else self.times[span],
        )


@dataclass(frozen=True, slots=True)
class Batch:
    """Records, sorted into events, lone labels and rejections."""

    records: Records
    events: Events
    positions: Integers
    """Where each event stands among the records."""
    label_records: list[LabelRecord]
    rejections: list[Rejection]
    unusable_labels: int
    skipped: Mapping[Skip, int] = field(default_factory=dict)
    """How many change events gave nothing to score or to learn, by cause."""

    def events_before(self, position: int) -> int:
        """Return how many events precede this record."""
        return int(self.positions.searchsorted(position))

    def __len__(self) -> int:
        return len(self.records)

    def __getitem__(self, span: slice) -> "Batch":
        """The batch's counts go with its last record, so that its slices add up."""
        start, stop, _ = span.indices(len(self))
        if (start, stop) == (0, len(self)):
            return self
        events = slice(self.events_before(start), self.events_before(stop))
        has_last = start < stop == len(self)
        return Batch(
            self.records[span],
            self.events[events],
            self.positions[events] - start,
            _shifted(between(self.label_records, start, stop), -start),
            _shifted(between(self.rejections, start, stop), -start),
            self.unusable_labels if has_last else 0,
            self.skipped if has_last else {},
        )

    @classmethod
    def concatenate(cls, parts: Sequence["Batch"]) -> "Batch":
        if len(parts) == 1:
            return parts[0]
        placed = list(zip(parts, accumulate(map(len, parts), initial=0), strict=False))
        return cls(
            Records.concatenate([part.records for part in parts]),
            Events.concatenate([part.events for part in parts]),
            np.concatenate([part.positions + start for part, start in placed]),
            [label for part, start in placed for label in _shifted(part.label_records, start)],
            [found for part, start in placed for found in _shifted(part.rejections, start)],
            sum(part.unusable_labels for part in parts),
            sum((Counter(part.skipped) for part in parts), Counter()),
        )


Placed = TypeVar("Placed", LabelRecord, Rejection)


def between(items: list[Placed], start: int, stop: int) -> list[Placed]:
    first, last = (bisect_left(items, at, key=lambda item: item.position) for at in (start, stop))
    return items[first:last]


def _shifted(items: list[Placed], by: int) -> list[Placed]:
    return [type(item)(item.position + by, *item[1:]) for item in items] if by else items
