from libc.stdint cimport int64_t, uint64_t

from driftline.features.normalization cimport String


cdef struct Family:  # A row of `Scanner`'s plan.
    int64_t extractor, size, reach, salt


cdef struct Span:  # The first and last cell that a key covers.
    Py_ssize_t first, last


cdef Py_ssize_t most_keys(Py_ssize_t n_cells) noexcept nogil
cdef Py_ssize_t most_distinct_keys(Family family, Py_ssize_t n_cells) noexcept nogil
cdef Py_ssize_t extract(
    Family family, String string, Py_ssize_t found_before, uint64_t* keys, Span* spans
) noexcept nogil
