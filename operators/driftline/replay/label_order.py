"""What a stream's labels give away: that it is sorted, or that it has stray rows."""

from collections import Counter

import numpy as np

from driftline.events.labels import Labels
from driftline.events.limits import MAX_CLASSES

_COMMON = 5
_FEWEST_EXPECTED_CHANGES = 4
# Real traffic comes in bursts too, but its label changes a fifth as often as chance, or more.
_SORTED_SHARE = 0.1


class LabelOrder:
    """Counts the labels, and how often they change from one event to the next.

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
    def strays(self) -> list[str]:
        """The labels that came only once, though most classes are common."""
        once = [label for label, count in self._counts.items() if count == 1]
        common = sum(count >= _COMMON for count in self._counts.values())
        return once if common >= max(2, len(once)) else []

    @property
    def is_sorted(self) -> bool:
        expected, fewest = self.expected_changes, len(self._counts) - 1
        is_telling = expected >= _FEWEST_EXPECTED_CHANGES * max(fewest, 1)
        return is_telling and self.changes <= max(fewest, _SORTED_SHARE * expected)
