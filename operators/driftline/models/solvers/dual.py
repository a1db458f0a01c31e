"""LSLDA in the paper's covariance-free form, for far more features than events."""

import math

import numpy as np

from driftline.jit import kernel
from driftline.models.solvers.linear import (
    MOST_STEPS,
    add_multiple,
    dot,
    extend,
    refactoring_is_due,
    solve,
)
from driftline.models.solvers.solver import LOGITS_PER_FIT, Solver, in_float64
from driftline.models.spec import ModelSpec
from driftline.models.state import State, read, require
from driftline.rows import Floats, Integers, Mask, Rows

WINDOW = 1024
_LEAST_WEIGHT = 1e-12


class DualSolver(Solver):
    """Keeps recent events, and the weights as a combination of them.

    `gram` has the events' inner products below its diagonal. `mix` has a row of coefficients for
    each class, after one that fits a target of 1, from which the unpenalised intercept follows.
    """

    def __init__(self, spec: ModelSpec, n_features: int) -> None:
        super().__init__(spec)
        remembered = math.log(_LEAST_WEIGHT) / math.log(self._beta) if self._beta < 1 else WINDOW
        self._kept = min(WINDOW, math.ceil(remembered))
        self._window = in_float64(Rows.empty())
        self._targets: list[int] = []
        self._steps = 0
        self._gram = np.zeros((0, 0))
        self._factor = np.zeros((0, 0))
        self._mix = np.zeros((1, self._kept + MOST_STEPS))
        self._scratch = np.zeros(n_features)

    def add_class(self) -> None:
        self._mix = np.pad(self._mix, ((0, 1), (0, 0)))

    def add_features(self, count: int) -> None:
        self._scratch = np.zeros(len(self._scratch) + count)

    def scores(self, rows: Rows) -> Floats:
        rows = in_float64(rows)
        scores = np.empty((len(rows), len(self._mix) - 1))
        scratch = np.zeros(len(self._scratch))
        for row in range(len(rows)):
            products = self._products(*_merged(rows[row : row + 1]), scratch)
            _score(self._mix, products[:-1], scores[row])
        return scores

    def learn(self, rows: Rows, targets: Integers) -> Floats:
        rows = in_float64(rows)
        scores = np.empty((len(targets), len(self._mix) - 1))
        for row, target in enumerate(targets.tolist()):
            indices, values = _merged(rows[row : row + 1])
            products = self._products(indices, values, self._scratch)
            _score(self._mix, products[:-1], scores[row])
            if target >= 0:
                self._remember(indices, values, target, products)
                ridge_left = self._beta ** (self._steps + 1)
                if refactoring_is_due(self._steps + 1.0, len(self._targets), ridge_left):
                    self._restart()
                else:
                    self._step()
        return scores

    def knows(self, indices: Integers) -> Mask:
        return np.isin(indices, self._window.trimmed().indices)

    def state(self) -> State:
        window = self._window.trimmed()
        return {
            "dual.starts": window.starts,
            "dual.indices": window.indices.copy(),
            "dual.values": window.values.copy(),
            "dual.targets": np.array(self._targets, np.int32),
            "dual.classes": np.array([len(self._mix) - 1], np.int64),
            "dual.steps": np.array([self._steps], np.int64),
        }

    def load(self, state: State, n_classes: int) -> None:
        read(state, "dual.classes", np.int64, (1,), n_classes, n_classes)
        targets = read(state, "dual.targets", np.int32, (None,), 0, n_classes - 1)
        indices = read(state, "dual.indices", np.uint32, (None,), 0, len(self._scratch) - 1)
        values = read(state, "dual.values", np.float64, indices.shape, -1e30, 1e30)
        starts = read(state, "dual.starts", np.int64, (len(targets) + 1,), 0, len(indices))
        steps = read(state, "dual.steps", np.int64, (1,), 0, min(MOST_STEPS - 1, len(targets)))
        restarted = len(targets) - steps.item()
        require(restarted <= self._kept, "dual.targets", "is longer than the window")
        require((np.diff(starts) >= 0).all(), "dual.starts", "is not in ascending order")

        # The matrices are far larger than the window, so they are rebuilt by the same steps.
        self._mix = np.pad(self._mix, ((0, n_classes), (0, 0)))
        window = Rows(starts, indices, values)
        for row, target in enumerate(targets.tolist()):
            indices, values = _merged(window[row : row + 1])
            products = self._products(indices, values, self._scratch)
            self._remember(indices, values, target, products)
            if row + 1 == restarted:
                self._restart()
            elif row >= restarted:
                self._step()

    def _products(self, indices: Integers, values: Floats, scratch: Floats) -> Floats:
        window = self._window
        return _products(window.starts, window.indices, window.values, indices, values, scratch)

    def _remember(self, indices: Integers, values: Floats, target: int, products: Floats) -> None:
        size = len(self._targets)
        if size == len(self._gram):
            more = min(max(size, 16), self._mix.shape[1] - size)
            self._gram = np.pad(self._gram, (0, more))
            self._factor = np.pad(self._factor, (0, more))
        self._gram[size, : size + 1] = products
        self._targets.append(target)
        self._window = _appended(self._window, indices, values)

    def _step(self) -> None:
        self._steps += 1
        size = len(self._targets)
        noise = self._ridge * self._beta**self._steps
        _step(self._factor, self._mix, self._gram[size - 1, :size], noise, self._targets[-1])

    def _restart(self) -> None:
        """Drop the oldest events, and solve for the rest with the whole ridge."""
        size = len(self._targets)
        kept = min(size, self._kept)
        self._gram[:kept, :kept] = self._gram[size - kept : size, size - kept : size]
        self._window, self._targets = self._window[-kept:], self._targets[-kept:]
        self._steps = 0
        targets = np.array(self._targets, np.int64)
        _restart(self._factor, self._mix, self._gram, targets, self._beta, self._ridge)


