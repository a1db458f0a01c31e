"""The kernels of `ClassSums`."""

from libc.math cimport fabs, sqrt

from driftline.arrays cimport Batch
from driftline.models.solvers.linear cimport add_multiple, dot, fill, total

from numpy import empty

from driftline.models.solvers import solver

cdef double LARGEST_UNIT = solver.LARGEST_UNIT, LEAST_SHARE = solver.LEAST_SHARE
cdef double CANCELLED = solver.CANCELLED


def learn(class_sums, rows, Py_ssize_t target, double beta):
    """Learn rows of one class."""
    batch = Batch(rows, len(class_sums.table))
    sums = checked_sums(batch, class_sums)
    if not 0 <= target < sums.n_classes:
        raise ValueError(f"There is no class {target} among {sums.n_classes}.")
    with nogil:
        for at in range(batch.size):
            absorb(&sums, batch.row(at), target, beta)
    class_sums.unit = sums.unit


def products(class_sums, rows):
    """Return each row's inner product with each base vector."""
    batch = Batch(rows, len(class_sums.table))
    batch.is_scoring = True
    sums = checked_sums(batch, class_sums)
    result = empty((batch.size, sums.size))
    lines = batch.matrix(result, batch.size, sums.size)
    with nogil:
        for at in range(batch.size):
            multiply(&sums, batch.row(at), lines[at])
    return result


def axes(class_sums):
    """Return the unit vector of each direction."""
    arrays = Arrays()
    arrays.is_scoring = True
    sums = checked_sums(arrays, class_sums)
    result = empty((sums.n_directions, sums.size))
    sums.axes = arrays.matrix(result, sums.n_directions, sums.size)
    with nogil:
        for j in range(sums.n_directions):
            normalise(&sums, j)
    return result


cdef Sums checked_sums(Arrays arrays, class_sums) except *:
    cdef Py_ssize_t n_features = len(class_sums.table), n_classes = len(class_sums.counts)
    cdef Py_ssize_t n_directions = len(class_sums.directions), size = n_classes + n_directions
    return Sums(
        n_features, n_classes, n_directions, size,
        arrays.vector(class_sums.table, n_features * (1 + size)),
        arrays.matrix(class_sums.gram, size, size),
        arrays.matrix(class_sums.directions, n_directions, size),
        arrays.vector(class_sums.counts, n_classes), class_sums.unit,
        arrays.zero_matrix(n_directions, size), arrays.zero_matrix(n_directions, size),
        arrays.zeros(size), arrays.zeros(size),
    )


cdef void multiply(Sums* sums, Row row, double* products) noexcept nogil:
    """Fill in a row's inner product with each base vector."""
    fill(products, 0.0, sums.size)
    for entry in range(row.size):
        add_multiple(products, row.values[entry], row_of(sums, row.features[entry]) + 1, sums.size)


cdef bint normalise(Sums* sums, Py_ssize_t j) noexcept nogil:
    """Fill in direction j's unit vector, or axis, and its image: its product with each base vector.

    Both are zero, and the result is false, if the direction has no length.
    """
    direction, axis, image, parts = sums.directions[j], sums.axes[j], sums.images[j], 0.0
    fill(image, 0.0, sums.size)
    for base in range(sums.size):
        add_multiple(image, direction[base], sums.gram[base], sums.size)
        parts += direction[base] * direction[base] * fabs(sums.gram[base][base])
    square = dot(direction, image, sums.size)
    cdef bint has_length = square > max(CANCELLED * parts, 1e-200)
    scale = 1.0 / sqrt(square) if has_length else 0.0
    for base in range(sums.size):
        axis[base] = scale * direction[base]
        image[base] *= scale
    return has_length


