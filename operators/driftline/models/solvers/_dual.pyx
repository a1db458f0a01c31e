"""The kernels of `DualSolver`."""

from driftline.arrays cimport Arrays, Batch
from driftline.models.solvers cimport linear
from driftline.models.solvers.linear cimport add_multiple, copy, dot, extend, fill, solve, square

from numpy import empty

from driftline.models.solvers import solver

cdef double LOGITS_PER_FIT = solver.LOGITS_PER_FIT

MOST_STEPS = linear.MOST_STEPS


def refactoring_is_due(steps, size, ridge_left):
    return linear.refactoring_is_due(steps, size, ridge_left)


def products(window, new_row, scratch):
    """Return one new row's inner product with each row of the window, and last with itself."""
    batch, latest = Batch(window, len(scratch)), Batch(new_row, len(scratch))
    if latest.size != 1:
        raise ValueError(f"Products are those of one row, not of {latest.size}.")
    result, event, dense = empty(batch.size + 1), latest.row(0), batch.vector(scratch, len(scratch))
    found = batch.vector(result, batch.size + 1)
    with nogil:
        for entry in range(event.size):
            dense[event.features[entry]] = event.values[entry]
        for at in range(batch.size):
            row, product = batch.row(at), 0.0
            for entry in range(row.size):
                product += row.values[entry] * dense[row.features[entry]]
            found[at] = product
        found[batch.size] = dot(event.values, event.values, event.size)
        for entry in range(event.size):
            dense[event.features[entry]] = 0.0
    return result


def score(mix, products):
    """Return the scores of an event with these inner products."""
    cdef Py_ssize_t size = len(products), n_classes = len(mix) - 1
    arrays, result = Arrays(), empty(n_classes)
    arrays.is_scoring = True
    coefficients, past = _wider_than(arrays, mix, size - 1), arrays.vector(products, size)
    scores, ones = arrays.vector(result, n_classes), arrays.zeros(size)
    with nogil:
        fill(ones, 1.0, size)
        whole = dot(ones, coefficients[0], size)
        unexplained = (1.0 - dot(past, coefficients[0], size)) / whole if whole > 0 else 0.0
        for k in range(n_classes):
            own = coefficients[1 + k]
            scores[k] = LOGITS_PER_FIT * (dot(past, own, size) + unexplained * dot(ones, own, size))
    return result


def step(factor, mix, products, double noise, Py_ssize_t target):
    """Take the paper's step W += t (y - Wᵀx)ᵀ / s, with t as a combination of the events."""
    cdef Py_ssize_t size = len(products) - 1, n_columns = len(mix)
    cdef bint wanted
    arrays = Arrays()
    triangle, coefficients = _square(arrays, factor, size + 1), _wider_than(arrays, mix, size)
    past = arrays.vector(products, size + 1)
    explained, column = arrays.zeros(size), arrays.zeros(size)
    with nogil:
        copy(explained, past, size)
        solve(triangle, explained, size)
        copy(column, past, size)
        extend(triangle, column, past[size] + noise, size)
        for k in range(n_columns):
            wanted = k == 0 or k == 1 + target
            change = (wanted - dot(past, coefficients[k], size)) / square(triangle[size][size])
            add_multiple(coefficients[k], -change, explained, size)
            coefficients[k][size] = change


def restart(factor, mix, gram, labels, double beta, double ridge):
    """Solve for the events with these labels, with the whole ridge."""
    cdef Py_ssize_t size = len(labels), n_columns = len(mix)
    arrays = Arrays()
    triangle, products = _square(arrays, factor, size), _square(arrays, gram, size)
    coefficients, targets = _wider_than(arrays, mix, size - 1), arrays.targets(labels, size)
    column = arrays.zeros(size)
    with nogil:
        for at in range(size):
            copy(column, products[at], at)
            # An event of weight w acts as one whose ridge is 1 / w times as large.
            extend(triangle, column, products[at][at] + ridge / _power(beta, size - 1 - at), at)
        for k in range(n_columns):
            for at in range(size):
                coefficients[k][at] = k == 0 or k == 1 + targets[at]
            solve(triangle, coefficients[k], size)


cdef double _power(double base, Py_ssize_t exponent) noexcept nogil:
    """By repeated squaring, as the last bit of `pow` depends on the C library."""
    result = 1.0
    while exponent:
        if exponent & 1:
            result *= base
        base, exponent = base * base, exponent >> 1
    return result


cdef double** _wider_than(Arrays arrays, matrix, Py_ssize_t columns) except NULL:
    """The matrices have spare room, so only a least size is checked."""
    return arrays.matrix(matrix, len(matrix), max(matrix.shape[1], columns + 1))


cdef double** _square(Arrays arrays, matrix, Py_ssize_t least) except NULL:
    cdef Py_ssize_t size = max(len(matrix), least)
    return arrays.matrix(matrix, size, size)
