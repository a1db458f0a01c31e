"""LSLDA's rank-one step with only the diagonal of the scatter matrix, for hashed text."""

import math
from typing import NamedTuple, Self

import numpy as np

from driftline.jit import kernel, prefetch
from driftline.models.solvers.solver import LARGEST_UNIT, LOGITS_PER_FIT, Solver, longest_row
from driftline.models.spec import ModelSpec
from driftline.models.state import (
    State,
    has_evidence,
    read,
    read_table,
    require,
    with_column,
    write_table,
)
from driftline.rows import Floats, Integers, Mask, Rows

# The intercept is one more feature, which always has this value.
CONSTANT = 0.3
# Evidence stays within float32, and above 0, which marks a feature that was never learned.
LEAST_EVIDENCE, MOST_EVIDENCE = 1e-30, 1e38
# An error counts for at most this many standard deviations, so no weight can overflow.
LARGEST_SURPRISE = 100.0
# The table is larger than the cache, so rows are asked for this many entries before their turn.
LOOKAHEAD = 64


class DiagonalRows(NamedTuple):
    """A linear model as the diagonal solver keeps it, without the features that it never met."""

    features: Integers
    rows: Floats
    """A row for each feature, and last for the intercept."""
    n_classes: int

    @classmethod
    def of(
        cls, features: Integers, evidence: Floats, weights: Floats, events: float, offsets: Floats
    ) -> Self:
        """Take the linear model of another solver, with a row of `weights` for each class."""
        rows, classes = np.zeros((len(features) + 1, 1 + max(2, len(weights)))), len(weights)
        rows[:-1, 0] = evidence.clip(LEAST_EVIDENCE, MOST_EVIDENCE).astype(np.float32)
        rows[:-1, 1 : 1 + classes] = weights.T.clip(-1e30, 1e30).astype(np.float32)
        rows[-1, 0], rows[-1, 1 : 1 + classes] = events * CONSTANT**2, offsets / CONSTANT
        return cls(features, rows, classes)


class DiagonalSolver(Solver):
    """Keeps a float32 row for each feature: its evidence, then its weight for each class.

    A row always has room for two classes, so that the kernel can keep those in registers.
    Instead of decaying all evidence at each event, new evidence counts in a growing `unit`.
    """

    def __init__(self, spec: ModelSpec, n_features: int) -> None:
        super().__init__(spec)
        self._table = np.zeros((n_features, 3), np.float32)
        self._intercept = np.zeros(3)
        self._unit = 1.0
        self.n_classes = 0

    @classmethod
    def from_rows(cls, spec: ModelSpec, n_features: int, learned: DiagonalRows) -> Self:
        solver = cls(spec, n_features)
        features, rows, solver.n_classes = learned
        solver._table = np.zeros((n_features, rows.shape[1]), np.float32)
        solver._table[features], solver._intercept = rows[:-1], rows[-1].copy()
        return solver

    def add_class(self) -> None:
        self.n_classes += 1
        if self.n_classes > 2:
            self._table = with_column(self._table, self.n_classes)
            self._intercept = np.append(self._intercept, 0.0)

    def add_features(self, count: int) -> None:
        self._table = np.pad(self._table, ((0, count), (0, 0)))

    def scores(self, rows: Rows) -> Floats:
        scores = np.empty((len(rows), self.n_classes))
        _score(self._table, self._intercept, rows.starts, rows.indices, rows.values, scores)
        return scores

    def learn(self, rows: Rows, targets: Integers) -> Floats:
        scores = np.empty((len(targets), self.n_classes))
        self._unit = _learn(
            self._table, self._intercept, self._unit, self._beta, self._ridge,
            rows.starts, rows.indices, rows.values, targets, scores,
        )  # fmt: skip
        return scores

    def knows(self, indices: Integers) -> Mask:
        return has_evidence(self._table, indices)

    def rows(self) -> DiagonalRows:
        """Return what was learned, with the evidence in a unit of 1."""
        features = np.flatnonzero(self._table[:, 0])
        rows = np.vstack([self._table[features], self._intercept])
        rows[:, 0] = np.maximum(rows[:, 0] / self._unit, LEAST_EVIDENCE)
        return DiagonalRows(features, rows, self.n_classes)

    def state(self) -> State:
        return write_table("diagonal", self._table) | {
            "diagonal.intercept": self._intercept.copy(),
            "diagonal.unit": np.array([self._unit]),
        }

    def load(self, state: State, n_classes: int) -> None:
        width = 1 + max(2, n_classes)
        self.n_classes = n_classes
        self._intercept = read(state, "diagonal.intercept", np.float64, (width,))
        require(self._intercept[0] >= 0, "diagonal.intercept", "has negative evidence")
        self._unit = read(state, "diagonal.unit", np.float64, (1,), 1, LARGEST_UNIT).item()
        self._table = read_table(state, "diagonal", np.float32, (len(self._table), width))


