# One value of one entity in one event, with its signals from just before that event.
#
# The log stores these bytes, so the layout is part of the format.

from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t

from driftline.arrays cimport Arrays

cdef enum:
    MAX_ENTITIES = 8
    DAY = 86_400

cdef enum State:
    COUNTED = 1  # The activity is filled in. Without it, the signals were lost.
    RATED = 2  # The reputation is filled in.
    REPEAT = 4  # The event was counted earlier, so its activity includes itself and later events.
    CHOSEN = 8  # Among its entity's values in the event, the model goes by this one.
    CORRECTS = 16  # The event's label replaces an earlier one.


cdef struct Mention:
    uint64_t hash
    uint32_t entity, state
    double clock  # The stream's time, which no single event can move.
    float minute, hour, day, total, age, idle
    float bad, good, recent_bad, recent_good
    float trend  # From -1 if the last labels were good to 1 if they were bad.
    float usual  # The share of bad labels among those of all entities.
    uint32_t distinct[MAX_ENTITIES]


cdef class MentionBatch(Arrays):
    # Checked `Mentions`, whose entities all lie below `n_entities`.
    cdef Py_ssize_t size
    cdef const int64_t* starts
    cdef Mention* items


cdef inline Py_ssize_t commonest(
    const double* counts, Py_ssize_t leader, Py_ssize_t label
) noexcept nogil:
    """Return the class that passes for benign if none is named. It seldom changes on a tie."""
    return label if counts[label] > 1.25 * counts[leader] + 2 else leader
