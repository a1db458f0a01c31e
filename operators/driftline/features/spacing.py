"""Joins letters that were set apart to hide a word, as in `f r e e` and `f.r.e.e`."""

from driftline.features.alphabet import DIGIT, LOWER, SHAPE_SHIFT, SPACE
from driftline.features.casts import signed, unsigned
from driftline.features.normalization import SPACED_LETTERS
from driftline.jit import kernel
from driftline.rows import Integers


@kernel
def join_spaced_letters(
    starts: Integers, cells: Integers, origins: Integers, disguises: Integers
) -> None:
    """Take the separators out of folded strings that set four letters apart, in place."""
    count = begin = signed(0)
    for row in range(len(disguises)):
        end = starts[row + 1]
        separator, width = _separator(cells[begin:end], origins[begin:end])
        if separator:
            disguises[row] |= SPACED_LETTERS
            end = begin + _join(cells[begin:end], origins[begin:end], separator, width)
        if count < begin:
            for at in range(end - begin):
                cells[count + at], origins[count + at] = cells[begin + at], origins[begin + at]
        count, begin = count + end - begin, starts[row + 1]
        starts[row + 1] = count


@kernel
def _separator(cells: Integers, origins: Integers) -> tuple[int, int]:
    """Return a bit for each cell that parts four single letters, and the least width of a gap."""
    found, width, run = unsigned(0), 1 << 30, unsigned(0)
    for at in range(len(cells)):
        shape = cells[at] >> SHAPE_SHIFT
        # Two bits a cell: 3 for a letter, 1 for a digit and 0 for anything else.
        run = (
            run << unsigned(2) | unsigned(shape >= DIGIT) | unsigned(shape >= LOWER) << unsigned(1)
        )
        if run & unsigned(0x3FFFF) == 0x0CCCC and cells[at - 2] == cells[at - 4] == cells[at - 6]:
            found |= _bit(cells[at - 2])
            width = min(width, signed(origins[at - 1]) - signed(origins[at - 2]))
    return signed(found), width


@kernel
def _join(cells: Integers, origins: Integers, separators: int, width: int) -> int:
    """Drop each separator between two single characters, and return how many cells are left."""
    count, single = 1, True
    before = cells[0]
    dropped = False
    for at in range(1, len(cells) - 1):
        cell, after = cells[at], cells[at + 1]
        beyond = cells[min(at + 2, len(cells) - 1)]
        dropped = (
            not dropped
            and single
            and _bit(cell) & unsigned(separators) != 0
            and before >> SHAPE_SHIFT > SPACE
            and after >> SHAPE_SHIFT > SPACE
            and (beyond >> SHAPE_SHIFT < DIGIT or after >> SHAPE_SHIFT < DIGIT)
            and signed(origins[at + 1]) - signed(origins[at]) <= width  # A wider gap ends a word.
        )
        single = before >> SHAPE_SHIFT < DIGIT or cell >> SHAPE_SHIFT < DIGIT
        before = cell
        if not dropped:
            cells[count], origins[count] = cell, origins[at]
            count += 1
    cells[count], origins[count] = cells[-1], origins[-1]
    return count + 1


@kernel
def _bit(cell: int) -> int:
    return unsigned(1) << unsigned((cell >> SHAPE_SHIFT) % 61)