@kernel
def _score(
    table: Floats, intercept: Floats, starts: Integers, indices: Integers, values: Floats,
    scores: Floats,
) -> None:  # fmt: skip
    gains, fits = np.empty(longest_row(starts)), np.empty(len(intercept))
    for row in range(len(scores)):
        start, stop = starts[row], starts[row + 1]
        ahead = indices[start + LOOKAHEAD :]
        _gather(table, indices[start:stop], values[start:stop], ahead, 1.0, gains, fits)
        for k in range(scores.shape[1]):
            scores[row, k] = LOGITS_PER_FIT * (fits[1 + k] + CONSTANT * intercept[1 + k])


@kernel
def _learn(
    table: Floats, intercept: Floats, unit: float, beta: float, ridge: float,
    starts: Integers, indices: Integers, values: Floats, targets: Integers, scores: Floats,
) -> float:  # fmt: skip
    n_classes, width = scores.shape[1], len(intercept)
    gains, fits = np.empty(longest_row(starts)), np.empty(width)
    for row in range(len(targets)):
        features = indices[starts[row] : starts[row + 1]]
        amounts = values[starts[row] : starts[row + 1]]
        ahead = indices[starts[row] + LOOKAHEAD :]
        spread = _gather(table, features, amounts, ahead, ridge * unit, gains, fits)
        for k in range(n_classes):
            fits[1 + k] += CONSTANT * intercept[1 + k]
            scores[row, k] = LOGITS_PER_FIT * fits[1 + k]
        if targets[row] < 0:
            continue

        gain = CONSTANT / (ridge * unit + intercept[0])
        spread = 1.0 + unit * (spread + gain * CONSTANT)
        limit = LARGEST_SURPRISE * math.sqrt(spread)
        steps = fits
        for k in range(n_classes):
            error = (k == targets[row]) - fits[1 + k]
            steps[1 + k] = min(max(error, -limit), limit) * unit / spread
            intercept[1 + k] += gain * steps[1 + k]
        unit /= beta
        intercept[0] += unit * CONSTANT**2
        _scatter(table, features, amounts, unit, gains, steps)
        if unit > LARGEST_UNIT:
            for feature in range(len(table)):
                if table[feature, 0] > 0:
                    table[feature, 0] = max(table[feature, 0] / unit, LEAST_EVIDENCE)
            intercept[0] /= unit
            unit = 1.0
    return unit


@kernel
def _gather(
    table: Floats, features: Integers, values: Floats, ahead: Integers,
    ridge: float, gains: Floats, fits: Floats,
) -> float:  # fmt: skip
    """Fill in each entry's gain and each class's fit, and return the sum of gain times value."""
    spread = first = second = 0.0
    for entry in range(len(features)):
        if entry < len(ahead):
            prefetch(table, ahead[entry])
        feature, value = features[entry], np.float64(values[entry])
        gain = value / (ridge + table[feature, 0])
        gains[entry] = gain
        spread += gain * value
        first += value * table[feature, 1]
        second += value * table[feature, 2]
    fits[1], fits[2] = first, second
    for column in range(3, len(fits)):
        fit = 0.0
        for entry in range(len(features)):
            fit += np.float64(values[entry]) * table[features[entry], column]
        fits[column] = fit
    return spread


@kernel
def _scatter(
    table: Floats, features: Integers, values: Floats, unit: float, gains: Floats, steps: Floats
) -> None:
    first, second = steps[1], steps[2]
    for entry in range(len(features)):
        feature, value, gain = features[entry], np.float64(values[entry]), gains[entry]
        evidence = table[feature, 0] + unit * value * value
        table[feature, 0] = min(max(evidence, LEAST_EVIDENCE), MOST_EVIDENCE)
        table[feature, 1] += gain * first
        table[feature, 2] += gain * second
    for column in range(3, len(steps)):
        step = steps[column]
        for entry in range(len(features)):
            table[features[entry], column] += gains[entry] * step
