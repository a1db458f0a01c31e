# The index of a table with a fixed number of entities. A hash may take any slot of its bucket.
#
# A value that was seen once is on probation, and a flood of those takes only two slots of each
# bucket from the regulars. Among regulars, the one with the lowest count goes first, where a
# count fades by a factor of e in a week.

from libc.math cimport log
from libc.stdint cimport uint64_t

from driftline.arrays cimport prefetch
from driftline.signals.mention cimport DAY

cdef enum:
    WAYS = 8
    PROBATION_WAYS = 2


cdef struct Slot:
    uint64_t hash
    double rank  # 0 if the slot is free, and negative on probation.


cdef struct Slots:
    Slot* slots
    uint64_t n_buckets  # A power of two.


cdef inline Slot* bucket_of(Slots index, uint64_t hash) noexcept nogil:
    return index.slots + WAYS * (hash & index.n_buckets - 1)


cdef inline void prefetch_bucket(Slots index, uint64_t hash) noexcept nogil:
    prefetch(bucket_of(index, hash))
    prefetch(bucket_of(index, hash) + WAYS // 2)
    prefetch(bucket_of(index, hash) + WAYS - 1)


cdef inline Py_ssize_t find(Slots index, uint64_t hash) noexcept nogil:
    """Return the slot that holds this hash, or -1."""
    bucket = bucket_of(index, hash)
    for way in range(<int> WAYS):
        if bucket[way].hash == hash and bucket[way].rank != 0:
            return bucket + way - index.slots
    return -1


cdef inline Py_ssize_t admit(Slots index, uint64_t hash) noexcept nogil:
    """Put a new hash on probation, and return its slot."""
    cdef int lowest = 0, weakest_regular = -1, on_probation = 0, free = -1
    cdef double newest = -1e15
    bucket = bucket_of(index, hash)
    for way in range(<int> WAYS):
        rank = bucket[way].rank
        lowest = way if rank < bucket[lowest].rank else lowest
        if rank < 0:
            on_probation, newest = on_probation + 1, max(newest, rank)
        elif rank == 0:
            free = way
        elif weakest_regular < 0 or rank < bucket[weakest_regular].rank:
            weakest_regular = way
    taken = free if free >= 0 else lowest if on_probation >= PROBATION_WAYS else weakest_regular
    bucket[taken] = Slot(hash, newest + 1)
    return bucket + taken - index.slots


cdef inline void promote(Slots index, Py_ssize_t slot, double count, double now) noexcept nogil:
    index.slots[slot].rank = 1 + log(count) + max(now, 0.0) / (7 * DAY)
