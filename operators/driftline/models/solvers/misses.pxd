# Where a solver stops, so that a label can be judged before it is learned. See `Solver.learn`.


cdef inline bint is_clear_miss(
    const double* scores, Py_ssize_t stride, Py_ssize_t n_classes, Py_ssize_t target, double margin
) noexcept nogil:
    for k in range(n_classes):
        if scores[stride * k] - scores[stride * target] > margin:
            return True
    return False
