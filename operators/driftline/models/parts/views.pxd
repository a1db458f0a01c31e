from libc.stdint cimport uint32_t

from driftline.arrays cimport Batch, Row

cpdef enum Kind:
    ATTACHMENT, ONE_LINK, LONE_LINK, LONE_TEXT, WINDOW
    # The kinds before this one pay a margin.
    WHOLE


cdef struct Range:  # Of entries, or of segments.
    Py_ssize_t first, stop


cdef struct View:
    Kind kind
    Py_ssize_t whole  # The view of the whole message that this one is a part of.
    Range shared, own  # Segments. The values of its own are multiplied by `scale`.
    double scale
    double stretch, looks  # Its margin is its kind's times `stretch`, plus `looks`.
    double suspicion  # Its log-odds against the benign class, before the margin.


cdef class Views:
    cdef Batch batch
    cdef Row row
    cdef Range* segments
    cdef View* views
    cdef Py_ssize_t n_segments, most_segments, most_views
    cdef readonly Py_ssize_t count
    cdef bint whole_only
    cdef uint32_t* _features
    cdef double* _values

    cdef bint read(self, Py_ssize_t at) noexcept nogil
    cdef Row entries(self, Range entries) noexcept nogil
    cdef Py_ssize_t n_entries(self, Range segments) noexcept nogil
    cdef Row row_of(self, View view) noexcept nogil
    cdef void _list(self) noexcept nogil
    cdef Py_ssize_t _skip(self, Py_ssize_t at, uint32_t kind) noexcept nogil
    cdef View* _add(self, Kind kind, Py_ssize_t whole, Range shared, Range own) noexcept nogil
    cdef void _add_windows(self, Py_ssize_t whole, Range context, Range words) noexcept nogil
