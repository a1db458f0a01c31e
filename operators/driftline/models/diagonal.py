"""LSLDA's rank-one step with only the diagonal of the scatter matrix, for hashed text."""

import math

import numpy as np

from driftline.jit import kernel
from driftline.models.state import State, read
from driftline.rows import Floats, Integers, Rows

_INTERCEPT = 0.1
_LOGITS_PER_SCORE = 6.0
_LARGEST_UNIT = 2.0**20
_LEAST_EVIDENCE, _MOST_EVIDENCE = 1e-30, 1e38
_LARGEST_SURPRISE = 100.0


class DiagonalSolver:
    """A float32 row for each feature: its evidence, then its weight for each class."""

    def __init__(self, beta: float, ridge: float, n_features: int) -> None:
        self._beta, self._ridge = float(beta), float(ridge)
        self._table = np.zeros((n_features + 1, 1), np.float32)  # The intercept's row is last.
        self._unit = 1.0

    def add_class(self) -> None:
        touched = np.flatnonzero(self._table[:, 0])
        table = np.zeros((len(self._table), self._table.shape[1] + 1), np.float32)
        table[touched, :-1] = self._table[touched]
        self._table = table

    def scores(self, rows: Rows) -> Floats:
        return self.learn(rows, np.full(len(rows), -1, np.int32))

    def learn(self, rows: Rows, targets: Integers) -> Floats:
        scores = np.empty((len(targets), self._table.shape[1] - 1))
        self._unit = _learn(
            self._table, self._unit, self._beta, self._ridge,
            rows.starts, rows.indices, rows.values, targets, scores,
        )  # fmt: skip
        return scores

    def knows(self, indices: Integers) -> Floats:
        return self._table[indices, 0] > 0

    def slopes(self, indices: Integers) -> Floats:
        return self._table[indices, 1:].astype(np.float64) * _LOGITS_PER_SCORE

    def state(self) -> State:
        touched = np.flatnonzero(self._table[:, 0])
        return {
            "diagonal.indices": touched.astype(np.uint32),
            "diagonal.table": self._table.take(touched, axis=0),
            "diagonal.unit": np.array([self._unit]),
        }

    def load(self, state: State, n_classes: int) -> None:
        size = len(self._table)
        touched = read(state, "diagonal.indices", np.uint32, (None,), 0, size - 1)
        self._table = np.zeros((size, 1 + n_classes), np.float32)
        self._table[touched] = read(
            state, "diagonal.table", np.float32, (len(touched), 1 + n_classes)
        )
        self._unit = read(state, "diagonal.unit", np.float64, (1,), 1, _LARGEST_UNIT).item()


@kernel
def _learn(table, unit, beta, ridge, starts, indices, values, targets, scores):
    n_classes = scores.shape[1]
    last = len(table) - 1
    longest = 0
    for row in range(len(targets)):
        longest = max(longest, starts[row + 1] - starts[row])
    gains = np.empty(longest)
    steps = np.empty(n_classes)
    for row in range(len(targets)):
        start, stop = starts[row], starts[row + 1]
        floor = ridge * unit
        gain = unit * _INTERCEPT / (floor + table[last, 0])
        spread = 1.0 + gain * _INTERCEPT
        for entry in range(start, stop):
            x = np.float64(values[entry])
            gains[entry - start] = unit * x / (floor + table[indices[entry], 0])
            spread += gains[entry - start] * x
        for k in range(n_classes):
            score = _INTERCEPT * table[last, 1 + k]
            for entry in range(start, stop):
                score += np.float64(values[entry]) * table[indices[entry], 1 + k]
            scores[row, k] = score * _LOGITS_PER_SCORE
            limit = _LARGEST_SURPRISE * math.sqrt(spread)
            steps[k] = min(max((k == targets[row]) - score, -limit), limit) / spread
        if targets[row] < 0:
            continue
        unit /= beta
        table[last, 0] += unit * _INTERCEPT * _INTERCEPT
        for k in range(n_classes):
            table[last, 1 + k] += gain * steps[k]
        for entry in range(start, stop):
            j, x = indices[entry], np.float64(values[entry])
            table[j, 0] = min(max(table[j, 0] + unit * x * x, _LEAST_EVIDENCE), _MOST_EVIDENCE)
            for k in range(n_classes):
                table[j, 1 + k] += gains[entry - start] * steps[k]
        if unit > _LARGEST_UNIT:
            for i in range(len(table)):
                if table[i, 0] > 0:
                    table[i, 0] = max(table[i, 0] / unit, _LEAST_EVIDENCE)
            unit = 1.0
    return unit
