"""Makes mentions from the values of entities, and gives kernels checked access to them."""

from cpython.unicode cimport PyUnicode_AsUTF8AndSize

from numpy import empty, int64, uint8, uint64, zeros

from driftline.mentions import Mentions

cdef extern from "Python.h":
    bint PyUnicode_IS_ASCII(object text)


cdef class MentionBatch(Arrays):
    def __cinit__(self, mentions, uint32_t n_entities=MAX_ENTITIES):
        self.size, n_items = len(mentions), len(mentions.items)
        self.starts = <const int64_t*> self.read(mentions.starts, int64, self.size + 1)
        self.items = <Mention*> self.written(mentions.items, uint64, n_items * sizeof(Mention) // 8)
        if self.starts[0] < 0 or self.starts[self.size] > n_items:
            raise ValueError("The starts of the mentions are beyond their items.")
        for at in range(self.size):
            if self.starts[at] > self.starts[at + 1]:
                raise ValueError("The starts of the mentions are out of order.")
        for item in range(self.starts[0], self.starts[self.size]):
            if self.items[item].entity >= n_entities:
                self.items[item].entity, self.items[item].state = 0, 0


def hash_values(columns, keys, spell=None):
    """Return the mentions of events. `columns` has a value for each, and `keys` two words, by entity.

    `spell` turns all but plain strings and integers into a string, a list of them or None.
    """
    cdef Py_ssize_t n_events = len(columns[0])
    cdef list spelled = [_spelled(column, spell) for column in columns], column
    arrays, counts = Arrays(), zeros(n_events, int64)
    key = <const uint64_t*> arrays.read(keys, uint64, 2 * len(spelled))
    count = <int64_t*> arrays.written(counts, int64, n_events)
    for column in spelled:
        for at in range(n_events):
            value = column[at]
            count[at] += len(value) if type(value) is list else value is not None
    mentions = Mentions.blank(counts)
    batch = MentionBatch(mentions)
    mention = batch.items
    for at in range(n_events):
        for entity in range(len(spelled)):
            value = (<list> spelled[entity])[at]
            if type(value) is list:
                for each in <list> value:
                    mention = _hash_into(mention, each, entity, key)
            elif value is not None:
                mention = _hash_into(mention, value, entity, key)
    return mentions


cdef list _spelled(list column, spell):
    return [
        value if spell is None or type(value) is str and PyUnicode_IS_ASCII(value) and len(value)
        else str(value) if type(value) is int
        else spell(value)
        for value in column
    ]


cdef Mention* _hash_into(Mention* mention, value, int entity, const uint64_t* keys) except NULL:
    cdef Py_ssize_t size
    cdef const char* text = PyUnicode_AsUTF8AndSize(value, &size)
    mention.hash, mention.entity = _siphash(keys + 2 * entity, <const uint8_t*> text, size), entity
    return mention + 1


def identities(mentions):
    """Return the hash and the entity of each mention."""
    batch = MentionBatch(mentions)
    first, count = batch.starts[0], batch.starts[batch.size] - batch.starts[0]
    hashes, entities = empty(count, uint64), empty(count, uint8)
    to_hash = <uint64_t*> batch.written(hashes, uint64, count)
    to_entity = <uint8_t*> batch.written(entities, uint8, count)
    for at in range(count):
        to_hash[at], to_entity[at] = batch.items[first + at].hash, batch.items[first + at].entity
    return hashes, entities


def from_identities(counts, hashes, entities):
    """Undo `identities`, for events with so many mentions each."""
    mentions = Mentions.blank(counts)
    batch = MentionBatch(mentions)
    count = batch.starts[batch.size]
    of_hash = <const uint64_t*> batch.read(hashes, uint64, count)
    of_entity = <const uint8_t*> batch.read(entities, uint8, count)
    for at in range(count):
        batch.items[at].hash, batch.items[at].entity = of_hash[at], of_entity[at]
    return mentions


def mark_corrections(mentions, corrections):
    """Note which events' labels replace an earlier one, so that reputations take that one back."""
    _change_states(mentions, corrections, CORRECTS, 0)


def lose_signals(mentions, which):
    """Leave these events only their entities' hashes, which is what reputations go by."""
    _change_states(mentions, which, 0, COUNTED)


cdef _change_states(mentions, which, uint32_t added, uint32_t removed):
    batch = MentionBatch(mentions)
    chosen = batch.mask(which, batch.size)
    for at in range(batch.size):
        for item in range(batch.starts[at], batch.starts[at + 1] if chosen[at] else 0):
            batch.items[item].state = batch.items[item].state & ~removed | added


def are_counted(mentions):
    """Tell which events have their activity filled in."""
    return _first_states(mentions) & COUNTED != 0


def are_lost(mentions):
    """Tell which events have entities, but not the signals from just before them."""
    return (mentions.counts > 0) & (_first_states(mentions) & (COUNTED | REPEAT) != COUNTED)


cdef _first_states(mentions):
    batch, states = MentionBatch(mentions), zeros(len(mentions), uint8)
    state = <uint8_t*> batch.written(states, uint8, batch.size)
    for at in range(batch.size):
        if batch.starts[at] < batch.starts[at + 1]:
            state[at] = batch.items[batch.starts[at]].state
    return states


cdef uint64_t _siphash(const uint64_t* key, const uint8_t* data, Py_ssize_t size) noexcept nogil:
    """SipHash-2-4, by Aumasson and Bernstein. Without the key nobody can aim at a bucket."""
    cdef uint64_t v[4]
    cdef uint64_t word
    v[0], v[1] = key[0] ^ 0x736F6D6570736575ULL, key[1] ^ 0x646F72616E646F6DULL
    v[2], v[3] = key[0] ^ 0x6C7967656E657261ULL, key[1] ^ 0x7465646279746573ULL
    for start in range(0, size + 1, 8):
        word = 0 if start + 8 <= size else <uint64_t> size << 56
        for byte in range(min(8, size - start)):
            word |= <uint64_t> data[start + byte] << 8 * byte
        v[3] ^= word
        _rounds(v, 2)
        v[0] ^= word
    v[2] ^= 0xFF
    _rounds(v, 4)
    return v[0] ^ v[1] ^ v[2] ^ v[3]


cdef inline void _rounds(uint64_t* v, int count) noexcept nogil:
    for _ in range(count):
        v[0], v[2] = v[0] + v[1], v[2] + v[3]
        v[1], v[3] = _rotate(v[1], 13) ^ v[0], _rotate(v[3], 16) ^ v[2]
        v[0], v[2] = _rotate(v[0], 32) + v[3], v[2] + v[1]
        v[1], v[3] = _rotate(v[1], 17) ^ v[2], _rotate(v[3], 21) ^ v[0]
        v[2] = _rotate(v[2], 32)


cdef inline uint64_t _rotate(uint64_t word, int bits) noexcept nogil:
    return word << bits | word >> 64 - bits
