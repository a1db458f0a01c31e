"""Rows as bytes, for the log and the late-label buffer.

A row is a count of runs (uint16), then for each run its length (uint16), the float32 value that
its entries share, and three bytes for each index; all little-endian. The features of one family
share a value, so an entry costs little more than three bytes. Packed rows can be concatenated.

A row with mentions starts with 0xFFFF, which no count of runs can be, their number (uint16), and
their bytes.
"""

from libc.math cimport fabs
from libc.stdint cimport int64_t, uint8_t, uint32_t
from libc.string cimport memcpy

from driftline.arrays cimport Arrays, Batch

from numpy import empty, float32, frombuffer, int64, uint8, uint32, uint64, zeros

from driftline.mentions import MENTION_WORDS, Mentions
from driftline.rows import Rows

cdef enum:
    ROW_HEADER = 2, RUN_HEADER = 6, INDEX_BYTES = 3
    MENTIONS_HEADER = 4, MENTIONS_MARK = 0xFFFF

cdef Py_ssize_t MENTION_BYTES = 8 * MENTION_WORDS

# Larger values would overflow float32 when a solver squares them.
cdef double LARGEST_VALUE = 1.001e15


cdef union Value:
    float number
    uint32_t bits


cdef struct Unpacked:
    int64_t* starts
    uint8_t* items


def pack_rows(rows, wanted):
    """Return the wanted rows' bytes, and where each row starts; the others take no bytes."""
    batch = Batch(rows)
    if batch.is_wide:
        raise ValueError("Only rows of float32 can be packed.")
    is_wanted, entries = batch.mask(wanted, batch.size), batch.starts[batch.size] - batch.starts[0]
    worst = ROW_HEADER * batch.size + (RUN_HEADER + INDEX_BYTES) * entries
    cdef const int64_t* counts = NULL
    cdef const uint8_t* mentions = NULL
    if rows.mentions is not None:
        items = rows.mentions.own_items
        if (rows.mentions.counts < 0).any() or rows.mentions.counts.sum() != len(items):
            raise ValueError("The starts of the mentions are out of order or beyond their items.")
        counts = <const int64_t*> batch.read(rows.mentions.counts, int64, batch.size)
        mentions = <const uint8_t*> batch.read(items, uint64, len(items) * MENTION_WORDS)
        worst += MENTIONS_HEADER * batch.size + <Py_ssize_t> items.nbytes
    packed, byte_starts = empty(worst, uint8), zeros(batch.size + 1, int64)
    data = <uint8_t*> batch.written(packed, uint8, worst)
    starts = <int64_t*> batch.written(byte_starts, int64, batch.size + 1)
    with nogil:
        for at in range(batch.size):
            starts[at + 1] = starts[at]
            if counts and counts[at]:
                if is_wanted[at]:
                    starts[at + 1] += _pack_mentions(mentions, counts[at], data + starts[at])
                mentions += counts[at] * MENTION_BYTES
            if is_wanted[at]:
                first, size = batch.starts[at], batch.starts[at + 1] - batch.starts[at]
                values = <const Value*> batch.values + first
                row = data + starts[at + 1]
                starts[at + 1] += _pack_row(batch.indices + first, values, size, row)
    return packed[: starts[batch.size]].data, byte_starts


def unpack_rows(packed, Py_ssize_t n_features):
    """Return the rows in these bytes, or raise `ValueError` if they are damaged."""
    cdef Py_ssize_t size = len(packed), n_rows, n_entries, n_mentions
    arrays = Arrays()
    data = <const uint8_t*> arrays.read(frombuffer(packed, uint8), uint8, size)
    with nogil:
        n_rows, n_entries, n_mentions = _measure(data, size)
    if n_rows < 0:
        raise ValueError("the packed rows are truncated")
    cdef Unpacked into = Unpacked(NULL, NULL)
    mentions = None
    if n_mentions:
        mentions = Mentions(zeros(n_rows + 1, int64), empty((n_mentions, MENTION_WORDS), uint64))
        into.starts = <int64_t*> arrays.written(mentions.starts, int64, n_rows + 1)
        into.items = <uint8_t*> arrays.written(mentions.items, uint64, n_mentions * MENTION_WORDS)
    entries = empty(n_entries, uint32), empty(n_entries, float32)
    rows = Rows(zeros(n_rows + 1, int64), *entries, mentions)
    starts = <int64_t*> arrays.written(rows.starts, int64, n_rows + 1)
    indices = <uint32_t*> arrays.written(rows.indices, uint32, n_entries)
    values = <Value*> arrays.written(rows.values, float32, n_entries)
    with nogil:
        is_in_range = _unpack(data, n_rows, n_features, starts, indices, values, into)
    if not is_in_range:
        raise ValueError("a packed row has an index or a value out of range")
    return rows


def content_bytes(row):
    """Return one packed row without its mentions, whose signals differ each time it is scored."""
    if row[:2] != b"\xff\xff":
        return row
    return row[MENTIONS_HEADER + MENTION_BYTES * int.from_bytes(row[2:4], "little") :]


cdef Py_ssize_t _pack_mentions(
    const uint8_t* items, Py_ssize_t count, uint8_t* data
) noexcept nogil:
    _write(data, MENTIONS_MARK, 2)
    _write(data + 2, count, 2)
    memcpy(data + MENTIONS_HEADER, items, count * MENTION_BYTES)
    return MENTIONS_HEADER + count * MENTION_BYTES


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


cdef (Py_ssize_t, Py_ssize_t, Py_ssize_t) _measure(
    const uint8_t* data, Py_ssize_t size
) noexcept nogil:
    """Count rows, entries and mentions. The count of rows is -1 unless they fill `data` exactly."""
    cdef Py_ssize_t at = 0, n_rows = 0, n_entries = 0, n_mentions = 0
    while at + ROW_HEADER <= size:
        if _read(data + at, 2) == MENTIONS_MARK:
            count = _read(data + at + 2, 2) if at + MENTIONS_HEADER <= size else 0
            at += MENTIONS_HEADER + count * MENTION_BYTES
            n_mentions += count
            if count == 0 or at + ROW_HEADER > size:
                return -1, 0, 0
        runs = _read(data + at, 2)
        at += ROW_HEADER
        for _ in range(runs):
            if at + RUN_HEADER > size:
                return -1, 0, 0
            length = _read(data + at, 2)
            at += RUN_HEADER + INDEX_BYTES * length
            n_entries += length
        n_rows += 1
    return (n_rows if at == size else -1), n_entries, n_mentions


cdef bint _unpack(
    const uint8_t* data, Py_ssize_t n_rows, Py_ssize_t n_features,
    int64_t* starts, uint32_t* indices, Value* values, Unpacked mentions,
) noexcept nogil:
    """Fill the arrays, and return whether every index and value is in range."""
    cdef Py_ssize_t count = 0
    cdef uint32_t highest = 0
    cdef Value value
    for row in range(n_rows):
        if mentions.starts:
            first = mentions.starts[row + 1] = mentions.starts[row]
            if _read(data, 2) == MENTIONS_MARK:
                mentions.starts[row + 1] += _read(data + 2, 2)
                size = _read(data + 2, 2) * MENTION_BYTES
                memcpy(mentions.items + first * MENTION_BYTES, data + MENTIONS_HEADER, size)
                data += MENTIONS_HEADER + size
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
