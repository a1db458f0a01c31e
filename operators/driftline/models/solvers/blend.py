"""The blend's table of features.

A feature's row holds LSLDA's diagonal evidence and weights, and how often each class had it, which
is what IIS keeps. LSLDA discriminates well but is slow to trust a rare feature. The counts give a
vote after one sighting.
"""

from typing import Self

import numpy as np

from driftline.models.solvers import _blend, summaries
from driftline.models.solvers.diagonal import DiagonalRows
from driftline.models.solvers.solver import CONSTANT, NEVER, Solver
from driftline.models.spec import ModelSpec
from driftline.models.state import State, has_evidence, read, read_table, require, write_table
from driftline.rows import Floats, Integers, Mask, Rows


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
        return self._of_known_classes(
            summaries.of_rows(self._table, self._constant, self._unit, rows)
        )

    def learn(self, rows: Rows, targets: Integers, stop_from: int = NEVER) -> Floats:
        inputs, self._unit = _blend.learn(
            self._table,
            self._constant,
            self._unit,
            self._beta,
            self._ridge,
            rows,
            targets,
            stop_from,
        )
        return self._of_known_classes(inputs)

    def shares(self, row: Rows) -> Floats:
        return self._of_known_classes(
            summaries.of_entries(self._table, self._constant, self._unit, row)
        )

    def arrays(self) -> tuple[Floats, Floats, float]:
        """Return the table, the intercept's row and the unit, for a kernel."""
        return self._table, self._constant, self._unit

    def set_unit(self, unit: float) -> None:
        """Take the unit from a kernel that has learned into `arrays`."""
        self._unit = unit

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
        self._unit = read(state, "blend.unit", np.float64, (1,), 1, _blend.LARGEST_UNIT).item()
        self._table = read_table(state, "blend", np.float32, (len(self._table), width))
        require((state["blend.table"][:, 1::2] >= 0).all(), "blend.table", "has a negative count")

    def _of_known_classes(self, inputs: Floats) -> Floats:
        return np.ascontiguousarray(inputs[:, : self._n_classes])
