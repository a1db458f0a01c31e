"""How `BlendSolver`'s table learns."""

from libc.math cimport sqrt
from libc.stdint cimport uint32_t

from driftline.arrays cimport Batch, Row
from driftline.models.solvers.linear cimport clip, square
from driftline.models.solvers.misses cimport is_clear_miss
from driftline.models.solvers.summaries cimport (
    FIT, N_INPUTS, Blend, Inputs, checked_blend, summarise,
)
from driftline.models.solvers.table cimport EVIDENCE, row_of

from numpy import empty

from driftline.models.solvers import solver

cdef double CONSTANT = solver.CONSTANT, LARGEST_SURPRISE = solver.LARGEST_SURPRISE
cdef double LEAST_EVIDENCE = solver.LEAST_EVIDENCE, MOST_EVIDENCE = solver.MOST_EVIDENCE
cdef double LEAST_COUNT = 0.05, MARGIN = solver.CLEAR_MISS / solver.LOGITS_PER_FIT

cpdef enum:
    # Past this unit the table is scaled back, and features with too low a count are dropped.
    LARGEST_UNIT = 4

cdef enum:
    STRETCH = 4096


def learn(
    table, constant, double unit, double beta, double ridge, rows, labels, Py_ssize_t stop_from
):
    """Return each row's summary from before it was learned, and the new unit."""
    batch = Batch(rows, len(table))
    blend, targets = checked_blend(batch, table, constant, unit), batch.targets(labels, batch.size)
    result = empty((batch.size, blend.n_classes, N_INPUTS))
    summaries = batch.matrix(result, batch.size, blend.n_classes * N_INPUTS)
    steps = batch.zeros(blend.n_classes)
    done = batch.size
    with nogil:
        for at in range(batch.size):
            row, summary, target = batch.row(at), <Inputs*> summaries[at], targets[at]
            spread = summarise(&blend, row, ridge, summary)
            if not 0 <= target < blend.n_classes:
                continue
            if at >= stop_from and is_contradicted(summary, blend.n_classes, target):
                done = at
                break
            learn_row(&blend, row, summary, spread, target, beta, ridge, steps)
    return result[:done], blend.unit


cdef bint is_contradicted(Inputs* summary, Py_ssize_t n_classes, Py_ssize_t target) noexcept nogil:
    return is_clear_miss(&summary[0][FIT], N_INPUTS, n_classes, target, MARGIN)


cdef void learn_row(
    Blend* blend, Row row, Inputs* summary, double spread, Py_ssize_t target,
    double beta, double ridge, double* steps,
) noexcept nogil:
    """Learn the row that was last summarised. `steps` is scratch, for each class."""
    gain = CONSTANT / (ridge * blend.unit + blend.constant[EVIDENCE])
    spread = 1.0 + blend.unit * (spread + gain * CONSTANT)
    limit = LARGEST_SURPRISE * sqrt(spread)
    for k in range(1, blend.n_classes):
        error = <double> (k == target) - 1.0 / blend.n_classes - summary[k][FIT]
        steps[k] = clip(error, -limit, limit) * blend.unit / spread
        blend.constant[2 * k] += gain * steps[k]
    blend.unit /= beta
    blend.constant[EVIDENCE] += blend.unit * square(CONSTANT)
    blend.constant[2 * target + 1] += blend.unit
    _scatter(blend[0], row, steps, target)
    if blend.unit > LARGEST_UNIT:
        _scale_back(blend[0])
        blend.unit = 1.0


cdef void _scatter(Blend blend, Row row, const double* steps, Py_ssize_t target) noexcept nogil:
    gains, following = blend.entries.gains, row.features[0] if row.size else 0
    for entry in range(row.size):
        learned, value = row_of(blend.table, following), row.values[entry]
        following = row.features[min(entry + 1, row.size - 1)]  # Read ahead of the writes.
        evidence = learned[EVIDENCE] + blend.unit * value * value
        learned[EVIDENCE] = clip(evidence, LEAST_EVIDENCE, MOST_EVIDENCE)
        learned[2] += gains[entry] * steps[1]
        learned[2 * target + 1] += blend.unit
    for k in range(2, blend.n_classes):
        for entry in range(row.size):
            row_of(blend.table, row.features[entry])[2 * k] += gains[entry] * steps[k]


cdef void _scale_back(Blend blend) noexcept nogil:
    """Divide the evidence and the counts by the unit."""
    cdef uint32_t[STRETCH] known
    cdef Py_ssize_t first, found
    for stretch in range(blend.table.n_features // STRETCH + 1):
        # Listed first, as a branch on each row would be mispredicted again and again.
        first, found = stretch * STRETCH, 0
        for feature in range(first, min(first + STRETCH, blend.table.n_features)):
            known[found] = feature
            found += row_of(blend.table, feature)[EVIDENCE] != 0
        for at in range(found):
            _scale_back_row(row_of(blend.table, known[at]), blend.n_classes, blend.unit)
    blend.constant[EVIDENCE] /= blend.unit
    for k in range(blend.n_classes):
        blend.constant[2 * k + 1] /= blend.unit


cdef inline void _scale_back_row(float* learned, Py_ssize_t n_classes, double unit) noexcept nogil:
    """The row of a feature that is all but forgotten is freed."""
    learned[EVIDENCE] = max(learned[EVIDENCE] / unit, LEAST_EVIDENCE)
    count = 0.0
    for k in range(n_classes):
        learned[2 * k + 1] /= unit
        count += learned[2 * k + 1]
    if count < LEAST_COUNT:
        for column in range(2 * n_classes):
            learned[column] = 0.0
