"""The kernels of `FullSolver`."""

from libc.math cimport fabs, log, sqrt
from libc.stdint cimport uint32_t

from driftline.arrays cimport Arrays, Batch, Row, vectorized_void
from driftline.models.solvers.linear cimport (
    add_multiple, copy, dot, extend, fill, jitter, refactoring_is_due, solve, square, update,
)
from driftline.models.solvers.misses cimport is_clear_miss

from numpy import empty, uint32

from driftline.models.solvers import solver

cdef double MARGIN = solver.CLEAR_MISS

from driftline.models.solvers import solver

cdef double LEAST_SHARE = solver.LEAST_SHARE, ABSENT_SCORE = solver.ABSENT_SCORE
# A rank-one step on so large an error would cancel digits, so the solver refactors instead.
cdef double WILD_ERROR = 1e3


cdef struct Clock:
    double events, steps, ridge_left


cdef struct Model:
    Py_ssize_t size, n_classes
    const uint32_t* features
    double* mean
    double** scatter
    double** factor
    double** weights
    double** rule
    Clock* clock
    double* centred  # Scratch, as is the rest.
    double* column
    double* fits
    double* scales
    double** class_factor


cdef Model _model(Arrays arrays, parts) except *:
    features, mean, scatter, factor, weights, rule, clock = parts
    cdef Py_ssize_t size = len(features), n_classes = len(weights), both = size + n_classes
    return Model(
        size, n_classes, <const uint32_t*> arrays.read(features, uint32, size),
        arrays.vector(mean, both), arrays.matrix(scatter, both, size),
        arrays.matrix(factor, size, size), arrays.matrix(weights, n_classes, size),
        arrays.matrix(rule, n_classes, n_classes + 1), <Clock*> arrays.vector(clock, 3),
        arrays.zeros(both), arrays.zeros(both), arrays.zeros(n_classes), arrays.zeros(n_classes),
        arrays.zero_matrix(n_classes, n_classes),
    )


def dense(parts, rows):
    """Return the rows with a column for each of the model's features."""
    batch = Batch(rows)
    batch.is_scoring = True
    model = _model(batch, parts)
    result = empty((batch.size, model.size))
    vectors = batch.matrix(result, batch.size, model.size)
    with nogil:
        for at in range(batch.size):
            _write_out(&model, batch.row(at), vectors[at])
    return result


def score(parts, rows):
    batch = Batch(rows)
    batch.is_scoring = True
    model = _model(batch, parts)
    result = empty((batch.size, model.n_classes))
    scores = batch.matrix(result, batch.size, model.n_classes)
    with nogil:
        for at in range(batch.size):
            _score(&model, batch.row(at), -1, scores[at])
    return result


def learn(
    parts, double beta, double ridge, rows, labels, scores, bint stop_at_new, Py_ssize_t stop_from
):
    """Fill in `scores`, and learn each row unless its target is -1. Return how many are done.

    With `stop_at_new`, stop at a row that is scored, but needs a place for a new feature.
    The second result tells whether it stopped at a clear miss instead.
    """
    batch = Batch(rows)
    model, targets = _model(batch, parts), batch.targets(labels, batch.size)
    lines = batch.matrix(scores, batch.size, model.n_classes)
    cdef Py_ssize_t done = 0
    cdef bint is_miss = False
    with nogil:
        while done < batch.size:
            all_known = _score(&model, batch.row(done), targets[done], lines[done])
            if targets[done] >= 0:
                is_miss = done >= stop_from and is_clear_miss(
                    lines[done], 1, model.n_classes, targets[done], MARGIN
                )
                if is_miss or (stop_at_new and not all_known):
                    break
                _step(&model, beta, ridge)
                _fit_rule(&model)
            done += 1
    return done, is_miss


def fits_of_mean(parts):
    """Return each class's weights times the mean of the features."""
    arrays = Arrays()
    model = _model(arrays, parts)
    return [dot(model.weights[k], model.mean, model.size) for k in range(model.n_classes)]


def fit_rule(parts):
    arrays = Arrays()
    model = _model(arrays, parts)
    with nogil:
        _fit_rule(&model)


cdef bint _score(Model* model, Row row, Py_ssize_t target, double* scores) noexcept nogil:
    """Fill in `centred`, `fits` and the scores. Tell whether every feature had a place."""
    size, n_classes, centred = model.size, model.n_classes, model.centred
    all_known = _write_out(model, row, centred)
    for k in range(n_classes):
        centred[size + k] = k == target
    add_multiple(centred, -1.0, model.mean, size + n_classes)
    for k in range(n_classes):
        model.fits[k] = dot(model.weights[k], centred, size)
    for k in range(n_classes):
        scores[k] = dot(model.fits, model.rule[k], n_classes) + model.rule[k][n_classes]
    return all_known


