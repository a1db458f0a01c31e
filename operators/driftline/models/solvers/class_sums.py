"""What IIS remembers: the sum of each class's events, and the paper's iterated directions.

Both are dense, yet an event must cost only its non-zeros. So a table holds K + J base vectors, K
class sums and J remainders, beside the Gram matrix of them all. A direction is a row of
coefficients over those vectors, and the paper's iteration changes nothing but the coefficients.
"""

import math

import numpy as np

from driftline.jit import kernel
from driftline.models.solvers.linear import add_multiple, dot
from driftline.models.solvers.solver import LARGEST_UNIT, LEAST_SHARE
from driftline.models.state import State, read, read_table, with_column, write_table
from driftline.rows import Floats, Integers

# A vector whose squared length is this small beside its parts' is rounding error.
CANCELLED = 1e-12


class ClassSums:
    """The arrays that the kernels below work on. All count events in a growing `unit`.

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


@kernel
def products(table: Floats, indices: Integers, values: Floats) -> Floats:
    """Return a row's inner product with each base vector."""
    result = np.zeros(table.shape[1] - 1)
    for entry in range(len(indices)):
        for base in range(len(result)):
            result[base] += values[entry] * table[indices[entry], 1 + base]
    return result


@kernel
def normalise(gram: Floats, direction: Floats, axis: Floats, image: Floats) -> bool:
    """Fill in a direction's unit vector, and its inner product with each base vector.

    Both are zero, and the result is false, if the direction has no length.
    """
    parts = 0.0
    for base in range(len(gram)):
        image[base] = 0.0
    for base in range(len(gram)):
        add_multiple(image, direction[base], gram[base])
        parts += direction[base] * direction[base] * abs(gram[base, base])
    square = dot(direction, image)
    has_length = square > max(CANCELLED * parts, 1e-200)
    scale = 1.0 / math.sqrt(square) if has_length else 0.0
    for base in range(len(gram)):
        axis[base] = scale * direction[base]
        image[base] *= scale
    return has_length


@kernel
def absorb(
    table: Floats, gram: Floats, directions: Floats, counts: Floats, unit: float, beta: float,
    indices: Integers, values: Floats, target: int | np.int64,
) -> float:  # fmt: skip
    """Learn one event, and return the new unit."""
    unit /= beta
    counts[target] += unit
    for entry in range(len(indices)):
        table[indices[entry], 0] += unit
    _add_row(table, gram, directions, indices, values, target, unit)
    sound = True
    if len(directions):
        _iterate(table, gram, directions, counts, unit, indices, values)
        sound = _within(gram, 1e120) and _within(directions, 1e60)
    if unit > LARGEST_UNIT or not sound:
        _scale_back(table, gram, directions, counts, unit, sound)
        return 1.0
    return unit


@kernel
def _add_row(
    table: Floats, gram: Floats, directions: Floats,
    indices: Integers, values: Floats, base: int | np.int64, amount: float,
) -> None:  # fmt: skip
    """Add a row to one base vector. The later remainders offset that in their directions."""
    size = len(gram)
    first_remainder = size - len(directions)
    change = np.zeros(size)
    change[base] = amount
    for later in range(max(base + 1, first_remainder), size):
        change[later] = -dot(change, directions[later - first_remainder])

    # Entry by entry, so that an index that occurs twice meets its own earlier value.
    overlap = np.zeros(size)
    for entry in range(len(indices)):
        feature, value = indices[entry], values[entry]
        for i in range(size):
            overlap[i] += value * (table[feature, 1 + i] + 0.5 * value * change[i])
            table[feature, 1 + i] += value * change[i]
    for i in range(size):
        if change[i] != 0.0:
            for j in range(size):
                gram[i, j] += change[i] * overlap[j]
                gram[j, i] += change[i] * overlap[j]


@kernel
def _iterate(
    table: Floats, gram: Floats, directions: Floats, counts: Floats, unit: float,
    indices: Integers, values: Floats,
) -> None:  # fmt: skip
    """Take the paper's step. A direction is the sum of its steps, where the paper has the mean."""
    n_classes, size = len(counts), len(gram)
    events = counts.sum()
    axes, images = np.empty((len(directions), size)), np.empty((len(directions), size))
    for j in range(min(len(directions), n_classes - 1)):
        direction, image = directions[j], images[j]
        if not normalise(gram, direction, axes[j], image):
            _add_row(table, gram, directions, indices, values, n_classes + j, unit)
            for i in range(j):
                normalise(gram, directions[i], axes[i], images[i])
                add_multiple(direction, -dot(direction, images[i]), axes[i])
            return

        # Deflating the class means is the same as deflating the axis, and afterwards the step.
        for i in range(j - 1, -1, -1):
            add_multiple(image, -dot(axes[i], image), images[i])
        centre = image[:n_classes].sum() / events
        step = np.zeros(size)
        for k in range(n_classes):
            if counts[k] > LEAST_SHARE * events:
                step[k] = (image[k] / counts[k] - centre) / events
        for i in range(j):
            add_multiple(step, -dot(step, images[i]), axes[i])
        add_multiple(direction, unit, step)
        normalise(gram, direction, axes[j], image)


@kernel
def _within(matrix: Floats, limit: float) -> bool:
    within = True
    for i in range(matrix.shape[0]):
        for j in range(matrix.shape[1]):
            within &= abs(matrix[i, j]) < limit
    return within


@kernel
def _scale_back(
    table: Floats, gram: Floats, directions: Floats, counts: Floats, unit: float, sound: bool
) -> None:
    """Return to a unit of 1, with each direction written out in full, and without old rounding.

    Values that differ by dozens of magnitudes can leave directions unsound. Those start afresh.
    """
    n_classes, size = len(counts), len(gram)
    for i in range(size):
        for j in range(size):
            gram[i, j] = 0.0
    for feature in range(len(table)):
        if table[feature, 0] == 0.0:
            continue
        row = table[feature, 1:]
        for j in range(len(directions) - 1, -1, -1):
            row[n_classes + j] = dot(row, directions[j]) if sound else 0.0
        table[feature, 0] = max(table[feature, 0] / unit, 1e-100)
        for i in range(size):
            row[i] = row[i] / unit if abs(row[i]) > 1e-100 else 0.0
        for i in range(size):
            add_multiple(gram[i], row[i], row)
    for k in range(n_classes):
        counts[k] /= unit
    for j in range(len(directions)):
        for i in range(size):
            directions[j, i] = i == n_classes + j
