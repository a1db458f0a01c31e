"""River's dictionaries and data frames as checked sparse rows."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
from river.utils import dataframe

from driftline.rows import Rows

Event = Mapping[Any, Any]
LARGEST_VALUE = 1e15


def checked(x: Event) -> dict[Hashable, float]:
    """Return the features that are not zero, as floats. Raise `ValueError` for any non-number."""
    if not isinstance(x, dict | Mapping):
        raise ValueError(
            f"An event must be a dict of numbers, not {type(x).__name__}. "
            "For text, put a featurizer in front of the model."
        )
    for name, value in x.items():
        if type(value) not in (float, int) or not -LARGEST_VALUE <= value <= LARGEST_VALUE:
            _check_value(name, value)
    return {name: float(value) for name, value in x.items() if value}


def _check_value(name: Hashable, value: Any) -> None:
    if not isinstance(value, Real | Decimal | np.bool_):
        raise ValueError(
            f"Feature {name!r} must be a number, not {value!r:.40}. "
            "Encode it first, for example with river.preprocessing.OneHotEncoder, or leave it out."
        )
    if not abs(value if isinstance(value, int) else float(value)) <= LARGEST_VALUE:
        raise ValueError(
            f"Feature {name!r} must be finite and at most {LARGEST_VALUE:g} in size, "
            f"not {value!s:.40}. Impute or rescale it, or leave it out."
        )


def check_label(y: Any) -> None:
    """Raise `ValueError` for a label that is missing or cannot be a key."""
    try:
        hash(y)
        usable = y is not None and bool(y == y)
    except TypeError:  # Also raised by the truth of pandas' NA.
        usable = False
    if not usable:
        raise ValueError(f"A label must be a string, number or boolean, not {y!r:.40}.")


def frame_events(frame: Any) -> list[dict[Hashable, float]]:
    """Return the checked rows of a pandas or polars frame."""
    return [checked(x) for x in dataframe.into_frame(frame).iter_rows(named=True)]


def frame_examples(frame: Any, series: Any) -> list[tuple[dict[Hashable, float], Any]]:
    """Return the checked rows of a frame, each with its checked label."""
    events, labels = frame_events(frame), dataframe.into_series(series).to_list()
    if len(events) != len(labels):
        raise ValueError(f"There are {len(events)} rows, but {len(labels)} labels.")
    for label in labels:
        check_label(label)
    return list(zip(events, labels, strict=True))


class Vocabulary:
    """Numbers the features by first sight. The order of a dictionary changes no result."""

    def __init__(self) -> None:
        self._indices: dict[Hashable, int] = {}
        self._room = 0

    def size_with(self, events: Iterable[Event]) -> int:
        """Return how many features there would be after adding these events."""
        known = self._indices
        return len(known) + len({name for x in events for name in x if name not in known})

    def add(self, x: Event) -> int:
        """Number the new features. Return by how many the model's room for features must grow."""
        for name in sorted([name for name in x if name not in self._indices], key=repr):
            self._indices[name] = len(self._indices)
        if len(self._indices) <= self._room:
            return 0
        growth = 2 * len(self._indices) - self._room
        self._room += growth
        return growth

    def rows(self, events: Sequence[Event]) -> Rows:
        """Return a row for each checked event, without the features that were never added."""
        known = self._indices
        entries: list[tuple[int, float]] = []
        starts = [0]
        for x in events:
            entries += sorted([(known[name], x[name]) for name in x if name in known])
            starts.append(len(entries))
        return Rows(
            np.array(starts, np.int64),
            np.array([index for index, _ in entries], np.uint32),
            np.array([value for _, value in entries], np.float64),
        )
