# A stream's time: the median of its last events' times, so that a few wild ones do not move it.

from libc.stdint cimport uint64_t

cdef enum:
    VOTES = 31
    LEAP_SECONDS = 10


cdef struct StreamClock:
    uint64_t seen  # How many times were added.
    double recent[VOTES]  # A ring.
    double ordered[VOTES]


cdef inline double _quartile(const StreamClock* clock, int quarters) noexcept nogil:
    return clock.ordered[(max(min(clock.seen, <uint64_t> VOTES), 1) - 1) * quarters // 4]


cdef inline double median(const StreamClock* clock) noexcept nogil:
    return _quartile(clock, 2)


cdef inline double latest(const StreamClock* clock) noexcept nogil:
    return clock.recent[(clock.seen - 1) % VOTES]


cdef inline bint is_leap(const StreamClock* clock, double time) noexcept nogil:
    """Tell whether a time is further ahead than the stream's pace explains."""
    return time - median(clock) > LEAP_SECONDS + 8 * (median(clock) - _quartile(clock, 1))


cdef inline void add_time(StreamClock* clock, double time) noexcept nogil:
    cdef int free = min(clock.seen, <uint64_t> VOTES)
    oldest = clock.recent + clock.seen % VOTES
    if free == VOTES:
        free = 0
        while free < VOTES - 1 and clock.ordered[free] != oldest[0]:
            free += 1
        while free < VOTES - 1 and clock.ordered[free + 1] < time:
            clock.ordered[free] = clock.ordered[free + 1]
            free += 1
    while free > 0 and clock.ordered[free - 1] > time:
        clock.ordered[free] = clock.ordered[free - 1]
        free -= 1
    clock.ordered[free] = oldest[0] = time
    clock.seen += 1
