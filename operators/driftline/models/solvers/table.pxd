# The table of the diagonal solver and the blend: a float32 row for each feature.

from driftline.arrays cimport Row, prefetch


cdef struct Table:
    float* data
    Py_ssize_t n_features, width


cdef enum:
    EVIDENCE = 0  # The first column of every row.
    # The table is larger than the cache, so rows are asked for this many entries before their turn.
    _LOOKAHEAD = 64


cdef inline float* row_of(Table table, Py_ssize_t feature) noexcept nogil:
    return table.data + feature * table.width


cdef inline void look_ahead(Table table, Row row, Py_ssize_t entry) noexcept nogil:
    if entry + _LOOKAHEAD < row.readable:
        prefetch(row_of(table, row.features[entry + _LOOKAHEAD]))
