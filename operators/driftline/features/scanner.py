"""Folded strings as hashed rows: one family of features after another, each with its own norm."""

import hashlib
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from driftline.features import _scanner
from driftline.features.alphabet import ALPHABET
from driftline.features.normalization import Alphabet, Folded
from driftline.features.spec import FeatureSpec
from driftline.rows import Integers, Rows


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
    alphabet: Alphabet = ALPHABET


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
        self._weights = np.array([(f.weight, f.damping) for f in recipe.families], float)
        self._plan = np.array(
            [
                (f.extractor, f.size, f.reach, stable_hash(f.name, spec.seed))
                for f in recipe.families
            ]
        )

    def rows(self, strings: Sequence[str]) -> Rows:
        """Return one row for each string. An empty string has no features."""
        return Rows(*_scanner.scan(self._fold(strings), self._plan, self._weights, self._bits))

    def runs(self, strings: Sequence[str], run: int) -> tuple[Rows, Integers]:
        """Return a row of ones for every `run` features of the only family, and its string."""
        folded = self._fold(strings)
        starts, indices, owners = _scanner.scan_runs(folded, self._plan, self._bits, run)
        return Rows(starts, indices, np.ones(len(indices), np.float32)), owners

    def trace(self, string: str, run: int = 0) -> list[Trace]:
        """Return the origin of each entry in the string's row, or in its runs."""
        return _scanner.trace(self._fold([string]), self._plan, self._bits, run)

    def _fold(self, strings: Sequence[str]) -> Folded:
        _, percent_encoded, joins_spaced_letters, alphabet = self._recipe
        return Folded(strings, alphabet, self._reach, percent_encoded, joins_spaced_letters)
