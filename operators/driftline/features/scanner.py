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

# A string of so many cells is long, and a run has so many words.
_LONG, _RUN = 200, 14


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
    reach_of_runs: int = 0
    """How far the first family is also read in runs, from which a model makes windows."""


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
        self._reach = max(recipe.reach_of_runs, *(family.reach for family in recipe.families))
        self._weights = np.array([(f.weight, f.damping) for f in recipe.families], float)
        self._plan = np.array(
            [
                (f.extractor, f.size, f.reach, stable_hash(f.name, spec.seed))
                for f in recipe.families
            ]
        )
        self._run_plan = self._plan[:1].copy()
        self._run_plan[0, 2] = recipe.reach_of_runs

    def rows(self, strings: Sequence[str]) -> Rows:
        """Return one row for each string. An empty string has no features."""
        return self._rows(self._fold(strings))

    def rows_and_runs(self, strings: Sequence[str]) -> tuple[Rows, Rows, Integers]:
        """Also return a row of ones for each run of words in a long string, and whose it is."""
        folded, plan = self._fold(strings), self._run_plan
        starts, indices, owners = _scanner.scan_runs(folded, plan, self._bits, _RUN, _LONG)
        return self._rows(folded), Rows(starts, indices, np.ones(len(indices), np.float32)), owners

    def trace(self, string: str) -> list[Trace]:
        """Return the origin of each entry in the string's row."""
        return _scanner.trace(self._fold([string]), self._plan, self._bits)

    def trace_runs(self, string: str) -> list[Trace]:
        """Return the origin of each entry in the runs of a long string."""
        return _scanner.trace(self._fold([string]), self._run_plan, self._bits, _RUN)

    def _rows(self, folded: Folded) -> Rows:
        return Rows(*_scanner.scan(folded, self._plan, self._weights, self._bits))

    def _fold(self, strings: Sequence[str]) -> Folded:
        _, percent_encoded, joins_spaced_letters, alphabet, _ = self._recipe
        return Folded(strings, alphabet, self._reach, percent_encoded, joins_spaced_letters)
