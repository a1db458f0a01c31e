"""What each character is read as, whatever its case, accent, typeface or script.

Rows must never change, so this goes by Unicode 3.2, which Python keeps frozen.
"""

import string
from unicodedata import ucd_3_2_0 as unicode

from driftline.features.normalization import (
    ACCENT,
    DIGIT,
    IMITATION,
    INVISIBLE,
    LOWER,
    NEWLINE,
    SHAPE_SHIFT,
    SPACE,
    SYMBOL,
    TABLE_SIZE,
    UNSPACED,
    UPPER,
    Alphabet,
)

# Lower-case letters that pass for a Latin one, in either case.
_LOOK_ALIKES = {
    "a": (0x0251, 0x03B1, 0x0430, 0x13AA, 0x1D00),
    "b": (0x0299, 0x03B2, 0x0432, 0x13F4),
    "c": (0x0441, 0x13DF, 0x1D04),
    "d": (0x0501, 0x13A0, 0x1D05),
    "e": (0x03B5, 0x0435, 0x13AC, 0x1D07),
    "f": (0x0192, 0xA730),
    "g": (0x0261, 0x0262, 0x0581, 0x13C0),
    "h": (0x029C, 0x03B7, 0x043D, 0x04BB, 0x0570, 0x13BB),
    "i": (0x0131, 0x0269, 0x026A, 0x03B9, 0x0456),
    "j": (0x03F3, 0x0458, 0x13AB, 0x1D0A),
    "k": (0x0138, 0x03BA, 0x043A, 0x13E6, 0x1D0B),
    "l": (0x029F, 0x04C0, 0x04CF, 0x13DE),
    "m": (0x03BC, 0x043C, 0x13B7, 0x1D0D),
    "n": (0x0274, 0x0578),
    "o": (0x03BF, 0x043E, 0x0585, 0x1D0F),
    "p": (0x03C1, 0x0440, 0x13E2, 0x1D18),
    "q": (0x051A, 0x051B),
    "r": (0x0280, 0x13A1),
    "s": (0x0455, 0x13DA, 0xA731),
    "t": (0x03C4, 0x0442, 0x13A2, 0x1D1B),
    "u": (0x057D, 0x1D1C),
    "v": (0x03BD, 0x0475, 0x13D9, 0x1D20),
    "w": (0x051C, 0x051D, 0x13B3, 0x1D21),
    "x": (0x03C7, 0x0445),
    "y": (0x028F, 0x03C5, 0x0443, 0x04AF),
    "z": (0x03B6, 0x13C3, 0x1D22),
}
# Where a Greek letter resembles one Latin letter as a capital and another in lower case.
_IMITATED = {chr(code): latin for latin, codes in _LOOK_ALIKES.items() for code in codes} | {
    "\N{GREEK CAPITAL LETTER NU}": "n"
}
# Squared, circled and flag letters, which are newer than Unicode 3.2.
_IMITATED |= {
    chr(first + offset): latin
    for first in (0x1F130, 0x1F150, 0x1F170, 0x1F1E6)
    for offset, latin in enumerate(string.ascii_lowercase)
}
_PLAIN_PUNCTUATION = str.maketrans(
    "\u2010\u2012\u2013\u2014\u2212\u2018\u2019\u201c\u201d\u2044\u2215\u3002", "-----''\"\"//."
)

# Ranges, both ends included, whose shape does not follow from a Unicode 3.2 category.
_RANGES = {
    INVISIBLE: (
        (0x00AD, 0x00AD), (0x034F, 0x034F), (0x061C, 0x061C), (0x115F, 0x1160), (0x17B4, 0x17B5),
        (0x180B, 0x180F), (0x200B, 0x200F), (0x2060, 0x206F), (0x3164, 0x3164), (0xFE00, 0xFE0F),
        (0xFFA0, 0xFFA0),
    ),
    ACCENT: (
        (0x0300, 0x036F), (0x0591, 0x05BD), (0x0640, 0x0640), (0x064B, 0x0652), (0x1AB0, 0x1AFF),
        (0x1DC0, 0x1DFF), (0x20D0, 0x20FF), (0xFE20, 0xFE2F),
    ),
    UNSPACED: (
        (0x0E00, 0x0EFF), (0x1000, 0x109F), (0x1780, 0x17FF), (0x3040, 0x30FF), (0x3400, 0x9FFF),
    ),
    SYMBOL: ((0x20A0, 0x20CF), (0x2190, 0x2BFF), (0x1F000, 0x1FBFF)),
}  # fmt: skip
_SHAPE_OF_CATEGORY = {
    **dict.fromkeys(("Lu", "Lt"), UPPER),
    **dict.fromkeys(("Ll", "Lm", "Lo", "Mn", "Mc", "Me", "Nl", "Cn"), LOWER),
    **dict.fromkeys(("Cc", "Cf"), INVISIBLE),
    **dict.fromkeys(("Zl", "Zp"), NEWLINE),
    "Zs": SPACE,
    "Nd": DIGIT,
}
_SHAPE_OF_CHARACTER = {
    **{mark: ord(mark) for mark in string.punctuation},
    **dict.fromkeys("\t\r\N{BRAILLE PATTERN BLANK}", SPACE),
    **dict.fromkeys("\n\v\f\x85", NEWLINE),
}


def cells_of(code: int) -> list[int]:
    """Return the cells that a code point is read as."""
    shape = _shape(chr(code))
    cells = [] if shape == INVISIBLE else _read(chr(code))
    return cells or [shape << SHAPE_SHIFT | code]


def _shape(character: str) -> int:
    if shape := _SHAPE_OF_CHARACTER.get(character):
        return shape
    code = ord(character)
    for shape, ranges in _RANGES.items():
        for first, last in ranges:
            if first <= code <= last:
                return shape
    return _SHAPE_OF_CATEGORY.get(unicode.category(character), SYMBOL)


def _read(character: str) -> list[int]:
    plain = unicode.normalize("NFKD", character)
    restyled = plain != unicode.normalize("NFD", character)
    cells = []
    for part in plain.translate(_PLAIN_PUNCTUATION):
        shape = _shape(part) if ord(part) < TABLE_SIZE else UNSPACED
        if shape == ACCENT:
            continue
        for letter in _casefold(part):
            latin = _IMITATED.get(part) or _IMITATED.get(letter)
            if latin:
                letter, shape = latin, max(shape, LOWER)
            elif shape == DIGIT:
                letter = str(unicode.decimal(part))
            elif shape in (SPACE, NEWLINE):
                letter = " " if shape == SPACE else "\n"
            imitation = latin or (restyled and letter in string.ascii_lowercase)
            cells.append(shape << SHAPE_SHIFT | (IMITATION if imitation else 0) | ord(letter))
    return cells


def _casefold(character: str) -> str:
    # `str.casefold` follows Python's own Unicode version, which adds pairs but never alters one.
    folded = character.casefold()
    known = all(unicode.category(each) != "Cn" for each in character + folded)
    return folded if known else character


ALPHABET = Alphabet(cells_of)
