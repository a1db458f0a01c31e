"""Folded strings as hashed rows: one family of features after another, each with its own norm."""

import hashlib
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from driftline.features import extractors as ex
from driftline.features.folding import Folded, fold
from driftline.features.spec import FeatureSpec
from driftline.jit import kernel
from driftline.rows import Floats, Integers, Rows

# Counted on top of a family's features, so that those of a very short string do not loom large.
_PHANTOM_FEATURES = 3
_MOST_ASPECTS = 128

_U = np.uint64
_MIX_1, _MIX_2 = _U(0x9E3779B97F4A7C15), _U(0xD6E8FEB86659FD93)


class Family(NamedTuple):
    """What one extractor finds in the first `reach` cells. Families of one name share indices."""

    name: str
    extractor: int
    weight: float
    reach: int = 0
    size: int = 0


class Recipe(NamedTuple):
    """How one kind of string is read."""

    families: tuple[Family, ...]
    percent_encoded: bool = False


class Trace(NamedTuple):
    """Where an entry comes from: a stretch of the string, or else a named aspect of all of it."""

    start: int
    stop: int
    aspect: str | None


def stable_hash(text: str, seed: int) -> int:
    """Return 63 bits that are the same in every process."""
    data = f"{seed}:{text}".encode("utf-8", "surrogatepass")
    return int.from_bytes(hashlib.blake2b(data, digest_size=8).digest()) >> 1


class Scanner:
    """Makes the rows of one recipe."""

    def __init__(self, recipe: Recipe, spec: FeatureSpec) -> None:
        self._recipe, self._bits = recipe, spec.bits
        self._reach = max(family.reach for family in recipe.families)
        self._weights = np.array([family.weight for family in recipe.families])
        self._plan = np.array(
            [
                (f.extractor, f.size, f.reach, stable_hash(f.name, spec.seed))
                for f in recipe.families
            ]
        )

    def rows(self, strings: Sequence[str]) -> Rows:
        """Return one row for each string. An empty string has no features."""
        return Rows(*self._scan(self._fold(strings), trace=False)[:3])

    def trace(self, string: str) -> list[Trace]:
        """Return the origin of each entry in the string's row."""
        folded = self._fold([string])
        traces = []
        for extractor, first, last, aspect in self._scan(folded, trace=True)[3].tolist():
            if extractor in ex.ASPECTS:
                traces.append(Trace(0, 0, ex.ASPECTS[extractor][aspect]))
            else:
                start, stop = folded.origins[[first, last]].tolist()
                traces.append(Trace(start, stop + 1, None))
        return traces

    def _fold(self, strings: Sequence[str]) -> Folded:
        return fold(strings, self._reach, percent_encoded=self._recipe.percent_encoded)

    def _scan(self, folded: Folded, trace: bool) -> tuple[Integers, Integers, Floats, Integers]:
        starts, cells, _, disguises = folded
        return _scan(starts, cells, disguises, self._plan, self._weights, self._bits, trace)


@kernel
def _scan(
    bounds: Integers,
    cells: Integers,
    disguises: Integers,
    plan: Integers,
    weights: Floats,
    bits: int,
    trace: bool,
) -> tuple[Integers, Integers, Floats, Integers]:
    room = longest = 0
    for row in range(len(disguises)):
        length = bounds[row + 1] - bounds[row]
        longest = max(longest, length)
        for family in range(len(plan)):
            outline = plan[family, 0] >= ex.TEXT_OUTLINE
            room += min(3 * length, _MOST_ASPECTS) if outline else min(length, plan[family, 2])
    starts = np.zeros(len(bounds), np.int64)
    indices, values = np.empty(room + 1, np.uint32), np.empty(room, np.float32)
    traces = np.empty((room * trace, 4), np.int64)
    keys, spans = np.empty(5 * longest, np.uint64), np.empty((longest + 1, 2), np.int64)
    seen = np.zeros(1 << bits - 3, np.uint8)
    count = 0
    for row in range(len(disguises)):
        string = cells[bounds[row] : bounds[row + 1]]
        for family in range(len(plan) if len(string) else 0):
            extractor, size, reach = plan[family, 0], plan[family, 1], plan[family, 2]
            found = _extract(extractor, size, string, reach, disguises[row], keys, spans)
            first, salt = count, _U(plan[family, 3])
            for at in range(found):
                mixed = (keys[at] ^ salt) * _MIX_1
                index = (mixed ^ mixed >> _U(32)) * _MIX_2 >> _U(64 - bits)
                byte, bit = index >> _U(3), _U(1) << (index & _U(7))
                is_new = seen[byte] & bit == 0
                seen[byte] |= bit
                indices[_U(count)] = index
                if trace and is_new:
                    traces[count, 0], traces[count, 3] = extractor, keys[at] & _U(255)
                    span = min(at, longest)
                    traces[count, 1], traces[count, 2] = spans[span, 0], spans[span, 1]
                count += is_new
            value = weights[family] / math.sqrt(count - first + _PHANTOM_FEATURES)
            for entry in range(_U(first), _U(count)):
                values[entry] = value
                seen[indices[entry] >> _U(3)] = 0
        starts[row + 1] = count
    return starts, indices[:count], values[:count], traces[:count]


@kernel
def _extract(
    extractor: int,
    size: int,
    string: Integers,
    reach: int,
    disguises: int,
    keys: Integers,
    spans: Integers,
) -> int:
    if extractor == ex.TEXT_OUTLINE:
        return ex.text_outline(string, keys)
    if extractor == ex.URL_OUTLINE:
        return ex.url_outline(string, keys)
    if extractor == ex.DISGUISE:
        return ex.set_bits(disguises, keys)
    cells = string[:reach]
    if extractor <= ex.WORD_PAIRS:
        count = ex.words(cells, keys, spans)
        return count if extractor == ex.WORDS else ex.pair_up(count, keys, spans)
    if extractor <= ex.LETTERS_NO_DIGITS:
        return ex.letters(cells, size, extractor == ex.LETTERS, keys, spans)
    return ex.shapes(cells, size, extractor == ex.SHAPE_RUNS, keys, spans)
