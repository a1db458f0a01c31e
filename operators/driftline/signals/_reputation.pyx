"""The kernel of `Reputation`: each entity's labels, over all time and fading by the day."""

from libc.math cimport exp2
from libc.stdint cimport int32_t
from libc.string cimport memset

from driftline.arrays cimport prefetch
from driftline.signals.mention cimport (
    CORRECTS, COUNTED, DAY, RATED, Mention, MentionBatch, commonest,
)
from driftline.signals.slots cimport WAYS, Slot, Slots, admit, find, prefetch_bucket, promote

from numpy import float32, uint64

cdef enum:
    LOOKAHEAD = 16


cdef struct Count:
    float total, recent


cdef struct Record:
    double time, trend


cdef struct Table:
    Slots index
    Record* records
    Count* counts  # For each slot, one for each label.
    double* totals  # The labels of all entities.
    Py_ssize_t n_labels


def rate_and_learn(
    slots, records, counts, totals, mentions, labels, Py_ssize_t benign, bint guesses_benign
):
    """Fill in each event's reputation unless it has one, and then count its label, if any.

    Return the benign label, which follows the commonest one if it is a guess.
    """
    batch, capacity, n_labels = MentionBatch(mentions), len(slots), len(totals)
    cdef Table table = Table(
        Slots(<Slot*> batch.written(slots, uint64, 2 * capacity), capacity // WAYS),
        <Record*> batch.vector(records, 2 * capacity),
        <Count*> batch.written(counts, float32, 2 * capacity * n_labels),
        batch.vector(totals, n_labels), n_labels,
    )
    cdef const int32_t* targets = NULL
    if labels is not None:
        targets = batch.targets(labels, batch.size)
    if not 0 <= benign < table.n_labels or table.n_labels < 2:
        raise ValueError(f"There is no label {benign} among {n_labels}.")
    end = batch.starts[batch.size]
    for at in range(batch.size):
        start, stop, label = batch.starts[at], batch.starts[at + 1], targets[at] if targets else -1
        for ahead in range(start + LOOKAHEAD, min(stop + LOOKAHEAD, end)):
            _fetch_ahead(table, batch.items + ahead)
        for item in range(start, stop):
            if batch.items[item].state & (COUNTED | RATED) == COUNTED:
                _rate(table, batch.items + item, benign)
        if 0 <= label < table.n_labels:
            table.totals[label] += 1
            benign = commonest(table.totals, benign, label) if guesses_benign else benign
            for item in range(start, stop):
                _learn(table, batch.items + item, label, benign)
    return benign


cdef inline void _fetch_ahead(Table table, const Mention* mention) noexcept nogil:
    prefetch_bucket(table.index, mention.hash)
    slot = find(table.index, (mention - LOOKAHEAD // 2).hash)
    if slot >= 0:
        prefetch(table.records + slot)
        prefetch(table.counts + slot * table.n_labels)


cdef void _rate(Table table, Mention* mention, Py_ssize_t benign) noexcept nogil:
    cdef double bad = 0, recent_bad = 0, all_bad = 0
    for label in range(table.n_labels):
        all_bad += table.totals[label] * (label != benign)
    mention.state |= RATED
    mention.usual = (all_bad + 1) / (all_bad + table.totals[benign] + 2)
    slot = find(table.index, mention.hash)
    if slot < 0:
        return
    record, counts = table.records[slot], table.counts + slot * table.n_labels
    for label in range(table.n_labels):
        if label != benign:
            bad, recent_bad = bad + counts[label].total, recent_bad + counts[label].recent
    fade = _fade(mention.clock - record.time)
    mention.bad, mention.good, mention.trend = bad, counts[benign].total, record.trend
    mention.recent_bad, mention.recent_good = fade * recent_bad, fade * counts[benign].recent


cdef void _learn(
    Table table, const Mention* mention, Py_ssize_t label, Py_ssize_t benign
) noexcept nogil:
    cdef double total = 1, time = mention.clock if 0 <= mention.clock < 1e12 else 0.0
    slot = find(table.index, mention.hash)
    if slot < 0:
        slot = admit(table.index, mention.hash)
        table.records[slot] = Record(time, 0)
        memset(table.counts + slot * table.n_labels, 0, table.n_labels * sizeof(Count))
    record, counts = table.records + slot, table.counts + slot * table.n_labels
    fade = _fade(time - record.time)
    for each in range(table.n_labels):
        counts[each].recent *= fade
        total += counts[each].total
    if mention.state & CORRECTS:
        _take_back(counts, table.n_labels, label, _fade(record.time - time))
    counts[label].total += 1
    counts[label].recent += _fade(record.time - time)
    record.time = max(record.time, time)
    record.trend = (record.trend + (-1 if label == benign else 1)) / 2
    if total > 1 or label != benign:
        promote(table.index, slot, total, record.time)


cdef void _take_back(
    Count* counts, Py_ssize_t n_labels, Py_ssize_t correction, double left
) noexcept nogil:
    """The earlier label is not known. With more than two, it is taken to be the commonest other."""
    cdef Py_ssize_t earlier = correction == 0
    for label in range(n_labels):
        if label != correction and counts[label].total > counts[earlier].total:
            earlier = label
    counts[earlier].total = max(counts[earlier].total - 1, 0)
    counts[earlier].recent = max(counts[earlier].recent - left, 0)


cdef inline double _fade(double seconds) noexcept nogil:
    return 1.0 if not seconds > 0 else exp2(-seconds / DAY) if seconds < 60 * DAY else 0.0
