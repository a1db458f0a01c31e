"""Feature version 1. Frozen."""

import math
from collections.abc import Mapping
from typing import Any

from driftline.features import extractors as ex
from driftline.features.scanner import Family, Recipe
from driftline.features.values import (
    MAX_NAME_CHARS,
    MAX_SIZE,
    MAX_VALUES,
    NUMBERS,
    SMALLEST_BAG,
    Entry,
    rounded,
)
from driftline.features.versions.definition import Version

_WEIGHT_BESIDE_TEXT = 0.6

_TEXT = Recipe(
    (
        Family("words", ex.WORDS, 0.9, reach=10_240, damping=40),
        Family("opening words", ex.WORDS, 0.35, reach=64),
        Family("3 letters", ex.LETTERS_NO_DIGITS, 0.6, reach=1_024, size=3),
        Family("5 letters", ex.LETTERS_NO_DIGITS, 0.65, reach=2_048, size=5),
        Family("shapes", ex.SHAPES, 0.35, reach=1_024, size=4),
        Family("single shapes", ex.SHAPES, 0.25, reach=1_024, size=1),
        Family("outline", ex.TEXT_OUTLINE, 0.65),
        Family("disguises", ex.DISGUISE, 0.4),
    )
)

_URLS = Recipe(
    (
        Family("url words", ex.WORDS, 0.6, reach=1_024),
        Family("url word pairs", ex.WORD_PAIRS, 0.7, reach=1_024),
        Family("url letters", ex.LETTERS, 0.8, reach=1_024, size=4),
        Family("url shapes", ex.SHAPE_RUNS, 0.55, reach=1_024, size=4),
        Family("url outline", ex.URL_OUTLINE, 0.45),
        Family("url disguises", ex.DISGUISE, 0.8),
    ),
    percent_encoded=True,
)

# Links found in a text share their indices with URLs, but must not drown the text around them.
_LINKS = _URLS._replace(
    families=tuple(
        family._replace(weight=0.3 * family.weight, reach=family.reach // 2)
        for family in _URLS.families
    )
)

_HEADERS = Recipe(
    (
        Family("header words", ex.WORDS, 0.35, reach=2_560),
        Family("header letters", ex.LETTERS_NO_DIGITS, 0.85, reach=2_560, size=5),
        Family("header shapes", ex.SHAPE_RUNS, 0.5, reach=2_560, size=6),
    )
)


def _entries(values: Mapping[Any, Any], beside_text: bool) -> list[Entry]:
    """Return the features of one event's values, by name.

    Alone, a number stays as it is. Beside text it becomes a range, or it would swamp the rest.
    Many values that are all 1 are a bag of words, which is scaled to a fixed length.
    """
    found = []
    for key, value in values.items():
        name = str(key)[:MAX_NAME_CHARS]
        if isinstance(value, str):
            found.append((f"{name}={value[:MAX_NAME_CHARS]}", 1.0))
        elif isinstance(value, NUMBERS) and value == value:  # NaN is a missing value.
            number = float(min(max(value, -MAX_SIZE), MAX_SIZE))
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


VERSION = Version(
    {"text": _TEXT, "body": _TEXT, "url": _URLS, "link": _LINKS, "header": _HEADERS},
    _entries,
    signs={},
    follows_urls=False,
    reads_as_shown=False,
    has_parts=False,
)
