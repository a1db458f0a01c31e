"""What a feature version decides. Which text and links are seen is the same for all."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from driftline.features.scanner import Recipe
from driftline.features.values import Entry

HIDDEN_TEXT, MARKUP, REORDERED = "(hidden text)", "(markup)", "(text reordered)"
CAPPED = "(cap reached)"


class Version(NamedTuple):
    """The weights suit the default ridge: halving them all equals four times the ridge."""

    recipes: dict[str, Recipe]
    """The recipe of each field that is scanned, in the order of a row."""
    entries: Callable[[Mapping[Any, Any], bool], list[Entry]]
    """The features of named values, given whether they stand beside text."""
    signs: dict[str, float]
    """The value of each sign that counts as a feature."""
    follows_urls: bool = True
    """Whether `url` and the links of `text` are read as where they lead, or as they are written."""
    reads_as_shown: bool = True
    """Whether words are read without markup and in the order in which they show."""
    has_parts: bool = True
    """Whether a row keeps links, runs of words and attached messages apart: see `segments`."""
