"""A solver with its calibration: the model as the pipeline and the River classifiers use it."""

from typing import Self

import numpy as np

from driftline.models.calibration import Calibration
from driftline.models.diagonal import DiagonalSolver
from driftline.models.spec import ModelSpec
from driftline.models.state import State
from driftline.rows import Floats, Integers, Mask, Rows


class Learner:
    """Learns classes `0..n_classes - 1` from rows whose indices lie below `n_features`."""

    def __init__(self, spec: ModelSpec, n_features: int) -> None:
        spec.check()
        self._solver = DiagonalSolver(spec.beta, spec.ridge, n_features)
        self._calibration = Calibration()

    @property
    def n_classes(self) -> int:
        return self._calibration.n_classes

    def add_class(self) -> None:
        self._solver.add_class()
        self._calibration.add_class()

    def logits(self, rows: Rows) -> Floats:
        return self._calibration.logits(self._solver.scores(rows))

    def learn(self, rows: Rows, targets: Integers, samples: Mask) -> Floats:
        return self._calibration.learn(self._solver.learn(rows, targets), targets, samples)

    def unseen(self, rows: Rows) -> int:
        return int(np.count_nonzero(~self._solver.knows(rows.trimmed().indices)))

    def contributions(self, row: Rows) -> tuple[Floats, Floats]:
        row = row.trimmed()
        shares = self._solver.slopes(row.indices) * row.values[:, None] * self._calibration.scale
        return shares, self.logits(row)[0] - shares.sum(axis=0)

    def capacity_problem(self, rows: Rows) -> str | None:
        return None

    def state(self) -> State:
        return self._calibration.state() | self._solver.state()

    @classmethod
    def restore(cls, spec: ModelSpec, n_features: int, state: State) -> Self:
        learner = cls(spec, n_features)
        learner._calibration.load(state)
        learner._solver.load(state, learner.n_classes)
        return learner


def softmax(logits: Floats) -> Floats:
    """Return the probabilities for logits whose last axis is the classes."""
    logits = np.asarray(logits, np.float64)
    odds: Floats = np.exp(logits - logits.max(axis=-1, keepdims=True, initial=-np.inf))
    odds /= odds.sum(axis=-1, keepdims=True)
    return odds


def warm_up(spec: ModelSpec) -> None:
    """Compile, or load from the cache, every kernel that a pipeline with this spec can reach."""
    learner = Learner(spec, 1)
    learner.add_class()
    learner.learn(Rows.empty(1), np.zeros(1, np.int32), np.ones(1, np.bool_))
