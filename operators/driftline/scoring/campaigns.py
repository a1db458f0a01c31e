"""Finds campaigns: groups of near-copies among a worker's recent events.

An event's sketch is the least hash of its features in each of 64 bins (one-permutation min-hash).
Bands of bins find the groups that it may belong to. A group's sketch is a vote among its members,
so it sheds what each copy changes, and the id that is drawn from it is alike on every worker.
"""

from collections import OrderedDict

import numpy as np

from driftline.events.batch import Events
from driftline.jit import kernel
from driftline.rows import Integers, Mask
from driftline.scoring.predictions import Campaign

FIRST_SIZE = 8
"""So many near-copies make a campaign."""

# The id is drawn once more when the vote is surer. It changes only if the copies differ much.
_SETTLED_SIZE = 32
_GROUPS = 1 << 14
_BUCKET_BITS = 18
# A bucket holds its group in the lower half, and more of its key above, which spares most looks.
_CHECK_BITS = np.uint64(16)
_SIZES_KEPT = 10_000
_BINS, _BAND, _BANDS = 64, 3, 16
_EMPTY = 0xFFFF
# Very short texts resemble each other by chance.
_LEAST_FILLED_BINS = 52
_LEAST_EQUAL_BINS = 25
_MOST_VOTES = 8
_ID_FEATURES = 3
_MIX = np.uint64(0x9E3779B97F4A7C15)

# What is kept of each group besides its sketch. The last row holds the next slot to reuse.
_SIZE, _ID, _WAS_MET = range(3)


class Campaigns:
    """Remembers the last 16,384 groups, most of which are one event, in about 5 MB."""

    def __init__(self) -> None:
        self._sketches = np.full((_GROUPS, _BINS), _EMPTY, np.uint16)
        self._votes = np.zeros((_GROUPS, _BINS), np.uint8)
        self._groups = np.zeros((_GROUPS + 1, 3), np.int64)
        self._buckets = np.zeros(1 << _BUCKET_BITS, np.uint32)
        self._sizes: OrderedDict[int, int] = OrderedDict()

    def assign(self, events: Events) -> list[Campaign | None]:
        """Take events in, and return the campaign of each, if it has one by now."""
        # Rows of named values alone have the same features whatever the values.
        has_text = np.array([bool(c.url or c.text or c.email) for c in events.contents], np.bool_)
        ids, sizes = _assign(
            self._sketches, self._votes, self._groups, self._buckets,
            events.rows.starts, events.rows.indices, has_text,
        )  # fmt: skip
        campaigns: list[Campaign | None] = [None] * len(events)
        members = np.flatnonzero(ids)
        for at, number, size in np.stack([members, ids[members], sizes[members]], 1).tolist():
            # Groups may share an id, and a forgotten group may form again.
            size = self._sizes[number] = max(size, self._sizes.pop(number, 0) + 1)
            campaigns[at] = Campaign(f"{number:012x}", size)
        while len(self._sizes) > _SIZES_KEPT:
            self._sizes.popitem(last=False)
        return campaigns


@kernel
def _assign(
    sketches: Integers, votes: Integers, groups: Integers, buckets: Integers,
    starts: Integers, indices: Integers, has_text: Mask,
) -> tuple[Integers, Integers]:  # fmt: skip
    """Return each row's campaign id, or 0, and the size of its group."""
    ids, sizes = np.zeros(len(has_text), np.int64), np.zeros(len(has_text), np.int64)
    sketch, keys = np.empty(_BINS, np.uint16), np.empty(_BANDS, np.uint64)
    for row in range(len(has_text)):
        if not (has_text[row] and _sketch(indices[starts[row] : starts[row + 1]], sketch, keys)):
            continue
        group = _nearest(sketches, groups, buckets, sketch, keys)
        if group < 0:
            group = _free_slot(groups)
            for at in range(_BINS):
                sketches[group, at], votes[group, at] = sketch[at], 1
        else:
            _vote(sketches[group], votes[group], sketch)
            groups[group, _WAS_MET] = 1
        for key in keys:
            buckets[key >> _CHECK_BITS] = key << _CHECK_BITS | np.uint64(group)
        groups[group, _SIZE] += 1
        if groups[group, _SIZE] == FIRST_SIZE or groups[group, _SIZE] == _SETTLED_SIZE:
            groups[group, _ID] = _identify(sketches[group], votes[group])
        ids[row], sizes[row] = groups[group, _ID], groups[group, _SIZE]
    return ids, sizes


@kernel
def _sketch(features: Integers, sketch: Integers, keys: Integers) -> bool:
    """Fill in the sketch and its bands' buckets. Return whether the row is long enough."""
    for at in range(_BINS):
        sketch[at] = _EMPTY
    for feature in features:
        mixed = np.uint64(feature) * _MIX
        where = mixed >> np.uint64(58)
        sketch[where] = min(sketch[where], np.uint16(mixed >> np.uint64(32)))
    for band in range(_BANDS):
        key = np.uint64(band)
        for at in range(band * _BAND, (band + 1) * _BAND):
            key = key << np.uint64(16) | np.uint64(sketch[at])
        keys[band] = key * _MIX >> np.uint64(64 - _BUCKET_BITS) - _CHECK_BITS
    filled = 0
    for at in range(_BINS):
        filled += sketch[at] != _EMPTY
    return filled >= _LEAST_FILLED_BINS


@kernel
def _nearest(
    sketches: Integers, groups: Integers, buckets: Integers, sketch: Integers, keys: Integers
) -> int:
    """Return the largest group that this sketch is close enough to, or -1."""
    best, largest = -1, 0
    for key in keys:
        check, group = divmod(np.int64(buckets[key >> _CHECK_BITS]), 1 << 16)
        if check == np.uint16(key) and groups[group, _SIZE] > largest:
            equal = 0
            for at in range(_BINS):
                equal += (sketches[group, at] == sketch[at]) & (sketch[at] != _EMPTY)
            if equal >= _LEAST_EQUAL_BINS:
                best, largest = int(group), groups[group, _SIZE]
    return best


@kernel
def _free_slot(groups: Integers) -> int:
    """Clear and return the oldest slot, passing over groups that were met since its last turn."""
    slot = groups[_GROUPS, 0]
    while groups[slot, _WAS_MET]:
        groups[slot, _WAS_MET] = 0
        slot = (slot + 1) % _GROUPS
    groups[_GROUPS, 0] = (slot + 1) % _GROUPS
    groups[slot, _SIZE] = groups[slot, _ID] = 0
    return int(slot)


@kernel
def _vote(held: Integers, votes: Integers, sketch: Integers) -> None:
    """Take one step of Boyer and Moore's majority vote in each bin."""
    for at in range(_BINS):
        if held[at] == sketch[at]:
            votes[at] = min(votes[at] + 1, _MOST_VOTES)
        elif votes[at] > 1:
            votes[at] -= 1
        else:
            held[at] = sketch[at]


@kernel
def _identify(held: Integers, votes: Integers) -> int:
    """Hash the least few features that most members have, which are the last to be displaced."""
    name, previous = np.uint64(0), -1
    for _ in range(_ID_FEATURES):
        least = _EMPTY * _BINS
        for at in range(_BINS):
            feature = np.int64(held[at]) * _BINS + at
            if 2 * votes[at] > _MOST_VOTES - 2 and previous < feature < least:
                least = int(feature)
        name, previous = (name + np.uint64(least)) * _MIX, least
    return int(np.int64(name >> np.uint64(16)) | 1)
