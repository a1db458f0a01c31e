from libc.stdint cimport uint8_t, uint32_t

from driftline.arrays cimport Arrays

cpdef enum:
    # A cell is a character as it is read: a code point, a disguise bit and, on top, a shape.
    CODE_MASK = (1 << 21) - 1
    IMITATION = 1 << 21
    SHAPE_SHIFT = 24

    # ASCII punctuation is its own shape. Words are made of the shapes from DIGIT on.
    INVISIBLE = 1, ACCENT = 2, EDGE = 3, NEWLINE = 10, SPACE = 32
    SYMBOL = 128, UNSPACED, DIGIT, LOWER, UPPER

    TABLE_SIZE = 0x20000
    MAX_EXPANSION = 4


cdef struct String:  # No cells, or a string's cells between two edges.
    uint32_t* cells
    uint32_t* origins  # Each cell's position in the string as it was given.
    Py_ssize_t size
    uint8_t disguises  # A bit for each of `DISGUISES` that the string uses.


cdef class Folded(Arrays):
    cdef String* strings
    cdef Py_ssize_t size


cdef inline int shape_of(uint32_t cell) noexcept nogil:
    return cell >> SHAPE_SHIFT


cdef inline uint32_t code_of(uint32_t cell) noexcept nogil:
    return cell & CODE_MASK
