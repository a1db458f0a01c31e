"""IIS as a classifier: the nearest class mean in its subspace, with rare features weighted up."""

import math

import numpy as np

from driftline.jit import kernel
from driftline.models.solvers.class_sums import ClassSums, absorb, normalise, products
from driftline.models.solvers.linear import dot
from driftline.models.solvers.solver import (
    ABSENT_SCORE,
    LEAST_SHARE,
    Solver,
    in_float64,
    one_entry_each,
)
from driftline.models.spec import ModelSpec
from driftline.models.state import State, has_evidence, read
from driftline.rows import Floats, Integers, Mask, Rows

# Added to a feature's count of events before the count is inverted.
_PRIOR_COUNT = 3.0
_SPREAD_MEMORY = 0.99
_LOGITS_PER_SPREAD = 2.0


class CentroidSolver(Solver):
    """Scores by distance in all K - 1 directions, relative to the recent spread of the scores."""

    def __init__(self, spec: ModelSpec, n_features: int) -> None:
        super().__init__(spec)
        self._iterative = spec.solver == "iterative"
        self._sums = ClassSums(n_features)
        self._spread = np.zeros(2)  # A forgetting sum, and its weight.

    def add_class(self) -> None:
        self._sums.add_class()
        if self._iterative and len(self._sums.counts) > 1:
            self._sums.add_direction()

    def add_features(self, count: int) -> None:
        self._sums.add_features(count)

    def scores(self, rows: Rows) -> Floats:
        return self._scores(in_float64(rows), weigh=True)

    def learn(self, rows: Rows, targets: Integers) -> Floats:
        rows, sums = in_float64(rows), self._sums
        scores = np.zeros((len(targets), len(sums.counts)))
        sums.unit = _learn(
            sums.table, sums.gram, sums.directions, sums.counts, sums.unit, self._beta,
            self._spread, rows.starts, rows.indices, rows.values, targets, scores,
        )  # fmt: skip
        return scores

    def knows(self, indices: Integers) -> Mask:
        return has_evidence(self._sums.table, indices)

    def shares(self, row: Rows) -> Floats:
        row = in_float64(row).trimmed()
        values = _weighted(self._sums.table, self._sums.unit, row.indices, row.values)
        entries = one_entry_each(Rows(row.starts, row.indices, values))
        scores = self._scores(entries, weigh=False)
        return scores[1:] - scores[:1]

    def state(self) -> State:
        return self._sums.state() | {"iis.spread": self._spread.copy()}

    def load(self, state: State, n_classes: int) -> None:
        self._sums.load(state, n_classes, max(n_classes - 1, 0) if self._iterative else 0)
        self._spread = read(state, "iis.spread", np.float64, (2,), low=0)

    def _scores(self, rows: Rows, weigh: bool) -> Floats:
        sums = self._sums
        return _score(
            sums.table, sums.gram, sums.directions, sums.counts, sums.unit, self._spread,
            rows.starts, rows.indices, rows.values, weigh,
        )  # fmt: skip


@kernel
def _score(
    table: Floats, gram: Floats, directions: Floats, counts: Floats, unit: float, spread: Floats,
    starts: Integers, indices: Integers, values: Floats, weigh: bool,
) -> Floats:  # fmt: skip
    scores = np.zeros((len(starts) - 1, len(counts)))
    for row in range(len(scores)):
        features = indices[starts[row] : starts[row + 1]]
        amounts = values[starts[row] : starts[row + 1]]
        if weigh:
            amounts = _weighted(table, unit, features, amounts)
        _closeness(gram, directions, counts, products(table, features, amounts), scores[row])
        _standardise(scores[row], counts, spread)
    return scores


@kernel
def _learn(
    table: Floats, gram: Floats, directions: Floats, counts: Floats, unit: float, beta: float,
    spread: Floats, starts: Integers, indices: Integers, values: Floats, targets: Integers,
    scores: Floats,
) -> float:  # fmt: skip
    for row in range(len(targets)):
        features = indices[starts[row] : starts[row + 1]]
        amounts = _weighted(table, unit, features, values[starts[row] : starts[row + 1]])
        _closeness(gram, directions, counts, products(table, features, amounts), scores[row])
        deviation = _standardise(scores[row], counts, spread)
        if 0 <= targets[row] < len(counts):
            if deviation > 1e-100:
                # One wild event must not flatten the scores of the next thousand.
                limit = 100.0 * spread[0] if spread[0] > 0 else deviation
                spread[0] = _SPREAD_MEMORY * spread[0] + min(deviation, limit)
                spread[1] = _SPREAD_MEMORY * spread[1] + 1.0
            target = np.int64(targets[row])
            unit = absorb(table, gram, directions, counts, unit, beta, features, amounts, target)
    return unit


@kernel
def _weighted(table: Floats, unit: float, indices: Integers, values: Floats) -> Floats:
    """Weight by the root of the inverse document frequency, and keep the row's length."""
    weighted = np.empty(len(values))
    for entry in range(len(values)):
        weighted[entry] = values[entry] / math.sqrt(_PRIOR_COUNT + table[indices[entry], 0] / unit)
    square = dot(weighted, weighted)
    scale = math.sqrt(dot(values, values) / square) if square > 0 else 0.0
    for entry in range(len(values)):
        weighted[entry] *= scale
    return weighted


@kernel
def _closeness(
    gram: Floats, directions: Floats, counts: Floats, overlaps: Floats, scores: Floats
) -> None:
    """Fill in minus half the squared distance to each class's mean, up to a common term."""
    if not len(directions):
        # The exact subspace holds all differences of the means, so projecting changes nothing.
        for k in range(len(counts)):
            scores[k] = (overlaps[k] - 0.5 * gram[k, k] / counts[k]) / counts[k]
    axis, image = np.empty(len(gram)), np.empty(len(gram))
    for j in range(len(directions)):
        normalise(gram, directions[j], axis, image)
        position = dot(axis, overlaps)
        for k in range(len(counts)):
            mean = image[k] / counts[k]
            scores[k] += mean * (position - 0.5 * mean)


@kernel
def _standardise(scores: Floats, counts: Floats, spread: Floats) -> float:
    """Centre and scale the scores of the classes that are present. Return their deviation."""
    least = LEAST_SHARE * counts.sum()
    total = present = deviation = 0.0
    for k in range(len(counts)):
        if counts[k] > least:
            total += scores[k]
            present += 1.0
    scale = _LOGITS_PER_SPREAD * spread[1] / spread[0] if spread[0] > 0 else 0.0
    for k in range(len(counts)):
        if counts[k] > least:
            centred = scores[k] - total / present
            deviation += abs(centred) / present
            scores[k] = scale * centred
        else:
            scores[k] = ABSENT_SCORE
    return deviation