cdef bint _write_out(Model* model, Row row, double* vector) noexcept nogil:
    """Write a sparse row out in the order of `features`, and tell whether all of it had a place."""
    cdef bint all_known = True
    fill(vector, 0.0, model.size)
    for entry in range(row.size):
        low, high = 0, model.size
        while low < high:
            middle = (low + high) >> 1
            if model.features[middle] < row.features[entry]:
                low = middle + 1
            else:
                high = middle
        if low < model.size and model.features[low] == row.features[entry]:
            vector[low] += row.values[entry]
        else:
            all_known = False
    return all_known


cdef vectorized_void _step(Model* model, double beta, double ridge) noexcept nogil:
    """Learn the event in `centred`, whose `fits` are known."""
    cdef bint is_wild = False
    size, errors, clock = model.size, model.fits, model.clock
    for k in range(model.n_classes):
        errors[k] = model.centred[size + k] - model.fits[k]
        is_wild |= fabs(errors[k]) > WILD_ERROR
    weight = _add_event(model, beta)
    if is_wild or refactoring_is_due(clock.steps, size, clock.ridge_left):
        _refactor(model, ridge)
        clock.steps, clock.ridge_left = 0.0, 1.0
    else:
        # The paper's rank-one step, with the gain taken from the updated matrix.
        gain = model.centred
        copy(model.column, gain, size)
        update(model.factor, beta, weight, model.column, size)
        solve(model.factor, gain, size)
        for k in range(model.n_classes):
            add_multiple(model.weights[k], weight * errors[k], gain, size)


cdef double _add_event(Model* model, double beta) noexcept nogil:
    """Take Welford's step with forgetting, and return the weight of the event's outer product."""
    clock, centred, size = model.clock, model.centred, model.size
    clock.events = beta * clock.events + 1.0
    clock.steps += 1.0
    clock.ridge_left *= beta
    weight = (clock.events - 1.0) / clock.events
    add_multiple(model.mean, 1.0 / clock.events, centred, size + model.n_classes)
    for i in range(size + model.n_classes):
        moments, scale = model.scatter[i], weight * centred[i]
        for j in range(size):
            moments[j] = beta * moments[j] + scale * centred[j]
    return weight


cdef void _refactor(Model* model, double ridge) noexcept nogil:
    size = model.size
    for i in range(size + model.n_classes):
        # What is left of a quiet feature becomes 0 before it is subnormal, and slow.
        moments = model.scatter[i]
        model.mean[i] *= fabs(model.mean[i]) > 1e-100
        for j in range(size):
            moments[j] *= fabs(moments[j]) > 1e-100
        if i < size:
            copy(model.column, moments, i)
            extend(model.factor, model.column, moments[i] + ridge, i)
        else:
            copy(model.weights[i - size], moments, size)
            solve(model.factor, model.weights[i - size], size)


cdef void _fit_rule(Model* model) noexcept nogil:
    """Fill in the LDA rule: class k scores `rule[k, :-1]` times the fits, plus `rule[k, -1]`.

    Taking the largest fit never predicts a class that lies between two others. The LDA rule does,
    and by Woodbury's identity it needs only a matrix of classes by classes: see `docs/models.md`.
    """
    size, n_classes, events = model.size, model.n_classes, model.clock.events
    shares, cross = model.mean + size, model.scatter + size
    scales, column = model.scales, model.column
    # Few events can be fitted perfectly. Counting some of the scatter between classes as scatter
    # within them keeps a young model from being certain, and soon fades.
    doubt = max(square(size / (events + size + 1e-9)), 1e-9)
    trust = 1.0 - doubt
    for k in range(n_classes):
        scales[k] = 1.0 / sqrt(events * shares[k]) if shares[k] > LEAST_SHARE else 0.0
        for other in range(k + 1):
            product = dot(model.weights[k], cross[other], size)
            column[other] = -trust * scales[k] * scales[other] * product
        extend(model.class_factor, column, max(1.0 + column[k], doubt), k)

    for k in range(n_classes):
        fill(column, 0.0, n_classes)
        column[k] = 1.0
        solve(model.class_factor, column, n_classes)
        for other in range(n_classes):
            model.rule[k][other] = events * scales[k] * scales[other] * column[other]
        if shares[k] > LEAST_SHARE:
            distance = (column[k] * (1.0 + jitter()) - 1.0) / (shares[k] * max(trust, 1e-9))
            model.rule[k][n_classes] = log(shares[k]) - 0.5 * distance
        else:
            model.rule[k][n_classes] = ABSENT_SCORE
