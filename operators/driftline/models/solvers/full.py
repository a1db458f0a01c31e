"""Exact LSLDA from the whole scatter matrix, for up to some hundreds of features."""

import math

import numpy as np

from driftline.models.solvers import _full
from driftline.models.solvers.diagonal import DiagonalRows
from driftline.models.solvers.solver import NEVER, Solver
from driftline.models.spec import ModelSpec
from driftline.models.state import Array, State, read, read_features, require
from driftline.rows import Floats, Integers, Mask, Rows

FULL_LIMIT = 1024
AUTO_LIMIT = 256
TOO_MANY_FEATURES = (
    f"The 'full' solver holds at most {FULL_LIMIT:,} distinct features, and this input has more, "
    "as text and URLs do. Use the solver 'auto' (the default) or 'diagonal'."
)

# The clock: the weight of all events, the steps since refactoring, the share of the ridge left.
_EVENTS, _STEPS, _RIDGE_LEFT = 0, 1, 2


class FullSolver(Solver):
    """Keeps the weighted moments of an event's p features followed by its one-hot target.

    `mean` has p + K entries, and `scatter` those p + K rows of the centred scatter matrix, cut to
    the p columns of the features. `factor` is that of the first p rows plus the ridge.
    Under `auto`, `learn` stops short of the first row that needs more than `AUTO_LIMIT` features.
    Otherwise features past `FULL_LIMIT` are ignored.
    """

    takes_offsets = False  # The LDA rule has its own, from the shares of the classes.
    is_outgrown = False
    """Whether `learn` stopped at a row for whose features `auto` has no room."""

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
        return _full.score(self._parts, rows)

    def learn(self, rows: Rows, targets: Integers, stop_from: int = NEVER) -> Floats:
        scores = np.empty((len(targets), len(self._weights)))
        row, is_miss = self._learn(rows, targets, scores, stop_from)
        while row < len(targets) and not is_miss:
            new = np.setdiff1d(rows[row : row + 1].trimmed().indices, self._features)
            room = self._limit - len(self._features)
            if len(new) > room and self._limit == AUTO_LIMIT:
                self.is_outgrown = True
                break
            self._admit(new[:room])
            # New features shift the order of the sums, so the row keeps the scores that it has.
            first_scores = scores[row].copy()
            later = max(1, stop_from - row)
            done, is_miss = self._learn(rows[row:], targets[row:], scores[row:], later)
            scores[row], row = first_scores, row + done
        return scores[:row]

    def knows(self, indices: Integers) -> Mask:
        return np.isin(indices, self._features)

    def fits(self, rows: Rows) -> Floats:
        size = len(self._features)
        centred = _full.dense(self._parts, rows) - self._mean[:size]
        return centred @ self._weights.T + self._mean[size:]

    def has_room_for(self, rows: Rows) -> bool:
        """Tell whether every feature of these rows would get its place."""
        return len(np.union1d(rows.trimmed().indices, self._features)) <= self._limit

    def diagonal_rows(self) -> DiagonalRows:
        """Return the same weights, with only the diagonal of the moments."""
        size, events = len(self._features), self._clock[_EVENTS]
        mean, shares = self._mean[:size], self._mean[size:]
        evidence = self._scatter.diagonal() + events * mean**2
        offsets = shares - _full.fits_of_mean(self._parts)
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

    @property
    def _parts(self) -> tuple[Array, ...]:
        moments = self._features, self._mean, self._scatter
        return *moments, self._factor, self._weights, self._rule, self._clock

    def _learn(
        self, rows: Rows, targets: Integers, scores: Floats, stop_from: int
    ) -> tuple[int, bool]:
        stop_at_new = len(self._features) < FULL_LIMIT
        return _full.learn(
            self._parts, self._beta, self._ridge, rows, targets, scores, stop_at_new, stop_from
        )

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
        n_classes = len(self._weights)
        self._rule = np.empty((n_classes, n_classes + 1))
        _full.fit_rule(self._parts)


def _with_zeros(matrix: Floats, rows: Integers, columns: Integers) -> Floats:
    return np.ascontiguousarray(np.insert(np.insert(matrix, rows, 0, axis=0), columns, 0, axis=1))
