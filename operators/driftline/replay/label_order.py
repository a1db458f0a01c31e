"""Telling a stream that is sorted by label, on which a learner's score means little."""

from collections import Counter

import numpy as np

from driftline.events.labels import Labels
from driftline.events.limits import MAX_CLASSES

_FEWEST_EXPECTED_CHANGES = 4
# Real traffic comes in bursts too, but its label changes a fifth as often as chance, or more.
_SORTED_SHARE = 0.1


class LabelOrder:
    """Counts how often the label changes from one event to the next.

    >>> order = LabelOrder()
    >>> order.add(Labels.of(["ham"] * 30 + ["spam"] * 10, [False] * 40))
    >>> order.changes, order.expected_changes, order.is_sorted
    (1, 15, True)
    """

    def __init__(self) -> None:
        self.changes = 0
        self._counts: Counter[str] = Counter()
        self._last: str | None = None

    def add(self, labels: Labels) -> None:
        codes = labels.codes[labels.present & ~labels.feedback]
        if not len(codes) or len(self._counts) > MAX_CLASSES:
            return
        self.changes += int(np.count_nonzero(np.diff(codes)))
        self.changes += self._last not in (None, labels.names[codes[0]])
        self._last = labels.names[codes[-1]]
        self._counts += Counter(dict(zip(labels.names, np.bincount(codes).tolist(), strict=False)))

    @property
    def expected_changes(self) -> int:
        """How often it would change if the same events were shuffled."""
        total = self._counts.total()
        return round(total - sum(count**2 for count in self._counts.values()) / max(total, 1))

    @property
    def is_sorted(self) -> bool:
        expected, fewest = self.expected_changes, len(self._counts) - 1
        is_telling = expected >= _FEWEST_EXPECTED_CHANGES * max(fewest, 1)
        return is_telling and self.changes <= max(fewest, _SORTED_SHARE * expected)