def _merged(row: Rows) -> tuple[Integers, Floats]:
    """Add up the values of a repeated index. Left to cancel later, they could spoil `gram`."""
    row = row.trimmed()
    indices, places = np.unique(row.indices, return_inverse=True)
    return indices, np.bincount(places, row.values).astype(np.float64)


def _appended(window: Rows, indices: Integers, values: Floats) -> Rows:
    """Add a row in the spare room behind the last, making as much room again when it runs out."""
    if window.starts[-1] + len(indices) > len(window.indices):
        window = window.trimmed()
        spare = (0, len(window.indices) + len(indices))
        window = Rows(window.starts, np.pad(window.indices, spare), np.pad(window.values, spare))
    span = slice(window.starts[-1], window.starts[-1] + len(indices))
    window.indices[span], window.values[span] = indices, values
    return Rows(np.append(window.starts, span.stop), window.indices, window.values)


@kernel
def _products(
    starts: Integers, indices: Integers, values: Floats,
    new_indices: Integers, new_values: Floats, scratch: Floats,
) -> Floats:  # fmt: skip
    """Return a new row's inner product with each row, and last with itself."""
    for entry in range(len(new_indices)):
        scratch[new_indices[entry]] = new_values[entry]
    products = np.empty(len(starts))
    products[-1] = dot(new_values, new_values)
    for row in range(len(starts) - 1):
        features = indices[starts[row] : starts[row + 1]]
        amounts = values[starts[row] : starts[row + 1]]
        product = 0.0
        for entry in range(len(features)):
            product += amounts[entry] * scratch[features[entry]]
        products[row] = product
    for entry in range(len(new_indices)):
        scratch[new_indices[entry]] = 0.0
    return products


@kernel
def _score(mix: Floats, products: Floats, scores: Floats) -> None:
    ones = np.ones(len(products))
    total = dot(ones, mix[0])
    unexplained = (1.0 - dot(products, mix[0])) / total if total > 0 else 0.0
    for k in range(len(scores)):
        fit = dot(products, mix[1 + k]) + unexplained * dot(ones, mix[1 + k])
        scores[k] = LOGITS_PER_FIT * fit


@kernel
def _step(factor: Floats, mix: Floats, products: Floats, noise: float, target: int) -> None:
    """Take the paper's step W += t (y - Wᵀx)ᵀ / s, with t as a combination of the events."""
    size = len(products) - 1
    past = products[:size]
    explained = past.copy()
    solve(factor, explained)
    extend(factor, past.copy(), products[size] + noise)
    for column in range(len(mix)):
        wanted = column == 0 or column == 1 + target
        step = (wanted - dot(past, mix[column])) / factor[size, size] ** 2
        add_multiple(mix[column, :size], -step, explained)
        mix[column, size] = step


@kernel
def _restart(
    factor: Floats, mix: Floats, gram: Floats, targets: Integers, beta: float, ridge: float
) -> None:
    size = len(targets)
    for row in range(size):
        # An event of weight w acts as one whose ridge is 1 / w times as large.
        extend(factor, gram[row, :row].copy(), gram[row, row] + ridge / beta ** (size - 1 - row))
    for column in range(len(mix)):
        for row in range(size):
            mix[column, row] = column == 0 or column == 1 + targets[row]
        solve(factor, mix[column, :size])
