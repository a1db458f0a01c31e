# Joins letters that were set apart to hide a word, as in `f r e e` and `f.r.e.e`.

from libc.stdint cimport uint32_t, uint64_t

from driftline.features.normalization cimport DIGIT, LOWER, SPACE, String, shape_of


cdef inline bint join_spaced_letters(String* string) noexcept nogil:
    """Take the separators out of a string that sets four letters apart, and tell whether it did."""
    cdef uint64_t separators = 0, run = 0  # `separators` has a bit for each kind that was found.
    cdef uint32_t width = 1 << 30  # The least width of a gap.
    cells, origins = string.cells, string.origins
    for at in range(string.size):
        # Two bits a cell: 3 for a letter, 1 for a digit and 0 for anything else.
        run = run << 2 | (shape_of(cells[at]) >= LOWER) << 1 | (shape_of(cells[at]) >= DIGIT)
        if run & 0x3FFFF == 0x0CCCC and cells[at - 2] == cells[at - 4] == cells[at - 6]:
            separators |= _bit(cells[at - 2])
            width = min(width, origins[at - 1] - origins[at - 2])
    if separators:
        _join(string, separators, width)
    return separators != 0


cdef inline void _join(String* string, uint64_t separators, uint32_t width) noexcept nogil:
    """Drop each separator between two single characters."""
    cdef bint is_single = True, is_dropped = False
    cells, origins, last = string.cells, string.origins, string.size - 1
    count, before = 1, shape_of(cells[0])
    for at in range(1, last):
        shape, after = shape_of(cells[at]), shape_of(cells[at + 1])
        is_dropped = (
            not is_dropped
            and is_single
            and _bit(cells[at]) & separators != 0
            and before > SPACE
            and after > SPACE
            and (after < DIGIT or shape_of(cells[min(at + 2, last)]) < DIGIT)
            and origins[at + 1] - origins[at] <= width  # A wider gap ends a word.
        )
        is_single, before = before < DIGIT or shape < DIGIT, shape
        if not is_dropped:
            cells[count], origins[count] = cells[at], origins[at]
            count += 1
    cells[count], origins[count] = cells[last], origins[last]
    string.size = count + 1


cdef inline uint64_t _bit(uint32_t cell) noexcept nogil:
    return <uint64_t> 1 << shape_of(cell) % 61
