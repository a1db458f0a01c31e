"""The families of each feature version. A released version never changes.

The weights suit the default ridge: halving them all equals four times the ridge.
"""

from driftline.features import extractors as ex
from driftline.features.scanner import Family, Recipe

_TEXT_1 = Recipe(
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

_URLS_1 = Recipe(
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
_LINKS_1 = _URLS_1._replace(
    families=tuple(
        family._replace(weight=0.3 * family.weight, reach=family.reach // 2)
        for family in _URLS_1.families
    )
)

_HEADERS_1 = Recipe(
    (
        Family("header words", ex.WORDS, 0.35, reach=2_560),
        Family("header letters", ex.LETTERS_NO_DIGITS, 0.85, reach=2_560, size=5),
        Family("header shapes", ex.SHAPE_RUNS, 0.5, reach=2_560, size=6),
    )
)

_TEXT_2 = Recipe(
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
_MAIL_TEXT_2 = Recipe(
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

_URLS_2 = _URLS_1._replace(
    families=(*_URLS_1.families, Family("domains", ex.DOMAINS, 0.3, reach=1_024))
)

_LINKS_2 = Recipe(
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

_HEADERS_2 = Recipe(
    (
        Family("header words", ex.WORDS, 0.35, reach=2_560),
        Family("header word pairs", ex.WORD_PAIRS, 0.7, reach=2_560),
        Family("header shapes", ex.SHAPE_RUNS, 0.5, reach=2_560, size=5),
    )
)

# For each version, the recipe of each field that is scanned, in the order of a row.
RECIPES = {
    1: {"text": _TEXT_1, "body": _TEXT_1, "url": _URLS_1, "link": _LINKS_1, "header": _HEADERS_1},
    2: {
        "text": _TEXT_2,
        "body": _MAIL_TEXT_2,
        "url": _URLS_2,
        "link": _LINKS_2,
        "header": _HEADERS_2,
    },
}
