"""Exact LSLDA from the whole scatter matrix, for up to some hundreds of features."""

import math

import numpy as np

from driftline.jit import kernel
from driftline.models.solvers.diagonal import DiagonalRows
from driftline.models.solvers.discriminant import fit_rule
from driftline.models.solvers.linear import (
    add_multiple,
    dot,
    extend,
    refactoring_is_due,
    solve,
    update,
)
from driftline.models.solvers.solver import Solver, in_float64
from driftline.models.spec import ModelSpec
from driftline.models.state import State, read, read_features, require
from driftline.rows import Floats, Integers, Mask, Rows

FULL_LIMIT = 1024
AUTO_LIMIT = 256
TOO_MANY_FEATURES = (
    f"The 'full' solver holds at most {FULL_LIMIT:,} distinct features, and this input has more, "
    "as text and URLs do. Use the solver 'auto' (the default) or 'diagonal'."
)

# The clock: the weight of all events, the steps since refactoring, the share of the ridge left.
_EVENTS, _STEPS, _RIDGE_LEFT = 0, 1, 2
# A rank-one step on so large an error would cancel digits, so the solver refactors instead.
_WILD_ERROR = 1e3


class FullSolver(Solver):
    """Keeps the weighted moments of an event's p features followed by its one-hot target.

    `mean` has p + K entries, and `scatter` those p + K rows of the centred scatter matrix, cut to
    the p columns of the features. `factor` is that of the first p rows plus the ridge.
    Under `auto`, `learn` stops short of the first row that needs more than `AUTO_LIMIT` features.
    Otherwise features past `FULL_LIMIT` are ignored.
    """

    takes_offsets = False  # The LDA rule has its own, from the shares of the classes.

    def __init__(self, spec: ModelSpec, n_features: int) -> None:
        super().__init__(spec)
        self._n_features = n_features
        self._limit = AUTO_LIMIT if spec.solver == "auto" else FULL_LIMIT
        self._features: Integers = np.zeros(0, np.uint32)
        self._mean: Floats = np.zeros(0)
        self._scatter: Floats = np.zeros((0, 0))
        self._factor: Floats = np.zeros((0, 0))
        self._weights: Floats = np.zeros((0, 0))
        self._clock = np.array([0.0, 0.0, 1.0])
        self._rule = np.zeros((0, 1))

    def add_class(self) -> None:
        self._mean = np.append(self._mean, 0.0)
        self._scatter = np.insert(self._scatter, len(self._scatter), 0.0, axis=0)
        self._weights = np.insert(self._weights, len(self._weights), 0.0, axis=0)
        self._fit_rule()

    def add_features(self, count: int) -> None:
        self._n_features += count

    def scores(self, rows: Rows) -> Floats:
        rows = in_float64(rows)
        return _score(
            self._features, self._mean, self._weights, self._rule,
            rows.starts, rows.indices, rows.values,
        )  # fmt: skip

    def learn(self, rows: Rows, targets: Integers) -> Floats:
        rows = in_float64(rows)
        scores = np.empty((len(targets), len(self._weights)))
        row = scored = 0
        while True:
            stop_at_new = len(self._features) < FULL_LIMIT
            row = _learn(
                self._features, self._mean, self._scatter, self._factor, self._weights,
                self._rule, self._clock, self._beta, self._ridge,
                rows.starts, rows.indices, rows.values, targets, scores, row, scored, stop_at_new,
            )  # fmt: skip
            if row == len(targets):
                return scores
            new = np.setdiff1d(rows[row : row + 1].trimmed().indices, self._features)
            room = self._limit - len(self._features)
            if len(new) > room and self._limit == AUTO_LIMIT:
                return scores[:row]
            self._admit(new[:room])
            scored = row + 1

    def knows(self, indices: Integers) -> Mask:
        return np.isin(indices, self._features)

    def fits(self, rows: Rows) -> Floats:
        size = len(self._features)
        dense = np.zeros((len(rows), size))
        rows = in_float64(rows)
        for row, vector in enumerate(dense):
            span = slice(rows.starts[row], rows.starts[row + 1])
            _fill(vector, self._features, rows.indices[span], rows.values[span])
        return (dense - self._mean[:size]) @ self._weights.T + self._mean[size:]

    def has_room_for(self, rows: Rows) -> bool:
        """Tell whether every feature of these rows would get its place."""
        return len(np.union1d(rows.trimmed().indices, self._features)) <= self._limit

    def diagonal_rows(self) -> DiagonalRows:
        """Return the same weights, with only the diagonal of the moments."""
        size, events = len(self._features), self._clock[_EVENTS]
        mean, shares = self._mean[:size], self._mean[size:]
        evidence = self._scatter.diagonal() + events * mean**2
        offsets = shares - np.array([dot(weights, mean) for weights in self._weights])
        if events < size:
            # So far the intercept only tells which labels came first, and would be slow to unlearn.
            offsets[:] = 0.0
        return DiagonalRows.of(self._features, evidence, self._weights, events, offsets)

    def state(self) -> State:
        names = ("features", "mean", "scatter", "factor", "weights", "clock")
        return {f"full.{name}": getattr(self, f"_{name}").copy() for name in names}

    def load(self, state: State, n_classes: int) -> None:
        self._features = read_features(state, "full.features", self._n_features)
        size = len(self._features)
        require(size <= self._limit, "full.features", f"has more than {self._limit} entries")
        self._mean = read(state, "full.mean", np.float64, (size + n_classes,))
        self._scatter = read(state, "full.scatter", np.float64, (size + n_classes, size))
        self._factor = read(state, "full.factor", np.float64, (size, size))
        self._weights = read(state, "full.weights", np.float64, (n_classes, size))
        self._clock = read(state, "full.clock", np.float64, (3,), low=0)
        require((self._scatter.diagonal() >= 0).all(), "full.scatter", "has a negative variance")
        require((self._factor.diagonal() > 0).all(), "full.factor", "is singular")
        require(self._clock[_RIDGE_LEFT] > 0, "full.clock", "has no ridge left")
        self._fit_rule()
        require(np.isfinite(self._rule).all(), "full.clock", "disagrees with the moments")

    def _admit(self, new: Integers) -> None:
        """Add features that were 0 in every event so far, which leaves the solution as it is."""
        places = np.searchsorted(self._features, new)
        self._features = np.insert(self._features, places, new)
        self._mean = np.insert(self._mean, places, 0.0)
        self._weights = _with_zeros(self._weights, places[:0], places)
        self._scatter = _with_zeros(self._scatter, places, places)
        self._factor = _with_zeros(self._factor, places, places)
        slots = places + np.arange(len(new))
        self._factor[slots, slots] = math.sqrt(self._ridge * self._clock[_RIDGE_LEFT])

    def _fit_rule(self) -> None:
        n_classes, size = self._weights.shape
        self._rule = np.empty((n_classes, n_classes + 1))
        events = self._clock[_EVENTS]
        fit_rule(self._rule, self._weights, self._scatter[size:], self._mean[size:], events)


