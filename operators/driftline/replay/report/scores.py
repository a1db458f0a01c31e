"""ROC, calibration and recall at a budget, from histograms of the served probabilities."""

from typing import NamedTuple

import numpy as np

from driftline.labels.intervals import Interval, wilson
from driftline.rows import Floats, Integers

BUDGETS = (0.0001, 0.001, 0.005, 0.01, 0.05)

_BINS = 1 << 14
_RANGE = 7.4  # asinh of the largest log-odds that two float64 probabilities can have
_SMALLEST = np.finfo(np.float64).smallest_subnormal
_CALIBRATION_GROUPS = 10
_FEWEST_IN_A_GROUP = 5
_FEWEST_FALSE_POSITIVES = 2


class CalibrationGroup(NamedTuple):
    """Events with about the same probability of being bad, and the share of them that were."""

    predicted: float
    observed: Interval
    events: int


class BudgetRow(NamedTuple):
    """What the best threshold within a false-positive budget catches, if there is data to tell."""

    budget: float
    recall: Interval | None
    false_positives: int


class ScoreHistograms:
    """For each class, the log-odds against it: of its own events, and of all others.

    Every class has one because it is known only at the end which of them is the benign one.
    """

    def __init__(self) -> None:
        self._counts: list[Integers] = []

    def add(self, targets: Integers, probabilities: Floats) -> None:
        """Count rows. A target that is no class's index counts as another class."""
        for index in range(probabilities.shape[1]):
            if index == len(self._counts):
                self._counts.append(np.zeros(2 * _BINS, np.int64))
            others = np.delete(probabilities, index, axis=1).sum(axis=1)
            own = probabilities[:, index]
            log_odds = np.log(np.fmax(others, _SMALLEST)) - np.log(np.fmax(own, _SMALLEST))
            bins = ((np.arcsinh(log_odds) / _RANGE + 1) * (_BINS / 2)).astype(np.intp)
            np.add.at(self._counts[index], (targets != index) * _BINS + bins, 1)

    def against(self, benign: int) -> "Ranking | None":
        """Return how the scores tell this class from the rest, if there are events of both."""
        if benign >= len(self._counts):
            return None
        good, bad = self._counts[benign].reshape(2, _BINS)
        return Ranking(good, bad) if good.any() and bad.any() else None


class Ranking:
    """Counts of good and of bad events, by rising suspicion."""

    def __init__(self, good: Integers, bad: Integers) -> None:
        self.good, self.bad = int(good.sum()), int(bad.sum())
        self._good, self._bad = good, bad
        self._false_positives = np.append(0, good[::-1].cumsum())
        self._caught = np.append(0, bad[::-1].cumsum())

    def roc(self) -> list[tuple[float, float]]:
        """Return (false-positive rate, recall) for each threshold at which either changes."""
        points = zip(self._false_positives / self.good, self._caught / self.bad, strict=True)
        return list(dict.fromkeys((float(rate), float(recall)) for rate, recall in points))

    def auc(self) -> float:
        return float(np.trapezoid(self._caught / self.bad, self._false_positives / self.good))

    def at_budget(self, budget: float) -> BudgetRow:
        allowed = int(budget * self.good + 1e-9)
        if allowed < _FEWEST_FALSE_POSITIVES:
            return BudgetRow(budget, None, allowed)
        # The threshold rests on a few good events, so it is uncertain too, and usually more so.
        rate = wilson(allowed, self.good)
        counts = allowed, rate.low * self.good, rate.high * self.good
        found, low, high = (wilson(self._caught_with(count), self.bad) for count in counts)
        return BudgetRow(budget, Interval(found.value, low.low, high.high), allowed)

    def _caught_with(self, false_positives: float) -> int:
        return int(self._caught[self._false_positives.searchsorted(false_positives, "right") - 1])

    def calibration(self) -> list[CalibrationGroup]:
        log_odds = np.sinh(((np.arange(_BINS) + 0.5) / (_BINS / 2) - 1) * _RANGE)
        probabilities = (1 + np.tanh(log_odds / 2)) / 2
        groups = np.minimum(probabilities * _CALIBRATION_GROUPS, _CALIBRATION_GROUPS - 1)
        events = self._good + self._bad
        sums = (
            np.bincount(groups.astype(np.intp), weights).tolist()
            for weights in (events, self._bad, events * probabilities)
        )
        return [
            CalibrationGroup(expected / count, wilson(bad, count), int(count))
            for count, bad, expected in zip(*sums, strict=True)
            if count >= _FEWEST_IN_A_GROUP
        ]
