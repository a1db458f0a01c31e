"""Turns a solver's scores into logits: one scale, and an offset for each class.

Both follow online Newton steps on the log loss of scores from before their event was learned.
"""

import math

import numpy as np

from driftline.jit import kernel
from driftline.models.state import State, read, require
from driftline.rows import Floats, Integers, Mask

_MEMORY = 0.999
# Curvature that is assumed before any is seen. It bounds the steps on a young or easy stream.
_SCALE_PRIOR, _OFFSET_PRIOR = 10.0, 5.0
_LARGEST_CURVATURE = 10.0
_LARGEST_SCALE_STEP = 0.1
_SCALE_RANGE = (1e-3, 1e3)

# A row of the table is a parameter and the curvature seen so far. The scale's row comes first.
_VALUE, _CURVATURE = 0, 1


class Calibration:
    """A scale that starts at 1 and offsets that start at 0."""

    def __init__(self, n_classes: int = 0, takes_offsets: bool = True) -> None:
        """Without `takes_offsets` only the scale is learned, which changes no prediction."""
        self._takes_offsets = takes_offsets
        self._table = np.zeros((1 + n_classes, 2))
        self._table[0, _VALUE] = 1.0

    @property
    def n_classes(self) -> int:
        return len(self._table) - 1

    @property
    def scale(self) -> float:
        return float(self._table[0, _VALUE])

    @property
    def offsets(self) -> Floats:
        return self._table[1:, _VALUE]

    def add_class(self) -> None:
        self._table = np.pad(self._table, ((0, 1), (0, 0)))

    def logits(self, scores: Floats) -> Floats:
        logits: Floats = scores * self._table[0, _VALUE] + self._table[1:, _VALUE]
        return logits

    def shares(self, scores: Floats) -> Floats:
        """Return what parts of a row's scores add to its logits."""
        return scores * self.scale

    def learn(self, scores: Floats, targets: Integers, calibrates: Mask) -> Floats:
        """Overwrite each row of scores with its logits, and then learn from it."""
        _learn(self._table, scores, targets, calibrates, self._takes_offsets)
        return scores

    def state(self) -> State:
        return {"calibration": self._table.copy()}

    def load(self, state: State) -> None:
        table = read(state, "calibration", np.float64, (None, 2), -1e30, 1e30)
        require(len(table) and table[0, _VALUE] > 0, "calibration", "has no positive scale")
        require(table[:, _CURVATURE].min() >= 0, "calibration", "has a negative curvature")
        self._table = table


@kernel
def _learn(table: Floats, scores: Floats, targets: Integers, samples: Mask, offsets: bool) -> None:
    n_classes = scores.shape[1]
    scaled = np.empty(n_classes)
    odds = np.empty(n_classes)
    for row in range(len(scores)):
        top = -math.inf
        for k in range(n_classes):
            scaled[k] = scores[row, k] * table[0, _VALUE]
            scores[row, k] = scaled[k] + table[1 + k, _VALUE]
            top = max(top, scores[row, k])
        target = targets[row]
        if not (samples[row] and 0 <= target < n_classes):
            continue

        total = 0.0
        for k in range(n_classes):
            odds[k] = 1.0 if scores[row, k] == top else math.exp(scores[row, k] - top)
            total += odds[k]
        slope = square = 0.0
        for k in range(n_classes):
            chance = odds[k] / total
            gap = scaled[k] - scaled[target]
            slope += chance * gap
            square += chance * gap * gap
            curvature = _MEMORY * table[1 + k, _CURVATURE] + chance * (1.0 - chance)
            table[1 + k, _CURVATURE] = curvature
            table[1 + k, _VALUE] += offsets * ((k == target) - chance) / (_OFFSET_PRIOR + curvature)

        # The scale moves by a bounded ratio: it stays positive, and no outlier can wreck it.
        variance = min(max(square - slope * slope, 0.0), _LARGEST_CURVATURE)
        curvature = _MEMORY * table[0, _CURVATURE] + variance
        step = -slope / (_SCALE_PRIOR + curvature)
        step = min(max(step, -_LARGEST_SCALE_STEP), _LARGEST_SCALE_STEP)
        table[0, _CURVATURE] = curvature
        table[0, _VALUE] = min(max(table[0, _VALUE] * (1 + step), _SCALE_RANGE[0]), _SCALE_RANGE[1])
