"""The kernel of `Activity`: decayed counts for each entity, and the pairs that were seen."""

from libc.math cimport exp
from libc.stdint cimport uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

from driftline.arrays cimport Arrays, prefetch
from driftline.signals.mention cimport COUNTED, DAY, MAX_ENTITIES, REPEAT, Mention, MentionBatch
from driftline.signals.slots cimport WAYS, Slot, Slots, admit, find, prefetch_bucket, promote
from driftline.signals.stream_clock cimport StreamClock, add_time, is_leap, latest, median

from numpy import float64, uint8, uint32, uint64

cpdef enum Mode:
    LOOK_UP = 1
    COUNT = 2
    AS_REPEAT = 4

cdef enum:
    N_CLOCKS = 256
    PAIR_WAYS = 16
    SEEN_AGAIN = 1
    FORGOTTEN = 4  # It is no pair's mark. A 0 would hide the marks behind it.
    # An event may have hundreds of values, so a pair needs one of the first few of an entity.
    PAIRED_VALUES = 4
    LOOKAHEAD = 16


cdef struct Windows:
    double time, minute, hour, day


cdef struct Entry:
    uint32_t distinct[MAX_ENTITIES]
    double first, total
    Windows now
    # While the last events may have had wild times: their number, and the windows before them.
    float doubted, minute_before, hour_before, day_before
    double time_before


cdef struct Table:
    Slots index
    Entry* entries
    uint32_t* pairs
    uint64_t n_pair_buckets


cdef struct Moment:
    double time, stream_time
    bint is_leap


cdef struct Place:
    Entry* entry
    bint is_new, is_early


ENTRY_WORDS, CLOCKS_SHAPE = sizeof(Entry) // 4, (N_CLOCKS, sizeof(StreamClock) // 8)