def _with_zeros(matrix: Floats, rows: Integers, columns: Integers) -> Floats:
    return np.ascontiguousarray(np.insert(np.insert(matrix, rows, 0, axis=0), columns, 0, axis=1))


@kernel
def _score(
    features: Integers, mean: Floats, weights: Floats, rule: Floats,
    starts: Integers, indices: Integers, values: Floats,
) -> Floats:  # fmt: skip
    n_classes, size = weights.shape
    scores = np.empty((len(starts) - 1, n_classes))
    centred, fits = np.empty(size), np.empty(n_classes)
    for row in range(len(scores)):
        start, stop = starts[row], starts[row + 1]
        _fill(centred, features, indices[start:stop], values[start:stop])
        add_multiple(centred, -1.0, mean)
        for k in range(n_classes):
            fits[k] = dot(weights[k], centred)
        for k in range(n_classes):
            scores[row, k] = dot(fits, rule[k]) + rule[k, n_classes]
    return scores


@kernel
def _learn(
    features: Integers, mean: Floats, scatter: Floats, factor: Floats, weights: Floats,
    rule: Floats, clock: Floats, beta: float, ridge: float,
    starts: Integers, indices: Integers, values: Floats, targets: Integers, scores: Floats,
    first: int, scored: int, stop_at_new: bool,
) -> int:  # fmt: skip
    """Stop at a row that is scored, but needs a place for a new feature to be learned."""
    n_classes, size = weights.shape
    centred = np.empty(size + n_classes)
    errors = np.empty(n_classes)
    for row in range(first, len(targets)):
        start, stop = starts[row], starts[row + 1]
        all_known = _fill(centred[:size], features, indices[start:stop], values[start:stop])
        for k in range(n_classes):
            centred[size + k] = k == targets[row]
        add_multiple(centred, -1.0, mean)
        for k in range(n_classes):
            errors[k] = dot(weights[k], centred)
        if row >= scored:
            for k in range(n_classes):
                scores[row, k] = dot(errors, rule[k]) + rule[k, n_classes]
        if targets[row] < 0:
            continue
        if stop_at_new and not all_known:
            return row

        wild = False
        for k in range(n_classes):
            errors[k] = centred[size + k] - errors[k]
            wild |= abs(errors[k]) > _WILD_ERROR
        weight = _add_event(mean, scatter, clock, beta, centred)
        if wild or refactoring_is_due(clock[_STEPS], size, clock[_RIDGE_LEFT]):
            _refactor(mean, scatter, factor, weights, ridge)
            clock[_STEPS], clock[_RIDGE_LEFT] = 0.0, 1.0
        else:
            # The paper's rank-one step, with the gain taken from the updated matrix.
            gain = centred[:size]
            update(factor, beta, weight, gain.copy())
            solve(factor, gain)
            for k in range(n_classes):
                add_multiple(weights[k], weight * errors[k], gain)
        fit_rule(rule, weights, scatter[size:], mean[size:], clock[_EVENTS])
    return len(targets)


