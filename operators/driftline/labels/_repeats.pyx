"""The kernels of `RecentLabels`: a fingerprint for each labelled event, and a table of them.

A fingerprint's low 16 bits stand for the label. The others are its key, and stand for the id, the
content, the labeller and whether it is feedback. Snapshots store them, so never change the hash.
"""

from libc.stdint cimport uint8_t, uint32_t, uint64_t

from driftline.arrays cimport Arrays, Batch, prefetch, vectorized_void

from numpy import uint8, uint64, zeros

cdef enum:
    LABEL_BITS = 16, LOOKAHEAD = 8

cpdef enum:
    REPEAT = 1, CHANGE = 2


def fingerprints(rows, list ids, list labellers, list names, codes, feedback):
    """Return each row's fingerprint, or 0 for a row without an id or a label."""
    cdef uint64_t key, label, content
    batch, found = Batch(rows), zeros(len(rows), uint64)
    if batch.is_wide:
        raise ValueError("Only rows of float32 have a fingerprint.")
    prints = <uint64_t*> batch.written(found, uint64, batch.size)
    targets, is_feedback = batch.targets(codes, batch.size), batch.mask(feedback, batch.size)
    for at in range(batch.size):
        if targets[at] < 0 or not <str?> ids[at]:
            continue
        first, size = batch.starts[at], batch.starts[at + 1] - batch.starts[at]
        _hash_row(batch.indices + first, <const uint32_t*> batch.values + first, size, &content)
        key = _hash_text(ids[at], content + is_feedback[at])
        key = _hash_text(labellers[at] if labellers else "", key)
        label = _hash_text(names[targets[at]], key)
        prints[at] = key << LABEL_BITS | label >> (64 - LABEL_BITS) | 1
    return found


def enter(newer, older, given, found, Py_ssize_t at, Py_ssize_t room):
    """Enter fingerprints from `at` on, and mark those met before, until `room` keys are new to `newer`.

    Return the next position and the room left. Each table has a power of two of slots, some free.
    """
    cdef Py_ssize_t count = len(given)
    cdef uint64_t new_mask = len(newer) - 1, old_mask = len(older) - 1, last
    arrays = Arrays()
    new = <uint64_t*> arrays.written(newer, uint64, new_mask + 1)
    old = <uint64_t*> arrays.written(older, uint64, old_mask + 1)
    prints = <const uint64_t*> arrays.read(given, uint64, count)
    marks = <uint8_t*> arrays.written(found, uint8, count)
    with nogil:
        while room > 0 and 0 <= at < count:
            if at + LOOKAHEAD < count:
                prefetch(new + (prints[at + LOOKAHEAD] >> LABEL_BITS & new_mask))
                prefetch(old + (prints[at + LOOKAHEAD] >> LABEL_BITS & old_mask))
            if prints[at]:
                slot = _slot(new, new_mask, prints[at])
                last = slot[0] if slot[0] else _slot(old, old_mask, prints[at])[0]
                marks[at] = REPEAT if last == prints[at] else CHANGE if last else 0
                room -= slot[0] == 0
                slot[0] = prints[at]
            at += 1
    return at, room


cdef inline uint64_t* _slot(uint64_t* table, uint64_t mask, uint64_t fingerprint) noexcept nogil:
    """Return the slot that holds this key, or the free one that would."""
    cdef uint64_t key = fingerprint >> LABEL_BITS, at = key & mask
    while table[at] and table[at] >> LABEL_BITS != key:
        at = (at + 1) & mask
    return table + at


cdef vectorized_void _hash_row(
    const uint32_t* indices, const uint32_t* values, Py_ssize_t size, uint64_t* result
) noexcept nogil:
    cdef uint64_t total = 0
    cdef uint32_t entry
    for at in range(size):
        entry = (indices[at] * <uint32_t> 0x9E3779B1U) ^ values[at]
        total += <uint64_t> entry * (entry ^ entry >> 15)
    result[0] = total


cdef uint64_t _hash_text(str text, uint64_t state) except? 0:
    """FNV-1a over code points, then SplitMix64's finalizer."""
    cdef Py_UCS4 character
    for character in text:
        state = (state ^ <uint32_t> character) * 0x100000001B3ULL
    state = (state ^ state >> 30) * 0xBF58476D1CE4E5B9ULL
    state = (state ^ state >> 27) * 0x94D049BB133111EBULL
    return state ^ state >> 31
