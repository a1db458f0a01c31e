"""Kernels that list the features of one folded string.

Each writes 64-bit `keys` and returns how many, repeats included. Given `spans`, it also writes the
first and last cell that each key covers. The loops count with arithmetic instead of branches,
which text makes hard to predict.
"""

from driftline.features.alphabet import (
    CODE_MASK,
    DIGIT,
    EDGE,
    NEWLINE,
    SHAPE_SHIFT,
    SPACE,
    UNSPACED,
)
from driftline.features.casts import signed, unsigned
from driftline.features.normalization import DISGUISES
from driftline.jit import kernel
from driftline.rows import Integers

# WORD_PAIRS joins the keys of the family before it, which must be WORDS.
WORDS, WORD_PAIRS, LETTERS, LETTERS_NO_DIGITS, SHAPES, SHAPE_RUNS, DOMAINS = range(7)
TEXT_OUTLINE, URL_OUTLINE, DISGUISE = range(7, 10)

# The keys of the last three hold the number of their aspect in the low byte.
ASPECTS = {
    TEXT_OUTLINE: ("first character", "last character", "length"),
    URL_OUTLINE: ("scheme", "host length", "dots in the host", "path length", "path depth"),
    DISGUISE: DISGUISES,
}

Spans = Integers | None

_PRIME = unsigned(0x100000001B3)
_ZERO, _DOT, _SLASH, _COLON, _QUESTION, _HASH = map(ord, "0./:?#")
_MOST_LABELS = 4
_LINE_WIDTH = 80  # Further into a URL, most runs of characters are never seen again.


@kernel
def words(cells: Integers, keys: Integers, spans: Spans) -> int:
    """Words and single punctuation marks. Scripts without spaces give pairs of characters."""
    count = key = unsigned(0)
    first, before = 0, EDGE
    for at in range(len(cells) - 1):
        cell, after = cells[at], cells[at + 1] >> SHAPE_SHIFT
        shape = cell >> SHAPE_SHIFT
        goes_on = (before >= DIGIT) & (shape >= DIGIT)
        key = (_rotated(key, 7) & -unsigned(goes_on)) + unsigned(cell & CODE_MASK)
        first = first if goes_on else at
        if shape == UNSPACED and before == UNSPACED:
            key, first = key | unsigned(cells[at - 1] & CODE_MASK) << unsigned(32), at - 1
        keys[count] = key
        if spans is not None:
            spans[count, 0], spans[count, 1] = first, at
        count += unsigned((shape > SPACE) & ((shape < DIGIT) | (after < DIGIT)))
        before = shape
    return signed(count)


@kernel
def pair_up(count: int, keys: Integers, spans: Spans) -> int:
    """Join each of `count` keys with the next. The last stands for the end of the string."""
    for at in range(count - 1):
        keys[at] = keys[at] * _PRIME + keys[at + 1]
        if spans is not None:
            spans[at, 1] = spans[at + 1, 1]
    return count


