"""What the `Learner` asks of a solver."""

from abc import ABC, abstractmethod

import numpy as np

from driftline.models.spec import ModelSpec
from driftline.models.state import State
from driftline.rows import Floats, Integers, Mask, Rows

# Least-squares fits of one-hot targets, times this, are about as steep as logits.
LOGITS_PER_FIT = 8.0
# A class with less than this share of the remembered events gets a score that cannot win.
LEAST_SHARE = 1e-9
ABSENT_SCORE = -1e6
# Tables forget by weighting each event more than the last. Past this weight they are scaled back.
LARGEST_UNIT = 2.0**20
# In a table, the intercept is one more feature, which always has this value.
CONSTANT = 0.3
# Evidence stays within float32, and above 0, which marks a feature that was never learned.
LEAST_EVIDENCE, MOST_EVIDENCE = 1e-30, 1e38
# An error counts for at most this many standard deviations, so no weight can overflow.
LARGEST_SURPRISE = 100.0
# A vector whose squared length is this small beside its parts' is rounding error.
CANCELLED = 1e-12
# A miss is clear if another class's score is so far above the target's.
CLEAR_MISS = 1.5
NEVER = 2**31 - 1


class Solver(ABC):
    """Gives each row a score for each class, on roughly the scale of logits."""

    #: Whether calibration may shift the boundaries between classes, or only scale the scores.
    takes_offsets = True

    def __init__(self, spec: ModelSpec) -> None:
        self._beta, self._ridge = float(spec.beta), float(spec.ridge)

    @abstractmethod
    def add_class(self) -> None:
        """Add a class of which no event was seen yet."""

    @abstractmethod
    def add_features(self, count: int) -> None:
        """Allow this many more feature indices."""

    @abstractmethod
    def scores(self, rows: Rows) -> Floats:
        """Score rows as `learn` would. It writes to no part of the solver, so threads can share."""

    @abstractmethod
    def learn(self, rows: Rows, targets: Integers, stop_from: int = NEVER) -> Floats:
        """Score each row, and then learn it unless its target is -1.

        From the row `stop_from` on, stop before a clear miss, and return the scores up to there.
        """

    @abstractmethod
    def knows(self, indices: Integers) -> Mask:
        """Tell which of these features were learned."""

    @abstractmethod
    def state(self) -> State:
        """Return a copy of everything that later results depend on."""

    @abstractmethod
    def load(self, state: State, n_classes: int) -> None:
        """Take over a stored state in a new solver, or raise `ValueError`."""

    def fits(self, rows: Rows) -> Floats:
        """Return the least-squares fit of each row's one-hot target. Only LSLDA has one."""
        return self.scores(rows) / LOGITS_PER_FIT

    def shares(self, row: Rows) -> Floats:
        """Return what each entry of one row adds to the scores of an empty row."""
        scores = self.scores(one_entry_each(row))
        return scores[1:] - scores[:1]


def one_entry_each(row: Rows) -> Rows:
    """Return an empty row, and then a row for each entry of this one."""
    row = row.trimmed()
    return Rows(np.arange(-1, len(row.indices) + 1).clip(0), row.indices, row.values)
