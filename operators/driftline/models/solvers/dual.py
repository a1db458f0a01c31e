"""LSLDA in the paper's covariance-free form, for far more features than events."""

import math

import numpy as np

from driftline.models.solvers import _dual
from driftline.models.solvers._dual import MOST_STEPS, refactoring_is_due
from driftline.models.solvers.solver import CLEAR_MISS, NEVER, Solver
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
        self._window = Rows(np.zeros(1, np.int64), np.empty(0, np.uint32), np.empty(0))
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
        scores = np.empty((len(rows), len(self._mix) - 1))
        scratch = np.zeros(len(self._scratch))
        for row in range(len(rows)):
            products = _dual.products(self._window, _merged(rows[row : row + 1]), scratch)
            scores[row] = _dual.score(self._mix, products[:-1])
        return scores

    def learn(self, rows: Rows, targets: Integers, stop_from: int = NEVER) -> Floats:
        scores = np.empty((len(targets), len(self._mix) - 1))
        for row, target in enumerate(targets.tolist()):
            event = _merged(rows[row : row + 1])
            products = _dual.products(self._window, event, self._scratch)
            scores[row] = _dual.score(self._mix, products[:-1])
            if target >= 0:
                if row >= stop_from and scores[row].max() - scores[row, target] > CLEAR_MISS:
                    return scores[:row]
                self._remember(event, target, products)
                ridge_left = self._beta ** (self._steps + 1)
                if refactoring_is_due(self._steps + 1, len(self._targets), ridge_left):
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
            event = _merged(window[row : row + 1])
            products = _dual.products(self._window, event, self._scratch)
            self._remember(event, target, products)
            if row + 1 == restarted:
                self._restart()
            elif row >= restarted:
                self._step()

    def _remember(self, event: Rows, target: int, products: Floats) -> None:
        size = len(self._targets)
        if size == len(self._gram):
            more = min(max(size, 16), self._mix.shape[1] - size)
            self._gram = np.pad(self._gram, (0, more))
            self._factor = np.pad(self._factor, (0, more))
        self._gram[size, : size + 1] = products
        self._targets.append(target)
        self._window = _appended(self._window, event.indices, event.values)

    def _step(self) -> None:
        self._steps += 1
        size = len(self._targets)
        noise = self._ridge * self._beta**self._steps
        _dual.step(self._factor, self._mix, self._gram[size - 1, :size], noise, self._targets[-1])

    def _restart(self) -> None:
        """Drop the oldest events, and solve for the rest with the whole ridge."""
        size = len(self._targets)
        kept = min(size, self._kept)
        self._gram[:kept, :kept] = self._gram[size - kept : size, size - kept : size]
        self._window, self._targets = self._window[-kept:], self._targets[-kept:]
        self._steps = 0
        _dual.restart(self._factor, self._mix, self._gram, self._targets, self._beta, self._ridge)


def _merged(row: Rows) -> Rows:
    """Add up the values of a repeated index. Left to cancel later, they could spoil `gram`."""
    row = row.trimmed()
    indices, places = np.unique(row.indices, return_inverse=True)
    values = np.bincount(places, row.values).astype(np.float64)
    return Rows(np.array([0, len(indices)]), indices, values)


def _appended(window: Rows, indices: Integers, values: Floats) -> Rows:
    """Add a row in the spare room behind the last, making as much room again when it runs out."""
    if window.starts[-1] + len(indices) > len(window.indices):
        window = window.trimmed()
        spare = (0, len(window.indices) + len(indices))
        window = Rows(window.starts, np.pad(window.indices, spare), np.pad(window.values, spare))
    span = slice(window.starts[-1], window.starts[-1] + len(indices))
    window.indices[span], window.values[span] = indices, values
    return Rows(np.append(window.starts, span.stop), window.indices, window.values)