cdef void absorb(Sums* sums, Row row, Py_ssize_t target, double beta) noexcept nogil:
    """Learn one event."""
    sums.unit /= beta
    sums.counts[target] += sums.unit
    for entry in range(row.size):
        row_of(sums, row.features[entry])[0] += sums.unit
    _add_row(sums, row, target)
    cdef bint is_sound = True
    if sums.n_directions:
        _iterate(sums, row)
        is_sound = _within(sums.gram[0], sums.size * sums.size, 1e120)
        is_sound &= _within(sums.directions[0], sums.n_directions * sums.size, 1e60)
    if sums.unit > LARGEST_UNIT or not is_sound:
        _scale_back(sums, is_sound)


cdef void _add_row(Sums* sums, Row row, Py_ssize_t base) noexcept nogil:
    """Add a row to one base vector. The later remainders offset that in their directions."""
    size, change, overlap = sums.size, sums.change, sums.overlap
    fill(change, 0.0, size)
    change[base] = sums.unit
    for later in range(max(base + 1, sums.n_classes), size):
        change[later] = -dot(change, sums.directions[later - sums.n_classes], size)

    # Entry by entry, so that an index that occurs twice meets its own earlier value.
    fill(overlap, 0.0, size)
    for entry in range(row.size):
        bases, value = row_of(sums, row.features[entry]) + 1, row.values[entry]
        for i in range(size):
            overlap[i] += value * (bases[i] + 0.5 * value * change[i])
            bases[i] += value * change[i]
    for i in range(size):
        if change[i] != 0.0:
            for j in range(size):
                sums.gram[i][j] += change[i] * overlap[j]
                sums.gram[j][i] += change[i] * overlap[j]


cdef void _iterate(Sums* sums, Row row) noexcept nogil:
    """Take the paper's step. A direction is the sum of its steps, where the paper has the mean."""
    size, axes, images, step = sums.size, sums.axes, sums.images, sums.change
    events = total(sums.counts, sums.n_classes)
    for j in range(min(sums.n_directions, sums.n_classes - 1)):
        direction, image = sums.directions[j], images[j]
        if not normalise(sums, j):
            _add_row(sums, row, sums.n_classes + j)
            for i in range(j):
                normalise(sums, i)
                add_multiple(direction, -dot(direction, images[i], size), axes[i], size)
            return

        # Deflating the class means is the same as deflating the axis, and afterwards the step.
        for i in reversed(range(j)):
            add_multiple(image, -dot(axes[i], image, size), images[i], size)
        centre = total(image, sums.n_classes) / events
        fill(step, 0.0, size)
        for k in range(sums.n_classes):
            if sums.counts[k] > LEAST_SHARE * events:
                step[k] = (image[k] / sums.counts[k] - centre) / events
        for i in range(j):
            add_multiple(step, -dot(step, images[i], size), axes[i], size)
        add_multiple(direction, sums.unit, step, size)
        normalise(sums, j)


cdef bint _within(const double* numbers, Py_ssize_t size, double limit) noexcept nogil:
    for i in range(size):
        if not fabs(numbers[i]) < limit:
            return False
    return True


cdef void _scale_back(Sums* sums, bint is_sound) noexcept nogil:
    """Return to a unit of 1, with each direction written out in full, and without old rounding.

    Values that differ by dozens of magnitudes can leave directions unsound. Those start afresh.
    """
    size, unit = sums.size, sums.unit
    fill(sums.gram[0], 0.0, size * size)
    for feature in range(sums.n_features):
        learned = row_of(sums, feature)
        if learned[0] == 0.0:
            continue
        learned[0], bases = max(learned[0] / unit, 1e-100), learned + 1
        for j in reversed(range(sums.n_directions)):
            bases[sums.n_classes + j] = dot(bases, sums.directions[j], size) if is_sound else 0.0
        for i in range(size):
            bases[i] = bases[i] / unit if fabs(bases[i]) > 1e-100 else 0.0
        for i in range(size):
            add_multiple(sums.gram[i], bases[i], bases, size)
    for k in range(sums.n_classes):
        sums.counts[k] /= unit
    for j in range(sums.n_directions):
        fill(sums.directions[j], 0.0, size)
        sums.directions[j][sums.n_classes + j] = 1.0
    sums.unit = 1.0
