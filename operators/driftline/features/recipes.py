"""Version 1 of the features. Any change here needs a new `FeatureSpec.version`.

The weights suit the default ridge: halving them all equals four times the ridge.
"""

from driftline.features import extractors as ex
from driftline.features.scanner import Family, Recipe

TEXT = Recipe(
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

URLS = Recipe(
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
LINKS = URLS._replace(
    families=tuple(
        family._replace(weight=0.3 * family.weight, reach=family.reach // 2)
        for family in URLS.families
    )
)

HEADERS = Recipe(
    (
        Family("header words", ex.WORDS, 0.35, reach=2_560),
        Family("header letters", ex.LETTERS_NO_DIGITS, 0.85, reach=2_560, size=5),
        Family("header shapes", ex.SHAPE_RUNS, 0.5, reach=2_560, size=6),
    )
)