def observe(slots, entries, pairs, clocks, mentions, times, streams, modes):
    """Fill in each event's activity, and then count the event, as far as its `Mode` says."""
    batch, capacity = MentionBatch(mentions), len(slots)
    cdef Table table = Table(
        Slots(<Slot*> batch.written(slots, uint64, 2 * capacity), capacity // WAYS),
        <Entry*> batch.written(entries, uint32, capacity * ENTRY_WORDS),
        <uint32_t*> batch.written(pairs, uint32, len(pairs)), len(pairs) // PAIR_WAYS,
    )
    all_clocks = <StreamClock*> batch.vector(clocks, N_CLOCKS * sizeof(StreamClock) // 8)
    stream = <const uint8_t*> batch.read(streams, uint8, batch.size)
    mode = <const uint8_t*> batch.read(modes, uint8, batch.size)
    given = <const double*> batch.read(times, float64, batch.size)
    cdef Py_ssize_t most = 1, end = batch.starts[batch.size]
    for at in range(batch.size):
        most = max(most, batch.starts[at + 1] - batch.starts[at])
    places = <Place*> batch.allocate(most, sizeof(Place))
    for at in range(batch.size):
        if not mode[at]:
            continue
        start, stop, clock = batch.starts[at], batch.starts[at + 1], all_clocks + stream[at]
        for ahead in range(start + LOOKAHEAD, min(stop + LOOKAHEAD, end)):
            _fetch_ahead(table, batch.items + ahead)
        time = given[at] if 0 <= given[at] < 1e12 else latest(clock)
        counts = mode[at] & <int> COUNT
        if counts:
            add_time(clock, time)
        moment = Moment(max(time, median(clock)), median(clock), is_leap(clock, time))
        for item in range(start, stop):
            batch.items[item].state = COUNTED | (REPEAT if mode[at] & <int> AS_REPEAT else 0)
            places[item - start] = _observe(table, batch.items + item, moment, counts)
        if counts:
            _count_pairs(table, batch.items + start, places, stop - start)


def forget_pairs(slots, pairs, chosen):
    """Drop the marks of all pairs of the values in the chosen slots."""
    cdef Table table
    cdef Py_ssize_t capacity = len(slots)
    cdef uint64_t own
    arrays = Arrays()
    index = <Slot*> arrays.written(slots, uint64, 2 * capacity)
    table.pairs = <uint32_t*> arrays.written(pairs, uint32, len(pairs))
    table.n_pair_buckets = len(pairs) // PAIR_WAYS
    for own in slots[chosen, 0].tolist():
        for slot in range(capacity):
            if index[slot].rank != 0:
                bucket = _pair_bucket(table, own + index[slot].hash)
                for way in range(<int> PAIR_WAYS):
                    if bucket[way] | SEEN_AGAIN == _mark(own + index[slot].hash) | SEEN_AGAIN:
                        bucket[way] = FORGOTTEN


cdef inline uint32_t _mark(uint64_t pair) noexcept nogil:
    return (pair >> 32 | 2) & ~(<uint32_t> SEEN_AGAIN)


cdef inline void _fetch_ahead(Table table, const Mention* mention) noexcept nogil:
    """Each step of a look-up misses the cache, so it starts some mentions earlier."""
    prefetch_bucket(table.index, mention.hash)
    if mention.entity:
        prefetch(_pair_bucket(table, mention.hash + (mention - 1).hash))
    slot = find(table.index, (mention - LOOKAHEAD // 2).hash)
    if slot >= 0:
        prefetch(table.entries + slot)
        prefetch(&table.entries[slot].now)
        prefetch(&table.entries[slot].time_before)


cdef Place _observe(Table table, Mention* mention, Moment moment, bint counts) noexcept nogil:
    cdef Entry entry
    slot = find(table.index, mention.hash)
    if slot < 0:
        memset(&entry, 0, sizeof(Entry))
        entry.first = moment.time
    else:
        entry = table.entries[slot]
    _check_time(&entry, moment)
    mention.idle, mention.clock = max(moment.time - entry.now.time, 0.0), moment.stream_time
    _decay(&entry.now, moment.time)
    mention.minute, mention.hour, mention.day = entry.now.minute, entry.now.hour, entry.now.day
    mention.total, mention.age = entry.total, moment.time - entry.first
    if slot < 0:
        mention.idle = 0.0
    memcpy(mention.distinct, entry.distinct, sizeof(entry.distinct))
    if not counts:
        return Place(NULL, False, False)
    _add(&entry.now, 1, moment.time)
    entry.total += 1
    if slot < 0:
        slot = admit(table.index, mention.hash)
    else:
        promote(table.index, slot, entry.total, moment.stream_time)
    table.entries[slot] = entry
    return Place(table.entries + slot, entry.total == 1, False)


cdef inline void _check_time(Entry* entry, Moment moment) noexcept nogil:
    """One event cannot show whether its leap in time is wild or ends a pause. The next ones do."""
    entry.first = min(entry.first, moment.time)
    lateness = entry.now.time - moment.time
    if moment.is_leap:
        if not entry.doubted:
            entry.time_before, entry.minute_before = entry.now.time, entry.now.minute
            entry.hour_before, entry.day_before = entry.now.hour, entry.now.day
        entry.doubted += 1
        return
    if entry.doubted and lateness > 1:
        entry.now = Windows(
            entry.time_before, entry.minute_before, entry.hour_before, entry.day_before
        )
        _decay(&entry.now, moment.time)
        _add(&entry.now, entry.doubted, moment.time)
    entry.doubted = 0
    # So many times were wild that the stream's clock followed them for a while.
    if entry.now.time > moment.time + DAY:
        entry.now.time = moment.time


cdef inline void _decay(Windows* windows, double time) noexcept nogil:
    gap = time - windows.time
    if gap > 0:
        windows.time = time
        windows.minute *= _fade(gap / 60)
        windows.hour *= _fade(gap / 3600)
        windows.day *= _fade(gap / DAY)


cdef inline void _add(Windows* windows, double events, double time) noexcept nogil:
    """A late event adds what would be left of it, so the order of arrival does not matter."""
    lateness = windows.time - time
    windows.minute += events * _fade(lateness / 60)
    windows.hour += events * _fade(lateness / 3600)
    windows.day += events * _fade(lateness / DAY)


cdef inline double _fade(double lifetimes) noexcept nogil:
    return 1.0 if lifetimes <= 0 else exp(-lifetimes) if lifetimes < 40 else 0.0


cdef void _count_pairs(
    Table table, const Mention* mentions, Place* places, Py_ssize_t count
) noexcept nogil:
    for one in range(count):
        earlier = one - PAIRED_VALUES
        places[one].is_early = earlier < 0 or mentions[earlier].entity != mentions[one].entity
        for other in range(one):
            if mentions[other].entity == mentions[one].entity:
                break
            if places[one].is_early or places[other].is_early:
                is_new = _note_pair(table, mentions[one].hash + mentions[other].hash)
                places[one].entry.distinct[mentions[other].entity] += is_new or places[one].is_new
                places[other].entry.distinct[mentions[one].entity] += is_new or places[other].is_new


cdef inline uint32_t* _pair_bucket(Table table, uint64_t pair) noexcept nogil:
    return table.pairs + PAIR_WAYS * (pair & table.n_pair_buckets - 1)


cdef inline bint _note_pair(Table table, uint64_t pair) noexcept nogil:
    """Tell whether the pair is new. Pairs that were seen only once are forgotten first."""
    cdef uint32_t mark = _mark(pair)
    cdef bint is_new
    bucket = _pair_bucket(table, pair)
    for way in range(<int> PAIR_WAYS):
        if bucket[way] == 0 or bucket[way] | SEEN_AGAIN == mark | SEEN_AGAIN:
            is_new = bucket[way] == 0
            bucket[way] = mark | (not is_new)
            return is_new
    cdef uint32_t taken = pair >> 28
    for _ in range(<int> PAIR_WAYS):
        taken += 1
        if not bucket[taken % PAIR_WAYS] & SEEN_AGAIN:
            break
    bucket[taken % PAIR_WAYS] = mark
    return True
