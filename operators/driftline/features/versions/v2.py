"""Feature version 2. Frozen."""

from collections.abc import Mapping
from typing import Any

from driftline.features import extractors as ex
from driftline.features import metadata
from driftline.features.scanner import Family, Recipe
from driftline.features.values import Entry
from driftline.features.versions.definition import HIDDEN_TEXT, Version

_TEXT = Recipe(
    (
        Family("words", ex.WORDS, 1.1, reach=10_240, damping=40),
        Family("opening words", ex.WORDS, 0.45, reach=64),
        Family("3 letters", ex.LETTERS_NO_DIGITS, 0.6, reach=1_024, size=3),
        Family("5 letters", ex.LETTERS_NO_DIGITS, 0.75, reach=2_048, size=5),
        Family("shapes", ex.SHAPES, 0.35, reach=1_024, size=4),
        Family("single shapes", ex.SHAPES, 0.25, reach=1_024, size=1),
        Family("outline", ex.TEXT_OUTLINE, 0.45),
        Family("disguises", ex.DISGUISE, 0.4),
    ),
    joins_spaced_letters=True,
)

# In mail, runs of 5 letters would be half of the row and add nothing to its accuracy.
_MAIL_TEXT = Recipe(
    (
        Family("words", ex.WORDS, 0.9, reach=10_240, damping=40),
        Family("opening words", ex.WORDS, 0.35, reach=64),
        Family("3 letters", ex.LETTERS_NO_DIGITS, 0.6, reach=704, size=3),
        Family("shapes", ex.SHAPES, 0.35, reach=704, size=4),
        Family("single shapes", ex.SHAPES, 0.25, reach=704, size=1),
        Family("outline", ex.TEXT_OUTLINE, 0.65),
        Family("disguises", ex.DISGUISE, 0.4),
    ),
    joins_spaced_letters=True,
)

_URLS = Recipe(
    (
        Family("url words", ex.WORDS, 0.6, reach=1_024),
        Family("url word pairs", ex.WORD_PAIRS, 0.7, reach=1_024),
        Family("url letters", ex.LETTERS, 0.8, reach=1_024, size=4),
        Family("url shapes", ex.SHAPE_RUNS, 0.55, reach=1_024, size=4),
        Family("url outline", ex.URL_OUTLINE, 0.45),
        Family("url disguises", ex.DISGUISE, 0.8),
        Family("domains", ex.DOMAINS, 0.3, reach=1_024),
    ),
    percent_encoded=True,
)

_LINKS = Recipe(
    (
        Family("url words", ex.WORDS, 0.18, reach=1_024),
        Family("url word pairs", ex.WORD_PAIRS, 0.21, reach=1_024),
        Family("url shapes", ex.SHAPE_RUNS, 0.165, reach=512, size=4),
        Family("domains", ex.DOMAINS, 0.15, reach=1_024),
        Family("url outline", ex.URL_OUTLINE, 0.135),
        Family("url disguises", ex.DISGUISE, 0.24),
    ),
    percent_encoded=True,
)

_HEADERS = Recipe(
    (
        Family("header words", ex.WORDS, 0.35, reach=2_560),
        Family("header word pairs", ex.WORD_PAIRS, 0.7, reach=2_560),
        Family("header shapes", ex.SHAPE_RUNS, 0.5, reach=2_560, size=5),
    )
)


def _entries(values: Mapping[Any, Any], beside_text: bool) -> list[Entry]:
    """Strings stay strings, and a number of the right size is a time whatever its name."""
    return metadata.entries(metadata.leaves(values), beside_text, lambda name: True)


VERSION = Version(
    {"text": _TEXT, "body": _MAIL_TEXT, "url": _URLS, "link": _LINKS, "header": _HEADERS},
    _entries,
    signs={HIDDEN_TEXT: 0.3},
    reads_as_shown=False,
    has_parts=False,
)