@kernel
def _fill(vector: Floats, features: Integers, indices: Integers, values: Floats) -> bool:
    """Write a sparse row out in the order of `features`, and tell whether all of it had a place."""
    for slot in range(len(vector)):
        vector[slot] = 0.0
    all_known = True
    for entry in range(len(indices)):
        low, high = 0, len(features)
        while low < high:
            middle = (low + high) >> 1
            if features[middle] < indices[entry]:
                low = middle + 1
            else:
                high = middle
        if low < len(features) and features[low] == indices[entry]:
            vector[low] += values[entry]
        else:
            all_known = False
    return all_known


@kernel
def _add_event(mean: Floats, scatter: Floats, clock: Floats, beta: float, centred: Floats) -> float:
    """Take Welford's step with forgetting, and return the weight of the event's outer product."""
    events = beta * clock[_EVENTS] + 1.0
    weight = (events - 1.0) / events
    clock[_EVENTS] = events
    clock[_STEPS] += 1.0
    clock[_RIDGE_LEFT] *= beta
    add_multiple(mean, 1.0 / events, centred)
    for i in range(len(scatter)):
        scale = weight * centred[i]
        for j in range(scatter.shape[1]):
            scatter[i, j] = beta * scatter[i, j] + scale * centred[j]
    return float(weight)


@kernel
def _refactor(mean: Floats, scatter: Floats, factor: Floats, weights: Floats, ridge: float) -> None:
    size = len(factor)
    column = np.empty(size)
    for i in range(len(scatter)):
        vector = column[:i] if i < size else weights[i - size]
        # What is left of a quiet feature becomes 0 before it is subnormal, and slow.
        mean[i] *= abs(mean[i]) > 1e-100
        for j in range(size):
            scatter[i, j] *= abs(scatter[i, j]) > 1e-100
        for j in range(len(vector)):
            vector[j] = scatter[i, j]
        if i < size:
            extend(factor, vector, scatter[i, i] + ridge)
        else:
            solve(factor, vector)
