"""Folded strings as hashed rows: one family of features after another, each with its own norm."""

import hashlib
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from driftline.features import extractors as ex
from driftline.features.casts import signed, unsigned
from driftline.features.normalization import Folded, fold
from driftline.features.spacing import join_spaced_letters
from driftline.features.spec import FeatureSpec
from driftline.jit import kernel
from driftline.rows import Floats, Integers, Rows

# Bounds for outlines. The other extractors give at most one key for each cell.
_KEYS_PER_CELL = 3
_MOST_ASPECTS = 72

# The top bit of a hash is free, and marks the first of its kind.
_FIRST_SHIFT, _INDEX_MASK = unsigned(31), unsigned(2**31 - 1)
_MIX_1, _MIX_2 = unsigned(0x9E3779B97F4A7C15), unsigned(0xD6E8FEB86659FD93)


class Family(NamedTuple):
    """What one extractor finds in the first `reach` cells. Families of one name share indices.

    Each of its n different features has the value `weight / sqrt(n + damping)`. The damping keeps
    the few features of a short string from looming large.
    """

    name: str
    extractor: int
    weight: float
    reach: int = 0
    size: int = 0
    damping: int = 3


class Recipe(NamedTuple):
    """How one kind of string is read."""

    families: tuple[Family, ...]
    percent_encoded: bool = False
    joins_spaced_letters: bool = False


# Where an entry comes from: the start and stop of a stretch, or else a named aspect of the string.
Trace = tuple[int, int, str | None]


def stable_hash(text: str, seed: int) -> int:
    """Return 63 bits that are the same in every process."""
    data = f"{seed}:{text}".encode("utf-8", "surrogatepass")
    return int.from_bytes(hashlib.blake2b(data, digest_size=8).digest()) >> 1


class Scanner:
    """Makes the rows of one recipe."""

    def __init__(self, recipe: Recipe, spec: FeatureSpec) -> None:
        self._recipe, self._bits = recipe, spec.bits
        self._reach = max(family.reach for family in recipe.families)
        self._weights = np.array([(f.weight, f.damping) for f in recipe.families])
        self._plan = np.array(
            [
                (f.extractor, f.size, f.reach, stable_hash(f.name, spec.seed))
                for f in recipe.families
            ]
        )

    def rows(self, strings: Sequence[str]) -> Rows:
        """Return one row for each string. An empty string has no features."""
        starts, cells, _, disguises = self._fold(strings)
        return Rows(*_scan(starts, cells, disguises, self._plan, self._weights, self._bits))

    def trace(self, string: str) -> list[Trace]:
        """Return the origin of each entry in the string's row."""
        (_, length), cells, origins, (disguises,) = self._fold([string])
        keys = np.empty(_KEYS_PER_CELL * length, np.uint64)
        hashes, spans = np.empty(len(keys), np.uint32), np.empty((len(keys), 2), np.int64)
        traces: list[Trace] = []
        found = 0
        for extractor, size, reach, salt in self._plan.tolist() if length else ():
            found = _extract(extractor, size, cells[:length], reach, disguises, found, keys, spans)
            _hash(keys, found, salt, self._bits, hashes)
            firsts = np.sort(np.unique(hashes[:found], return_index=True)[1])
            if names := ex.ASPECTS.get(extractor):
                traces += [(0, 0, names[key & 0xFF]) for key in keys[firsts].tolist()]
            else:
                traces += [(a, b + 1, None) for a, b in origins[spans[firsts]].tolist()]
        return traces

    def _fold(self, strings: Sequence[str]) -> Folded:
        folded = fold(strings, self._reach, percent_encoded=self._recipe.percent_encoded)
        if self._recipe.joins_spaced_letters:
            join_spaced_letters(*folded)
        return folded


