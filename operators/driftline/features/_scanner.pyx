"""The kernels of `Scanner`: each family's keys, hashed, without repeats and with one value."""

from libc.math cimport sqrt
from libc.stdint cimport int64_t, uint32_t, uint64_t

from driftline.arrays cimport Arrays, vectorized_void
from driftline.features.extractors cimport Family, Span, extract, most_distinct_keys, most_keys
from driftline.features.normalization cimport Folded

from numpy import empty, float32, int64, uint32, uint64, zeros

from driftline.features.extractors import ASPECTS

cdef uint64_t MIX_1 = 0x9E3779B97F4A7C15, MIX_2 = 0xD6E8FEB86659FD93


cdef struct Norm:
    double weight, damping


def scan(Folded folded not None, plan, weights, int bits):
    """Return the starts, indices and values of a row for each string."""
    cdef Py_ssize_t n_families = len(plan), room = 1, longest = 0, count = 0, found
    arrays = Arrays()
    families = <const Family*> arrays.read(plan, int64, 4 * n_families)
    norms = <Norm*> arrays.vector(weights, 2 * n_families)
    for at in range(folded.size):
        if folded.strings[at].size:
            longest = max(longest, folded.strings[at].size)
            for family in range(n_families):
                room += most_distinct_keys(families[family], folded.strings[at].size)

    # As two blocks, the C library would hand them back to the system after every batch.
    block, row_starts = empty(2 * room, uint32), zeros(folded.size + 1, int64)
    indices = <uint32_t*> arrays.written(block, uint32, 2 * room)
    values = <float*> indices + room
    starts = <int64_t*> arrays.written(row_starts, int64, folded.size + 1)
    keys = <uint64_t*> arrays.allocate(most_keys(longest), sizeof(uint64_t))
    hashes = <uint32_t*> arrays.allocate(most_keys(longest), sizeof(uint32_t))
    seen = <uint64_t*> arrays.written(empty(1 << bits - 6, uint64), uint64, 1 << bits - 6)
    with nogil:
        for at in range(folded.size):
            found = 0
            for family in range(n_families if folded.strings[at].size else 0):
                found = extract(families[family], folded.strings[at], found, keys, NULL)
                _hash(keys, found, families[family].salt, bits, hashes)
                distinct = _append_distinct(hashes, found, seen, indices + count)
                value = norms[family].weight / sqrt(distinct + norms[family].damping)
                for entry in range(count, count + distinct):
                    values[entry] = value
                count += distinct
            starts[at + 1] = count
    return row_starts, block[:count], block[room : room + count].view(float32)


def scan_runs(Folded folded not None, plan, int bits, Py_ssize_t run, Py_ssize_t shortest):
    """Return the starts and indices of a row for every `run` keys of one family, and its string.

    Strings of fewer than `shortest` cells have none.
    """
    cdef Py_ssize_t room = 0, longest = 0, n_rows = 0, first, found
    arrays = Arrays()
    family = (<const Family*> arrays.read(plan, int64, 4))[0]
    for string in folded.strings[: folded.size]:
        if string.size >= shortest:
            room, longest = room + string.size, max(longest, string.size)
    most_rows = room // run + folded.size
    entries, bounds = empty(room + 1, uint32), zeros((2, most_rows + 1), int64)
    indices = <uint32_t*> arrays.written(entries, uint32, room + 1)
    starts = <int64_t*> arrays.written(bounds, int64, 2 * most_rows + 2)
    owners = starts + most_rows + 1
    keys = <uint64_t*> arrays.allocate(most_keys(longest), sizeof(uint64_t))
    hashes = <uint32_t*> arrays.allocate(most_keys(longest), sizeof(uint32_t))
    seen = <uint64_t*> arrays.written(empty(1 << bits - 6, uint64), uint64, 1 << bits - 6)
    with nogil:
        for at in range(folded.size):
            found = first = 0
            if folded.strings[at].size >= max(shortest, 1):
                found = extract(family, folded.strings[at], 0, keys, NULL)
            _hash(keys, found, family.salt, bits, hashes)
            while first < found:
                count = min(run, found - first)
                count = _append_distinct(hashes + first, count, seen, indices + starts[n_rows])
                starts[n_rows + 1], owners[n_rows] = starts[n_rows] + count, at
                n_rows, first = n_rows + 1, first + run
    return bounds[0, : n_rows + 1], entries[: starts[n_rows]], bounds[1, :n_rows]


def trace(Folded folded not None, plan, int bits, Py_ssize_t run=0):
    """Return the origin of each entry in the rows that `scan` gives, or else `scan_runs`."""
    arrays, traces = Arrays(), []
    families = <const Family*> arrays.read(plan, int64, 4 * len(plan))
    for string in folded.strings[: folded.size]:
        keys = <uint64_t*> arrays.allocate(most_keys(string.size), sizeof(uint64_t))
        hashes = <uint32_t*> arrays.allocate(most_keys(string.size), sizeof(uint32_t))
        spans, found = <Span*> arrays.allocate(most_keys(string.size), sizeof(Span)), 0
        for family in families[: len(plan) if string.size else 0]:
            found = extract(family, string, found, keys, spans)
            _hash(keys, found, family.salt, bits, hashes)
            aspects, seen = ASPECTS.get(family.extractor), set()
            for at in range(found):
                if run and at % run == 0:
                    seen.clear()
                if hashes[at] in seen:
                    continue
                seen.add(hashes[at])
                if aspects:
                    traces.append((0, 0, aspects[keys[at] & 0xFF]))
                else:
                    start, last = string.origins[spans[at].first], string.origins[spans[at].last]
                    traces.append((start, last + 1, None))
    return traces


cdef vectorized_void _hash(
    const uint64_t* keys, Py_ssize_t found, uint64_t salt, int bits, uint32_t* hashes
) noexcept nogil:
    for at in range(found):
        mixed = (keys[at] ^ salt) * MIX_1
        hashes[at] = (mixed ^ mixed >> 32) * MIX_2 >> 64 - bits


cdef Py_ssize_t _append_distinct(
    const uint32_t* hashes, Py_ssize_t found, uint64_t* seen, uint32_t* indices
) noexcept nogil:
    """Write each hash once. `seen` has a bit for every index, and may hold anything."""
    cdef uint32_t index
    cdef Py_ssize_t count = 0
    for at in range(found):
        seen[hashes[at] >> 6] = 0
    for at in range(found):
        index = hashes[at]
        word, bit = seen[index >> 6], <uint64_t> 1 << (index & 63)
        seen[index >> 6], indices[count] = word | bit, index
        count += word & bit == 0
    return count
