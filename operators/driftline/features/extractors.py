"""Kernels that list the features of one folded string.

Each writes 64-bit `keys`, and into `spans` the first and last cell that each key covers. It
returns how many, repeats included. The loops count with arithmetic instead of branches, which
text makes hard to predict.
"""

import numpy as np

from driftline.features.alphabet import (
    CODE_MASK,
    DIGIT,
    NEWLINE,
    SHAPE_SHIFT,
    SPACE,
    UNSPACED,
)
from driftline.features.folding import DISGUISES
from driftline.jit import kernel
from driftline.rows import Integers

WORDS, WORD_PAIRS, LETTERS, LETTERS_NO_DIGITS, SHAPES, SHAPE_RUNS = range(6)
TEXT_OUTLINE, URL_OUTLINE, DISGUISE = range(6, 9)

# The keys of the last three hold the number of their aspect in the low byte.
ASPECTS = {
    TEXT_OUTLINE: ("first character", "last character", "length"),
    URL_OUTLINE: ("scheme", "host length", "dots in the host", "path length", "path depth"),
    DISGUISE: DISGUISES,
}

_U = np.uint64
_PRIME = _U(0x100000001B3)
_ZERO, _DOT, _SLASH, _COLON, _QUESTION, _HASH = map(ord, "0./:?#")
_LINE_WIDTH = 80


@kernel
def words(cells: Integers, keys: Integers, spans: Integers) -> int:
    """Words and single punctuation marks. Scripts without spaces give pairs of characters."""
    count = first = 0
    key = _U(0)
    for at in range(1, len(cells) - 1):
        before, shape = cells[at - 1] >> SHAPE_SHIFT, cells[at] >> SHAPE_SHIFT
        goes_on = (before >= DIGIT) & (shape >= DIGIT)
        key = key * _PRIME * _U(goes_on) + _U(cells[at] & CODE_MASK)
        first += (at - first) * (not goes_on)
        if shape == UNSPACED and before == UNSPACED:
            key += _U(cells[at - 1] & CODE_MASK) * _PRIME
            first = at - 1
        keys[count], spans[count, 0], spans[count, 1] = key, first, at
        count += (shape > SPACE) & ((shape < DIGIT) | (cells[at + 1] >> SHAPE_SHIFT < DIGIT))
    return count


@kernel
def pair_up(count: int, keys: Integers, spans: Integers) -> int:
    """Join each key with the next, and the last with the end of the string."""
    for at in range(count - 1):
        keys[at] = (keys[at] << _U(29) | keys[at] >> _U(35)) ^ keys[at + 1]
        spans[at, 1] = spans[at + 1, 1]
    return count


@kernel
def letters(cells: Integers, size: int, digits: bool, keys: Integers, spans: Integers) -> int:
    """Each `size` characters in a row. With `digits`, which makes many more, of line starts only."""
    shift = _U(63 // size + 1)  # A character leaves the key after `size` shifts.
    key = _U(0)
    count = column = 0
    for at in range(len(cells)):
        shape = cells[at] >> SHAPE_SHIFT
        code = _ZERO if (shape == DIGIT) & (not digits) else cells[at] & CODE_MASK
        key = (key << shift) + _U(code)
        column = (column + digits) * (shape != NEWLINE)
        keys[count], spans[count, 0], spans[count, 1] = key, at + 1 - size, at
        count += (at + 1 >= size) & (column <= _LINE_WIDTH)
    return count


@kernel
def shapes(cells: Integers, size: int, runs: bool, keys: Integers, spans: Integers) -> int:
    """The shapes of each `size` characters in a row, or of each `size` runs of one shape."""
    count = 0
    for at in range(len(cells)):
        shape = cells[at] >> SHAPE_SHIFT
        keys[count], spans[count, 0], spans[count, 1] = shape, at, at
        count += (not runs) | (at == 0) | (shape != cells[at - 1] >> SHAPE_SHIFT)
    key = _U(0)
    mask = _U((1 << 8 * size) - 1)
    for at in range(count):
        key = (key << _U(8) | keys[at]) & mask
        first = at + 1 - size
        if first >= 0:
            keys[first], spans[first, 1] = key, spans[at, 1]
    return max(count + 1 - size, 0)


@kernel
def text_outline(cells: Integers, keys: Integers) -> int:
    """The aspects of a text."""
    keys[0] = cells[1] >> SHAPE_SHIFT << 8
    keys[1] = cells[-2] >> SHAPE_SHIFT << 8 | 1
    keys[2] = _bucket(len(cells) - 2) << 8 | 2
    return 3


@kernel
def url_outline(cells: Integers, keys: Integers) -> int:
    """The aspects of the URL on each line."""
    count, start, end = 0, 1, len(cells) - 1
    while start < end:
        host = path = _after_scheme(cells, start)
        dots = depth = 0
        while path < end and not _ends_host(cells[path] >> SHAPE_SHIFT):
            dots += cells[path] >> SHAPE_SHIFT == _DOT
            path += 1
        stop = path
        while stop < end and cells[stop] >> SHAPE_SHIFT != NEWLINE:
            depth += cells[stop] >> SHAPE_SHIFT == _SLASH
            stop += 1
        keys[count] = min(host - start, 12) << 8
        keys[count + 1] = _bucket(path - host) << 8 | 1
        keys[count + 2] = min(dots, 6) << 8 | 2
        keys[count + 3] = _bucket(stop - path) << 8 | 3
        keys[count + 4] = min(depth, 8) << 8 | 4
        count, start = count + 5, stop + 1
    return count


@kernel
def set_bits(bits: int, keys: Integers) -> int:
    """The position of each bit that is set."""
    count = position = 0
    while bits >> position:
        keys[count] = position
        count += bits >> position & 1
        position += 1
    return count


@kernel
def _after_scheme(cells: Integers, start: int) -> int:
    at = start
    while cells[at] >> SHAPE_SHIFT >= DIGIT:  # The closing edge stops this, and the test below.
        at += 1
    found = (
        cells[at] >> SHAPE_SHIFT == _COLON
        and cells[at + 1] >> SHAPE_SHIFT == _SLASH
        and cells[at + 2] >> SHAPE_SHIFT == _SLASH
    )
    return at + 3 if found else start


@kernel
def _ends_host(shape: int) -> bool:
    return (shape == _SLASH) | (shape == _QUESTION) | (shape == _HASH) | (shape == NEWLINE)


@kernel
def _bucket(length: int) -> int:
    """Two buckets for each doubling."""
    square, bucket = (length + 1) ** 2, 0
    while square >> bucket:
        bucket += 1
    return bucket
