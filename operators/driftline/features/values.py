"""Named numbers, booleans and strings as rows."""

import functools
import math
from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np

from driftline.features.scanner import stable_hash
from driftline.features.spec import FeatureSpec
from driftline.rows import Rows

MAX_VALUES = 4_096
MAX_NAME_CHARS = 256
MAX_SIZE = 1e14

SMALLEST_BAG = 16
_CACHED_NAMES = 16_384

Entry = tuple[str, float]


def value_rows(events: Sequence[list[Entry]], spec: FeatureSpec) -> Rows:
    """Return a row for each event's entries, in their order."""
    seed, mask = spec.seed, 2**spec.bits - 1
    return Rows(
        np.cumsum([0, *map(len, events)], dtype=np.int64),
        np.array([_hash(name, seed) & mask for event in events for name, _ in event], np.uint32),
        np.array([value for event in events for _, value in event], np.float32),
    )


_hash = functools.lru_cache(_CACHED_NAMES)(stable_hash)
NUMBERS: tuple[type[Any], ...] = (float, int, Real, np.bool_)


def rounded(number: float) -> float:
    """Keep two binary digits: 1, 1.5, 2, 3, 4, 6, 8 and so on."""
    fraction, exponent = math.frexp(number)
    return math.ldexp(math.trunc(4 * fraction) / 4, exponent)