@kernel
def letters(cells: Integers, size: int, digits: bool, keys: Integers, spans: Spans) -> int:
    """Each `size` characters in a row: with `digits` of each line's start, without of all."""
    shift = unsigned(63 // size + 1)  # A character leaves the key after `size` shifts, from 2 up.
    count = key = unsigned(0)
    last = _LINE_WIDTH if digits else len(cells)
    for at in range(len(cells)):
        shape = cells[at] >> SHAPE_SHIFT
        code = _ZERO if (shape == DIGIT) & (not digits) else cells[at] & CODE_MASK
        key = (key << shift) + unsigned(code)
        if digits and shape == NEWLINE:
            last = at + _LINE_WIDTH
        keys[count] = key
        if spans is not None:
            spans[count, 0], spans[count, 1] = at + 1 - size, at
        count += unsigned((at + 1 >= size) & (at <= last))
    return signed(count)


@kernel
def domains(cells: Integers, keys: Integers, spans: Spans) -> int:
    """The last one to four labels of the host on each line.

    One of them is the registered domain, so no list of suffixes, which would age, is needed.
    """
    count, start, end = unsigned(0), signed(1), len(cells) - 1
    while start < end:
        host = stop = min(_after_scheme(cells, start), end)
        while stop < end and not _ends_name(cells[unsigned(stop)] >> SHAPE_SHIFT):
            stop += 1
        key, most = unsigned(0), count + unsigned(_MOST_LABELS)
        for at in range(stop - 1, host - 1, -1):
            key = (key + unsigned(cells[unsigned(at)] & CODE_MASK)) * _PRIME
            keys[count] = key
            if spans is not None:
                spans[count, 0], spans[count, 1] = at, stop - 1
            starts_label = (at == host) | (cells[unsigned(at - 1)] >> SHAPE_SHIFT == _DOT)
            count += unsigned(starts_label & (count < most))
        start = _line_end(cells, stop)[0] + 1
    return signed(count)


@kernel
def shapes(cells: Integers, size: int, runs: bool, keys: Integers, spans: Spans) -> int:
    """The shapes of each `size` characters in a row, or of each `size` runs of one shape."""
    count = key = unsigned(0)
    before = 0
    for at in range(len(cells)):
        shape = cells[at] >> SHAPE_SHIFT
        keys[count] = shape
        if spans is not None:
            spans[count, 0] = at
        count += unsigned((not runs) | (shape != before))
        before = shape
    found = unsigned(0)
    mask = unsigned((1 << 8 * size) - 1)
    for at in range(signed(count)):
        key = (key << unsigned(8) | keys[at]) & mask
        keys[found] = key
        if spans is not None:
            spans[found, 1] = spans[at, 0]
        found += unsigned(at + 1 >= size)
    return signed(found)


@kernel
def text_outline(cells: Integers, keys: Integers) -> int:
    """The aspects of a text."""
    keys[0] = cells[1] >> SHAPE_SHIFT << 8
    keys[1] = cells[-2 if cells[-1] >> SHAPE_SHIFT == EDGE else -1] >> SHAPE_SHIFT << 8 | 1
    keys[2] = _bucket(len(cells) - 2) << 8 | 2
    return 3


@kernel
def url_outline(cells: Integers, keys: Integers) -> int:
    """The aspects of the URL on each line."""
    count, start, end = 0, signed(1), len(cells) - 1
    while start < end:
        host = path = _after_scheme(cells, start)
        dots = 0
        while path < end and not _ends_host(cells[unsigned(path)] >> SHAPE_SHIFT):
            dots += cells[unsigned(path)] >> SHAPE_SHIFT == _DOT
            path += 1
        stop, depth = _line_end(cells, path)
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
def _rotated(key: int, bits: int) -> int:
    return key << unsigned(bits) | key >> unsigned(64 - bits)


@kernel
def _after_scheme(cells: Integers, start: int) -> int:
    at = start
    while at + 1 < len(cells) and cells[at] >> SHAPE_SHIFT >= DIGIT:
        at += 1
    found = (
        at + 2 < len(cells)
        and cells[at] >> SHAPE_SHIFT == _COLON
        and cells[at + 1] >> SHAPE_SHIFT == _SLASH
        and cells[at + 2] >> SHAPE_SHIFT == _SLASH
    )
    return at + 3 if found else start


@kernel
def _ends_host(shape: int) -> bool:
    return (shape == _SLASH) | (shape == _QUESTION) | (shape == _HASH) | (shape == NEWLINE)


@kernel
def _ends_name(shape: int) -> bool:
    return _ends_host(shape) | (shape == _COLON) | (shape == SPACE)


@kernel
def _line_end(cells: Integers, start: int) -> tuple[int, int]:
    """Return where the line ends, and how many slashes come before that."""
    end, breaks, slashes = len(cells) - 1, 0, 0
    # Most strings are one line, and a loop that never leaves early takes several cells a step.
    for at in range(unsigned(start), unsigned(end)):
        breaks += cells[at] >> SHAPE_SHIFT == NEWLINE
        slashes += cells[at] >> SHAPE_SHIFT == _SLASH
    if not breaks:
        return max(start, end), slashes
    stop, slashes = start, 0
    while cells[unsigned(stop)] >> SHAPE_SHIFT != NEWLINE:
        slashes += cells[unsigned(stop)] >> SHAPE_SHIFT == _SLASH
        stop += 1
    return stop, slashes


@kernel
def _bucket(length: int) -> int:
    """Two buckets for each doubling."""
    square, bucket = (length + 1) ** 2, 0
    while square >> bucket:
        bucket += 1
    return bucket
