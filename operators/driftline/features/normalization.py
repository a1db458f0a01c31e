"""A batch of strings as one array of cells, with disguises taken off and noted."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from driftline.features import alphabet
from driftline.features.alphabet import (
    ACCENT,
    DIGIT,
    EDGE,
    IMITATION,
    INVISIBLE,
    MAX_EXPANSION,
    NEWLINE,
    SHAPE_SHIFT,
    SPACE,
    TABLE_SIZE,
    UNSPACED,
)
from driftline.features.casts import signed, unsigned
from driftline.jit import kernel
from driftline.rows import Integers

DISGUISES = (
    "look-alike letters",
    "invisible characters in a word",
    "percent-encoded letters",
    "letters set apart",
)
_LOOK_ALIKE, _SPLIT_WORD, _ESCAPED_LETTER, SPACED_LETTERS = 1, 2, 4, 8

_EDGE_CELL = EDGE << SHAPE_SHIFT | SPACE
_INVISIBLE_EDGE_CELL = INVISIBLE << SHAPE_SHIFT | SPACE  # Closes a string that ends unseen.
_PERCENT = ord("%")
_INVISIBLE_PLANE = 14


class Folded(NamedTuple):
    """String `i` is `cells[starts[i]:starts[i + 1]]`: nothing, or its cells between two edges.

    `origins` gives each cell's position in its string, and `disguises` a bit for each of
    `DISGUISES` that a string uses.
    """

    starts: Integers
    cells: Integers
    origins: Integers
    disguises: Integers


def fold(strings: Sequence[str], reach: int, *, percent_encoded: bool) -> Folded:
    """Read each string up to about `reach` cells. A run of white space takes one."""
    codes = np.frombuffer("".join(strings).encode("utf-32-le", "surrogatepass"), np.uint32)
    lengths = np.fromiter(map(len, strings), np.int64, len(strings))
    return Folded(*_fold(codes, lengths, alphabet.table(), reach, percent_encoded))


@kernel
def _fold(
    codes: Integers, lengths: Integers, table: Integers, reach: int, percent_encoded: bool
) -> tuple[Integers, Integers, Integers, Integers]:
    room = 0
    for length in lengths:
        room += min(length * MAX_EXPANSION, reach + MAX_EXPANSION) + 2
    starts = np.zeros(len(lengths) + 1, np.int64)
    cells, origins = np.empty(room, np.uint32), np.empty(room, np.uint32)
    disguises = np.zeros(len(lengths), np.uint8)
    end = count = signed(0)
    for row in range(len(lengths)):
        begin, end = end, end + lengths[row]
        if begin < end:
            count, disguises[row] = _fold_string(
                codes[begin:end], table, count + reach, percent_encoded, cells, origins, count
            )
        starts[row + 1] = count
    return starts, cells, origins, disguises


@kernel
def _fold_string(
    codes: Integers,
    table: Integers,
    limit: int,
    percent_encoded: bool,
    cells: Integers,
    origins: Integers,
    count: int,
) -> tuple[int, int]:
    cells[count], origins[count] = _EDGE_CELL, 0
    count += 1
    at = disguises = signed(0)
    previous, hidden_at = signed(EDGE), -1
    while at < len(codes) and count < limit:
        code, origin = signed(codes[at]), at
        if _is_plain(code) and count != hidden_at:
            stop = min(len(codes), at + limit - count)
            while at < stop and _is_plain(codes[unsigned(at)]):
                cells[unsigned(count)], origins[unsigned(count)] = table[codes[unsigned(at)], 0], at
                at, count = at + 1, count + 1
            previous = cells[count - 1] >> SHAPE_SHIFT
            continue
        at += 1
        if code == _PERCENT and percent_encoded:
            code, at = _unescape(codes, origin)
            if code < 128 and table[code, 0] >> SHAPE_SHIFT >= DIGIT:
                disguises |= _ESCAPED_LETTER
        for part in range(MAX_EXPANSION):
            cell = table[code, part] if code < TABLE_SIZE else _beyond_table(code, part)
            shape = cell >> SHAPE_SHIFT
            if shape <= ACCENT:
                if shape == INVISIBLE:
                    hidden_at = count
                break
            if _is_blank(shape) and _is_blank(previous):
                if shape == NEWLINE:
                    cells[count - 1] = cell
                continue
            if cell & IMITATION:
                disguises |= _LOOK_ALIKE
            if count == hidden_at and previous >= DIGIT and shape >= DIGIT:
                disguises |= _SPLIT_WORD
            cells[count], origins[count], previous = cell, origin, shape
            count += 1
    cells[count], origins[count] = _INVISIBLE_EDGE_CELL if count == hidden_at else _EDGE_CELL, at
    return count + 1, disguises


@kernel
def _is_plain(code: int) -> bool:
    """Tell whether a character is always one cell, as nearly all are."""
    return (code > SPACE) & (code < 127) & (code != _PERCENT)


@kernel
def _is_blank(shape: int) -> bool:
    return (shape == SPACE) | (shape == NEWLINE)


@kernel
def _beyond_table(code: int, part: int) -> int:
    if part:
        return 0
    return (INVISIBLE if code >> 16 == _INVISIBLE_PLANE else UNSPACED) << SHAPE_SHIFT | code


@kernel
def _unescape(codes: Integers, at: int) -> tuple[int, int]:
    """Return the character escaped at a `%`, as UTF-8 or else Latin-1, and where it ends."""
    lead = _escaped_byte(codes, at)
    if lead < 0:
        return _PERCENT, at + 1
    size = 1 + (lead >= 0xC0) + (lead >= 0xE0) + (lead >= 0xF0)
    code = lead if size == 1 else lead & (0x7F >> size)
    for offset in range(1, size):
        byte = _escaped_byte(codes, at + 3 * offset)
        if byte >> 6 != 0b10:
            return lead, at + 3
        code = code << 6 | byte & 0x3F
    return code, at + 3 * size


@kernel
def _escaped_byte(codes: Integers, at: int) -> int:
    if at + 2 >= len(codes) or codes[at] != _PERCENT:
        return -1
    byte = 0
    for position in range(at + 1, at + 3):
        code = codes[position]
        if 0x30 <= code <= 0x39:
            byte = byte * 16 + code - 0x30
        elif 0x61 <= code | 0x20 <= 0x66:
            byte = byte * 16 + (code | 0x20) - 0x61 + 10
        else:
            return -1
    return byte
