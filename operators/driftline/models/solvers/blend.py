"""The blend's table of features.

A feature's row holds LSLDA's diagonal evidence and weights, and how often each class had it, which
is what IIS keeps. LSLDA discriminates well but is slow to trust a rare feature. The counts give a
vote after one sighting.
"""

import math
from typing import Self

import numpy as np

from driftline.jit import kernel
from driftline.models.solvers.diagonal import (
    CONSTANT,
    LARGEST_SURPRISE,
    LEAST_EVIDENCE,
    LOOKAHEAD,
    MOST_EVIDENCE,
    DiagonalRows,
)
from driftline.models.solvers.solver import Solver, longest_row, one_entry_each
from driftline.models.solvers.summaries import (
    FIT,
    GAINS,
    N_INPUTS,
    N_SCRATCH,
    N_SUMS,
    add_up,
    entry_shares,
    summarise,
)
from driftline.models.spec import ModelSpec
from driftline.models.state import State, has_evidence, read, read_table, require, write_table
from driftline.rows import Floats, Integers, Mask, Rows

# When the unit passes this, the table is scaled back and features with too low a count are dropped.
_LARGEST_UNIT = 4.0
_LEAST_COUNT = 0.05


class BlendSolver(Solver):
    """A solver whose score for a class is a vector of `N_INPUTS`, which the `Mixer` weighs.

    Class k has a float32 weight in column 2k and a count in column 2k + 1. The weights sum to 0
    over the classes, so class 0 needs none, and column 0 holds the evidence. Evidence and counts
    are in a growing `unit`, as in `DiagonalSolver`. `constant` is the intercept's row.
    """

    def __init__(self, spec: ModelSpec, n_features: int) -> None:
        super().__init__(spec)
        self._table = np.zeros((n_features, 4), np.float32)
        self._constant = np.zeros(4)
        self._unit = 1.0
        self._n_classes = 0

    @classmethod
    def from_rows(cls, spec: ModelSpec, n_features: int, learned: DiagonalRows) -> Self:
        """Take over LSLDA's weights. Each feature counts once, for the class that it favours."""
        solver = cls(spec, n_features)
        features, rows, solver._n_classes = learned
        evidence, weights = rows[:, 0], rows[:, 1:]
        # Column by column, as numpy's own sums depend on the CPU.
        weights = weights - (sum(weights.T) / weights.shape[1])[:, None]
        rows = np.zeros((len(rows), 2 * weights.shape[1]))
        rows[:, ::2], rows[:, 0] = weights, evidence
        rows[np.arange(len(features)), 2 * weights[:-1].argmax(axis=1) + 1] = 1.0
        solver._table = np.zeros((n_features, rows.shape[1]), np.float32)
        solver._table[features], solver._constant = rows[:-1], rows[-1].copy()
        return solver

    def add_class(self) -> None:
        self._n_classes = count = self._n_classes + 1
        if count > 2:
            features = np.flatnonzero(self._table[:, 0])
            table = np.zeros((len(self._table), 2 * count), np.float32)
            table[features, :-2] = self._table[features]
            # Fits are relative to 1 / count, and the new class has been 0 in every event so far.
            self._constant[2::2] += (1 / (count - 1) - 1 / count) / CONSTANT
            self._table = table
            self._constant = np.append(self._constant, [-1 / count / CONSTANT, 0.0])

    def add_features(self, count: int) -> None:
        self._table = np.pad(self._table, ((0, count), (0, 0)))

    def scores(self, rows: Rows) -> Floats:
        return self._summaries_and_sums(rows)[0]

    def learn(self, rows: Rows, targets: Integers) -> Floats:
        summaries = np.empty((len(rows), len(self._constant) // 2, N_INPUTS))
        self._unit = _learn(
            self._table, self._constant, self._unit, self._beta, self._ridge,
            rows.starts, rows.indices, rows.values, targets, summaries,
        )  # fmt: skip
        return self._of_known_classes(summaries)

    def shares(self, row: Rows) -> Floats:
        """Return each entry's part of the inputs. No entry has a part in the prior or length."""
        total = self._summaries_and_sums(row)[1][0]
        entries = self._summaries_and_sums(one_entry_each(row))[1][1:]
        return self._of_known_classes(entry_shares(entries, total))

    def knows(self, indices: Integers) -> Mask:
        return has_evidence(self._table, indices)

    def state(self) -> State:
        return write_table("blend", self._table) | {
            "blend.constant": self._constant.copy(),
            "blend.unit": np.array([self._unit]),
        }

    def load(self, state: State, n_classes: int) -> None:
        width = 2 * max(2, n_classes)
        self._n_classes = n_classes
        self._constant = read(state, "blend.constant", np.float64, (width,), -1e40, 1e40)
        counts = np.append(self._constant[1::2], self._constant[0])
        require(counts.min() >= 0, "blend.constant", "has a negative count")
        self._unit = read(state, "blend.unit", np.float64, (1,), 1, _LARGEST_UNIT).item()
        self._table = read_table(state, "blend", np.float32, (len(self._table), width))
        require((state["blend.table"][:, 1::2] >= 0).all(), "blend.table", "has a negative count")

    def _summaries_and_sums(self, rows: Rows) -> tuple[Floats, Floats]:
        summaries, sums = _score(
            self._table, self._constant, self._unit, rows.starts, rows.indices, rows.values
        )
        return self._of_known_classes(summaries), sums

    def _of_known_classes(self, summaries: Floats) -> Floats:
        return np.ascontiguousarray(summaries[:, : self._n_classes])


@kernel
def _score(
    table: Floats, constant: Floats, unit: float,
    starts: Integers, indices: Integers, values: Floats,
) -> tuple[Floats, Floats]:  # fmt: skip
    summaries = np.empty((len(starts) - 1, len(constant) // 2, N_INPUTS))
    sums = np.empty((len(starts) - 1, len(constant) // 2, N_SUMS))
    scratch = np.zeros((N_SCRATCH, longest_row(starts)))
    for row in range(len(summaries)):
        start, stop = starts[row], starts[row + 1]
        features, amounts, ahead = (
            indices[start:stop],
            values[start:stop],
            indices[start + LOOKAHEAD :],
        )
        add_up(table, constant, unit, 1.0, features, amounts, ahead, scratch, sums[row])
        summarise(constant, unit, stop - start, sums[row], summaries[row])
    return summaries, sums


@kernel
def _learn(
    table: Floats, constant: Floats, unit: float, beta: float, ridge: float,
    starts: Integers, indices: Integers, values: Floats, targets: Integers, summaries: Floats,
) -> float:  # fmt: skip
    n_classes = len(constant) // 2
    sums, steps = np.empty((n_classes, N_SUMS)), np.empty(n_classes)
    scratch = np.zeros((N_SCRATCH, longest_row(starts)))
    for row in range(len(targets)):
        start, stop, target = starts[row], starts[row + 1], targets[row]
        features, amounts, ahead = (
            indices[start:stop],
            values[start:stop],
            indices[start + LOOKAHEAD :],
        )
        spread = add_up(table, constant, unit, ridge, features, amounts, ahead, scratch, sums)
        summarise(constant, unit, stop - start, sums, summaries[row])
        if not 0 <= target < n_classes:
            continue

        gain = CONSTANT / (ridge * unit + constant[0])
        spread = 1.0 + unit * (spread + gain * CONSTANT)
        limit = LARGEST_SURPRISE * math.sqrt(spread)
        for k in range(1, n_classes):
            error = (k == target) - 1.0 / n_classes - summaries[row, k, FIT]
            steps[k] = min(max(error, -limit), limit) * unit / spread
            constant[2 * k] += gain * steps[k]
        unit /= beta
        constant[0] += unit * CONSTANT**2
        constant[2 * target + 1] += unit
        _scatter(table, features, amounts, unit, scratch[GAINS], steps, target)
        if unit > _LARGEST_UNIT:
            _scale_back(table, constant, unit)
            unit = 1.0
    return unit


@kernel
def _scatter(
    table: Floats, features: Integers, values: Floats, unit: float,
    gains: Floats, steps: Floats, target: int,
) -> None:  # fmt: skip
    step, column = steps[1], 2 * target + 1
    for entry in range(len(features)):
        feature, value = features[entry], np.float64(values[entry])
        evidence = table[feature, 0] + unit * value * value
        table[feature, 0] = min(max(evidence, LEAST_EVIDENCE), MOST_EVIDENCE)
        table[feature, 2] += gains[entry] * step
        table[feature, column] += unit
    for k in range(2, len(steps)):
        for entry in range(len(features)):
            table[features[entry], 2 * k] += gains[entry] * steps[k]


@kernel
def _scale_back(table: Floats, constant: Floats, unit: float) -> None:
    """Return to a unit of 1, and free the rows of features that are all but forgotten."""
    # Listed first, as a branch on each row would be mispredicted again and again.
    learned, found = np.empty(len(table), np.uint32), 0
    for feature in range(len(table)):
        learned[found] = feature
        found += table[feature, 0] != 0
    for feature in learned[:found]:
        table[feature, 0] = max(table[feature, 0] / unit, LEAST_EVIDENCE)
        count = 0.0
        for column in range(1, len(constant), 2):
            table[feature, column] /= unit
            count += table[feature, column]
        if count < _LEAST_COUNT:
            for column in range(len(constant)):
                table[feature, column] = 0.0
    constant[0] /= unit
    for column in range(1, len(constant), 2):
        constant[column] /= unit
