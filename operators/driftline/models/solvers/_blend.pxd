from driftline.arrays cimport Row
from driftline.models.solvers.summaries cimport Blend, Inputs

cdef bint is_contradicted(Inputs* summary, Py_ssize_t n_classes, Py_ssize_t target) noexcept nogil
cdef void learn_row(
    Blend* blend, Row row, Inputs* summary, double spread, Py_ssize_t target,
    double beta, double ridge, double* steps,
) noexcept nogil
