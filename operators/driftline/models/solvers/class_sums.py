"""What IIS remembers: the sum of each class's events, and the paper's iterated directions.

Both are dense, yet an event must cost only its non-zeros. So a table holds K + J base vectors, K
class sums and J remainders, beside the Gram matrix of them all. A direction is a row of
coefficients over those vectors, and the paper's iteration changes nothing but the coefficients.
"""

import numpy as np

from driftline.models.solvers.solver import LARGEST_UNIT
from driftline.models.state import State, read, read_table, with_column, write_table
from driftline.rows import Floats


class ClassSums:
    """The arrays that the kernels work on. All count events in a growing `unit`.

    A row of `table` is the weight of the events that had this feature, then the base vectors.
    """

    def __init__(self, n_features: int) -> None:
        self.table: Floats = np.zeros((n_features, 1))
        self.gram: Floats = np.zeros((0, 0))
        self.directions: Floats = np.zeros((0, 0))
        self.counts: Floats = np.zeros(0)
        self.unit = 1.0

    def add_class(self) -> None:
        self._add_base_vector(len(self.counts))
        self.counts = np.append(self.counts, 0.0)

    def add_direction(self) -> None:
        self._add_base_vector(len(self.gram))
        self.directions = np.pad(self.directions, ((0, 1), (0, 0)))
        self.directions[-1, -1] = 1.0

    def add_features(self, count: int) -> None:
        self.table = np.pad(self.table, ((0, count), (0, 0)))

    def state(self) -> State:
        return write_table("iis", self.table) | {
            "iis.gram": self.gram.copy(),
            "iis.directions": self.directions.copy(),
            "iis.counts": self.counts.copy(),
            "iis.unit": np.array([self.unit]),
        }

    def load(self, state: State, n_classes: int, n_directions: int) -> None:
        size = n_classes + n_directions
        self.gram = read(state, "iis.gram", np.float64, (size, size))
        self.directions = read(state, "iis.directions", np.float64, (n_directions, size))
        self.counts = read(state, "iis.counts", np.float64, (n_classes,), low=0)
        self.unit = read(state, "iis.unit", np.float64, (1,), 1, LARGEST_UNIT).item()
        self.table = read_table(state, "iis", np.float64, (len(self.table), 1 + size))

    def _add_base_vector(self, place: int) -> None:
        self.table = with_column(self.table, 1 + place)
        self.gram = np.insert(np.insert(self.gram, place, 0.0, axis=0), place, 0.0, axis=1)
        self.directions = np.insert(self.directions, place, 0.0, axis=1)
