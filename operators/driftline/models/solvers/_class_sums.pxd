from driftline.arrays cimport Arrays, Row


cdef struct Sums:  # The arrays of a `ClassSums`, and scratch.
    Py_ssize_t n_features, n_classes, n_directions, size  # `size` counts the base vectors.
    double* table
    double** gram
    double** directions
    double* counts
    double unit
    double** axes
    double** images
    double* change
    double* overlap


cdef inline double* row_of(Sums* sums, Py_ssize_t feature) noexcept nogil:
    return sums.table + feature * (1 + sums.size)


cdef Sums checked_sums(Arrays arrays, class_sums) except *
cdef void multiply(Sums* sums, Row row, double* products) noexcept nogil
cdef bint normalise(Sums* sums, Py_ssize_t j) noexcept nogil
cdef void absorb(Sums* sums, Row row, Py_ssize_t target, double beta) noexcept nogil
