"""Named numbers, booleans and strings as rows."""

import functools
import math
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np

from driftline.features.scanner import stable_hash
from driftline.features.spec import FeatureSpec
from driftline.rows import Rows

MAX_VALUES = 4_096
MAX_NAME_CHARS = 256
MAX_SIZE = 1e14

_WEIGHT_BESIDE_TEXT = 0.6
SMALLEST_BAG = 16
_CACHED_NAMES = 16_384

Entry = tuple[str, float]


def unscaled_entries(values: Mapping[Any, Any], beside_text: bool) -> list[Entry]:
    """Return the features of one event's values in version 1, by name.

    Alone, a number stays as it is. Beside text it becomes a range, or it would swamp the rest.
    Many values that are all 1 are a bag of words, which is scaled to a fixed length.
    """
    found = []
    for key, value in values.items():
        name = str(key)[:MAX_NAME_CHARS]
        if isinstance(value, str):
            found.append((f"{name}={value[:MAX_NAME_CHARS]}", 1.0))
        elif isinstance(value, NUMBERS) and value == value:  # NaN is a missing value.
            number = float(value if -MAX_SIZE < value < MAX_SIZE else _largest(value > 0))
            if beside_text:
                found.append((f"{name}\N{ALMOST EQUAL TO}{rounded(number):.6g}", 1.0))
            elif number:
                found.append((name, number))
    found.sort()
    del found[MAX_VALUES:]
    if beside_text:
        weight = _WEIGHT_BESIDE_TEXT / math.sqrt(len(found) + 3)
    elif len(found) > SMALLEST_BAG and all(value == 1 for _, value in found):
        weight = math.sqrt(SMALLEST_BAG / len(found))
    else:
        return found
    return [(name, weight) for name, _ in found]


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


def _largest(positive: bool) -> float:
    return MAX_SIZE if positive else -MAX_SIZE


def rounded(number: float) -> float:
    """Keep two binary digits: 1, 1.5, 2, 3, 4, 6, 8 and so on."""
    fraction, exponent = math.frexp(number)
    return math.ldexp(math.trunc(4 * fraction) / 4, exponent)
