"""The budget from format level 2 on: weighted samples, and a correction after each of them.

The kept rows' quantile lags when the mix of benign events changes. So each benign sample that is
flagged raises the threshold at once, and each that is not lowers it a little, in the ratio of
the budget. That lets the kept rows be scored far less often.
"""

import math
from typing import Self

import numpy as np

from driftline.classifier.budget import CHECK_EVERY, ROWS_OVER_THRESHOLD, Budget, flag, suspicion
from driftline.classifier.drift import Arrays, checked_floats
from driftline.jit import kernel
from driftline.models.learner import Learner
from driftline.rows import Floats, Integers, Mask, Rows

_RAREST_CHECKS = 512
# Refreshes are spaced so that, on average, a check scores no more kept rows than this.
_RESCORED, _RESCORED_IF_STEADY = 512, 160
# In log-odds: what one false positive adds to the correction, and the correction's range.
_STEP, _LOWEST, _HIGHEST = 0.2, -1.0, 4.0
# The quantile catches up, so the correction fades over the time of this many false positives.
_MEMORY = 4.0
# About the share of benign events that a young model flags at even odds.
_YOUNG_RATE = 0.015


class CorrectedBudget(Budget):
    """A budget whose threshold is the kept rows' weighted quantile plus a correction."""

    def __init__(self, rate: float) -> None:
        super().__init__(rate)
        self._quantile = self._unbacked_threshold
        self._correction = 0.0
        self._weights: Floats = np.empty(0)
        """Those of the kept rows, and then of the new ones."""

    @classmethod
    def upgrade(cls, budget: Budget, n_features: int) -> Self:
        """Go on from a budget of level 1."""
        state = budget.state()
        weights = np.ones(len(state["own_effects"]) + len(state["new_scores"]))
        state |= {"correction": np.zeros(1), "weights": weights}
        return cls.restore(budget.rate, n_features, state)

    @property
    def threshold(self) -> float:
        return self._quantile + self._correction

    @property
    def _unbacked_threshold(self) -> float:
        """Until samples back the budget, a stricter one asks for higher odds."""
        return max(0.0, math.log(_YOUNG_RATE / self.rate))

    def learn(self, rows: Rows, logits: Floats, benign: int, weights: Floats) -> Integers:
        scores, is_flagged = suspicion(logits, benign), np.empty(len(rows), np.bool_)
        self._correction, self._recently_flagged, self._recently_seen = _correct(
            scores, weights, self.rate, self._quantile, self._correction,
            self._recently_flagged, self._recently_seen, is_flagged,
        )  # fmt: skip
        if len(kept := np.flatnonzero(weights)):
            self._remember(rows.take(kept), scores[kept])
            self._weights = np.concatenate([self._weights, weights[kept]])
        return flag(logits, benign, is_flagged)

    def next_check(self, learned: int) -> int:
        """A young model moves fast, so it is checked after each eighth of its life, or sooner."""
        interval = min(max(2 ** learned.bit_length() // 16, CHECK_EVERY), _RAREST_CHECKS)
        return (learned // interval + 1) * interval

    def _measure(self, scores: Floats) -> None:
        """`learn` has counted these, each under the threshold that it met."""

    def _refresh_is_due(self, learner: Learner, arrived: int, has_moved: bool) -> bool:
        kept, new = self._rows_at_refresh, len(self._own_effects) - self._rows_at_refresh
        # In a flood of bad events, no benign sample comes to correct the threshold.
        is_steady = learner.is_steady and arrived >= _RAREST_CHECKS // 16
        rescored = _RESCORED_IF_STEADY if is_steady else _RESCORED
        is_affordable = self._checks_since_refresh * rescored >= kept
        gets_ready = not self.is_ready and self._is_backed(kept + new)
        return gets_ready or (is_affordable and (has_moved or new > 0.1 * kept))

    def _find_quantile(self, scores: Floats, ranking: Integers) -> tuple[int, float]:
        self._weights = self._weights[len(self._weights) - len(self._new_scores) - len(scores) :]
        if not len(scores):
            return 0, self._unbacked_threshold
        # Later rows count for more: the first ones met a model that knew little.
        above = (self._weights[: len(scores)] * np.arange(1, len(scores) + 1))[ranking].cumsum()
        allowed = self.rate * above[-1] * (len(scores) + 1) / len(scores)
        rank = min(int(above.searchsorted(allowed, side="right")), len(scores) - 1)
        quantile = float(scores[ranking[rank]])
        if rank:
            short = (above[rank] - allowed) / (above[rank] - above[rank - 1])
            quantile += float(short * (scores[ranking[rank - 1]] - quantile))
        return rank, quantile if self._is_backed(len(scores)) else max(
            quantile, self._unbacked_threshold
        )

    def state(self) -> Arrays:
        return super().state() | {
            "correction": np.array([self._correction]),
            "weights": self._weights,
        }

    @classmethod
    def restore(cls, rate: float, n_features: int, state: Arrays) -> Self:
        budget = super().restore(rate, n_features, state)
        budget._correction = checked_floats(state["correction"], 1).item()
        count = len(budget._own_effects) + len(budget._new_scores)
        budget._weights = checked_floats(state["weights"], count)
        if (budget._weights <= 0).any():
            raise ValueError("a benign sample has no weight")
        return budget


@kernel
def _correct(
    scores: Floats, weights: Floats, rate: float, quantile: float, correction: float,
    flagged: float, seen: float, is_flagged: Mask,
) -> tuple[float, float, float]:  # fmt: skip
    """Fill in `is_flagged`. Return the correction, and the weight of recent flags and samples."""
    fading = 1 - rate / (2 * ROWS_OVER_THRESHOLD)
    for row in range(len(scores)):
        is_flagged[row] = scores[row] > quantile + correction
        if weights[row] > 0:
            correction += weights[row] * (
                _STEP * (is_flagged[row] - rate) - correction * rate / _MEMORY
            )
            correction = min(max(correction, _LOWEST), _HIGHEST)
            flagged = flagged * fading + weights[row] * is_flagged[row]
            seen = seen * fading + weights[row]
    return correction, flagged, seen
