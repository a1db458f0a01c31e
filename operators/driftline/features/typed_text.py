"""Numbers, booleans and missing values that are written as text, as in the cells of a table."""

import math
import re
import unicodedata

MISSING = re.compile(r"|null|nan|n/a|\\N|#N/A|#(DIV/0|NULL|NUM|REF|VALUE)!|#NAME\?", re.IGNORECASE)
# With a leading zero, as in `007`, digits are a code.
NUMBER = re.compile(
    r"[+-]?(((0|[1-9]\d*+)(\.\d*+)?|\.\d++)(e[+-]?\d++)?|inf|infinity)", re.ASCII | re.IGNORECASE
)
_BOOLEANS = {"true": True, "false": False}
_LONGEST = 400


def typed(text: str) -> object:
    """Return the value that a text spells, None if that is missing, or else the text, trimmed.

    >>> [typed(text) for text in (" 900.5", "12", "TRUE", "n/a", "007")]
    [900.5, 12, True, None, '007']
    """
    text = text.strip()
    if len(text) > _LONGEST:
        return text
    if MISSING.fullmatch(text):
        return None
    plain = unicodedata.ucd_3_2_0.normalize("NFKC", text).replace("\N{MINUS SIGN}", "-")
    if not NUMBER.fullmatch(plain):
        return _BOOLEANS.get(text.lower(), text)
    if not math.isfinite(number := float(plain)):
        return None
    return int(plain) if plain.isdigit() else number  # A long id keeps its last digits.