@kernel
def _scan(
    bounds: Integers,
    cells: Integers,
    disguises: Integers,
    plan: Integers,
    weights: Floats,
    bits: int,
) -> tuple[Integers, Integers, Floats]:
    room, most_keys = _measure(bounds, plan)
    # As two blocks, the C library would hand them back to the system after every batch.
    block = np.empty(2 * room, np.uint32)
    indices, values = block[:room], block[room:].view(np.float32)
    starts = np.zeros(len(bounds), np.int64)
    keys, hashes = np.empty(most_keys, np.uint64), np.empty(most_keys, np.uint32)
    seen = np.zeros(1 << bits - 6, np.uint64)
    count = found = signed(0)
    for row in range(len(disguises)):
        string = cells[bounds[row] : bounds[row + 1]]
        for family in range(len(plan) if len(string) else 0):
            extractor, size, reach = plan[family, 0], plan[family, 1], plan[family, 2]
            if extractor == ex.DISGUISE and not disguises[row]:
                continue
            found = _extract(extractor, size, string, reach, disguises[row], found, keys, None)
            _hash(keys, found, plan[family, 3], bits, hashes)
            first, count = count, _append_distinct(hashes, found, seen, indices, count)
            value = weights[family, 0] / math.sqrt(count - first + weights[family, 1])
            for entry in range(unsigned(first), unsigned(count)):
                values[entry] = value
        starts[row + 1] = count
    return starts, indices[:count], values[:count]


@kernel
def _measure(bounds: Integers, plan: Integers) -> tuple[int, int]:
    """Return enough room for all entries and one more, and for the keys of any one family."""
    room, longest = 1, 0
    for row in range(len(bounds) - 1):
        length = bounds[row + 1] - bounds[row]
        longest = max(longest, length)
        for family in range(len(plan)):
            if plan[family, 0] < ex.TEXT_OUTLINE:
                room += min(length, plan[family, 2])
            else:
                room += min(_KEYS_PER_CELL * length, _MOST_ASPECTS)
    return room, _KEYS_PER_CELL * longest


@kernel
def _hash(keys: Integers, found: int, salt: int, bits: int, hashes: Integers) -> None:
    for at in range(found):
        mixed = (keys[at] ^ unsigned(salt)) * _MIX_1
        hashes[at] = (mixed ^ mixed >> unsigned(32)) * _MIX_2 >> unsigned(64 - bits)


@kernel
def _append_distinct(
    hashes: Integers, found: int, seen: Integers, indices: Integers, count: int
) -> int:
    """Append each hash once. `seen` has a bit for every index, and is clear before and after."""
    # In one loop, each look at `seen` would wait for the write that the last look placed.
    for at in range(found):
        index = hashes[at]
        word, bit = seen[index >> unsigned(6)], unsigned(1) << (index & unsigned(63))
        seen[index >> unsigned(6)] = word | bit
        hashes[at] = index | unsigned(word & bit == 0) << _FIRST_SHIFT
    for at in range(found):
        index, is_first = hashes[at] & _INDEX_MASK, hashes[at] >> _FIRST_SHIFT
        seen[index >> unsigned(6)] = 0
        indices[unsigned(count)] = index
        count += signed(is_first)
    return count


@kernel
def _extract(
    extractor: int,
    size: int,
    string: Integers,
    reach: int,
    disguises: int,
    found_before: int,
    keys: Integers,
    spans: ex.Spans,
) -> int:
    if extractor == ex.TEXT_OUTLINE:
        return ex.text_outline(string, keys)
    if extractor == ex.URL_OUTLINE:
        return ex.url_outline(string, keys)
    if extractor == ex.DISGUISE:
        return ex.set_bits(disguises, keys)
    cells = string[:reach]
    if extractor == ex.WORDS:
        return ex.words(cells, keys, spans)
    if extractor == ex.WORD_PAIRS:
        return ex.pair_up(found_before, keys, spans)
    if extractor <= ex.LETTERS_NO_DIGITS:
        return ex.letters(cells, size, extractor == ex.LETTERS, keys, spans)
    if extractor == ex.DOMAINS:
        return ex.domains(cells, keys, spans)
    return ex.shapes(cells, size, extractor == ex.SHAPE_RUNS, keys, spans)
