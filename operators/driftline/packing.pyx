"""Rows as bytes, for the log and the late-label buffer.

A row is a count of runs (uint16), then for each run its length (uint16), the float32 value that
its entries share, and three bytes for each index; all little-endian. The features of one family
share a value, so an entry costs little more than three bytes. Packed rows can be concatenated.
"""

from libc.math cimport fabs
from libc.stdint cimport int64_t, uint8_t, uint32_t

from driftline.arrays cimport Arrays, Batch

from numpy import empty, float32, frombuffer, int64, uint8, uint32, zeros

from driftline.rows import Rows

cdef enum:
    ROW_HEADER = 2, RUN_HEADER = 6, INDEX_BYTES = 3

# Larger values would overflow float32 when a solver squares them.
cdef double LARGEST_VALUE = 1.001e15


cdef union Value:
    float number
    uint32_t bits


def pack_rows(rows, wanted):
    """Return the wanted rows' bytes, and where each row starts; the others take no bytes."""
    batch = Batch(rows)
    if batch.is_wide:
        raise ValueError("Only rows of float32 can be packed.")
    is_wanted, entries = batch.mask(wanted, batch.size), batch.starts[batch.size] - batch.starts[0]
    worst = ROW_HEADER * batch.size + (RUN_HEADER + INDEX_BYTES) * entries
    packed, byte_starts = empty(worst, uint8), zeros(batch.size + 1, int64)
    data = <uint8_t*> batch.written(packed, uint8, worst)
    starts = <int64_t*> batch.written(byte_starts, int64, batch.size + 1)
    with nogil:
        for at in range(batch.size):
            starts[at + 1] = starts[at]
            if is_wanted[at]:
                first, size = batch.starts[at], batch.starts[at + 1] - batch.starts[at]
                values = <const Value*> batch.values + first
                starts[at + 1] += _pack_row(batch.indices + first, values, size, data + starts[at])
    return packed[: starts[batch.size]].data, byte_starts


def unpack_rows(packed, Py_ssize_t n_features):
    """Return the rows in these bytes, or raise `ValueError` if they are damaged."""
    cdef Py_ssize_t size = len(packed), n_rows, n_entries
    arrays = Arrays()
    data = <const uint8_t*> arrays.read(frombuffer(packed, uint8), uint8, size)
    with nogil:
        n_rows, n_entries = _measure(data, size)
    if n_rows < 0:
        raise ValueError("the packed rows are truncated")
    rows = Rows(zeros(n_rows + 1, int64), empty(n_entries, uint32), empty(n_entries, float32))
    starts = <int64_t*> arrays.written(rows.starts, int64, n_rows + 1)
    indices = <uint32_t*> arrays.written(rows.indices, uint32, n_entries)
    values = <Value*> arrays.written(rows.values, float32, n_entries)
    with nogil:
        is_in_range = _unpack(data, n_rows, n_features, starts, indices, values)
    if not is_in_range:
        raise ValueError("a packed row has an index or a value out of range")
    return rows


cdef Py_ssize_t _pack_row(
    const uint32_t* indices, const Value* values, Py_ssize_t size, uint8_t* data
) noexcept nogil:
    """Return how many bytes were written."""
    cdef Py_ssize_t at = ROW_HEADER, entry = 0, runs = 0
    while entry < size:
        header, first, bits = at, entry, values[entry].bits
        at += RUN_HEADER
        while entry < size and values[entry].bits == bits:
            _write(data + at, indices[entry], INDEX_BYTES)
            at, entry = at + INDEX_BYTES, entry + 1
        _write(data + header, entry - first, 2)
        _write(data + header + 2, bits, 4)
        runs += 1
    _write(data, runs, 2)
    return at


cdef (Py_ssize_t, Py_ssize_t) _measure(const uint8_t* data, Py_ssize_t size) noexcept nogil:
    """Count rows and entries. The count of rows is -1 unless they fill `data` exactly."""
    cdef Py_ssize_t at = 0, n_rows = 0, n_entries = 0
    while at + ROW_HEADER <= size:
        runs = _read(data + at, 2)
        at += ROW_HEADER
        for _ in range(runs):
            if at + RUN_HEADER > size:
                return -1, 0
            length = _read(data + at, 2)
            at += RUN_HEADER + INDEX_BYTES * length
            n_entries += length
        n_rows += 1
    return (n_rows if at == size else -1), n_entries


cdef bint _unpack(
    const uint8_t* data, Py_ssize_t n_rows, Py_ssize_t n_features,
    int64_t* starts, uint32_t* indices, Value* values,
) noexcept nogil:
    """Fill the arrays, and return whether every index and value is in range."""
    cdef Py_ssize_t count = 0
    cdef uint32_t highest = 0
    cdef Value value
    for row in range(n_rows):
        runs = _read(data, 2)
        data += ROW_HEADER
        for _ in range(runs):
            length, value.bits = _read(data, 2), _read(data + 2, 4)
            if not fabs(value.number) <= LARGEST_VALUE:
                return False
            data += RUN_HEADER
            for entry in range(count, count + length):
                index = _read(data, INDEX_BYTES)
                indices[entry], values[entry], highest = index, value, max(highest, index)
                data += INDEX_BYTES
            count += length
        starts[row + 1] = count
    return highest < n_features


cdef inline void _write(uint8_t* data, uint32_t number, int width) noexcept nogil:
    for byte in range(width):
        data[byte] = number >> 8 * byte


cdef inline uint32_t _read(const uint8_t* data, int width) noexcept nogil:
    cdef uint32_t number = 0
    for byte in range(width):
        number |= <uint32_t> data[byte] << 8 * byte
    return number
