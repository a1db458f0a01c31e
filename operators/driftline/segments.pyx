"""How a row of feature version 3 keeps the parts of its event apart.

A row that starts with a value other than 0 has no parts. In any other, each entry of value 0 is a
marker that opens a segment, and its index is the segment's kind:

CONTEXT  named values, signs and headers. Each further one starts an attached message
TEXT     the text, without its links
LINKS    all links together
LINK     one link, or one form of it. There are none if LINKS is the only form of the only link
WORDS    the next few words of a long text, each with the value 1
"""

from libc.stdint cimport int64_t, uint8_t, uint32_t
from libc.string cimport memcpy

from driftline.arrays cimport Arrays, Batch

from numpy import empty, float32, int64, uint32, zeros

from driftline.rows import Rows


cdef struct Block:
    const int64_t* starts
    const uint32_t* indices
    const float* values
    const int64_t* owners
    Py_ssize_t size, at
    Segment kind


cdef struct Output:
    uint32_t* indices
    float* values
    Py_ssize_t size


def assemble(list given, has_parts, Py_ssize_t room):
    """Return a row of at most `room` entries for each event, with markers if it has parts.

    Each block is a kind, rows of float32, and for each of them its event, in rising order.
    """
    cdef Py_ssize_t n_events = len(has_parts), n_blocks = len(given), most = n_events
    cdef Batch batch
    arrays = Arrays()
    blocks = <Block*> arrays.allocate(n_blocks, sizeof(Block))
    batches = [Batch(rows) for _, rows, _ in given]
    for at in range(n_blocks):
        batch, (kind, _, owners) = batches[at], given[at]
        if batch.is_wide:
            raise ValueError("Only rows of float32 can be assembled.")
        blocks[at] = Block(
            batch.starts, batch.indices, <const float*> batch.values,
            <const int64_t*> arrays.read(owners, int64, batch.size), batch.size, 0, kind,
        )
        most += batch.size + batch.starts[batch.size] - batch.starts[0]

    # As two blocks, the C library would hand them back to the system after every batch.
    entries, row_starts = empty(2 * most, uint32), zeros(n_events + 1, int64)
    indices = <uint32_t*> arrays.written(entries, uint32, 2 * most)
    starts = <int64_t*> arrays.written(row_starts, int64, n_events + 1)
    cdef Output output = Output(indices, <float*> indices + most, 0)
    is_marked = arrays.mask(has_parts, n_events)
    with nogil:
        for event in range(n_events):
            _write_row(&output, blocks, n_blocks, event, is_marked[event], room)
            starts[event + 1] = output.size
    values = entries[most : most + output.size].view(float32)
    return Rows(row_starts, entries[: output.size], values)


cdef void _write_row(
    Output* output, Block* blocks, Py_ssize_t n_blocks, Py_ssize_t event, bint is_marked,
    Py_ssize_t room,
) noexcept nogil:
    cdef Py_ssize_t[2] sizes = [0, 0]  # Of the whole, and of the other segments.
    cdef Py_ssize_t[2] rooms
    cdef Segment kind = CONTEXT
    cdef Block* block
    for number in range(n_blocks):
        block = blocks + number
        stop = block.at
        while stop < block.size and block.owners[stop] == event:
            stop += 1
        sizes[block.kind >= LINK] += block.starts[stop] - block.starts[block.at]
        room -= is_marked * (stop - block.at)
    # In an overfull row all segments shrink alike, so that no position is safe from being judged.
    room = max(room - is_marked, 0)
    rooms[0] = max(room // 2, room - sizes[1])
    rooms[1] = room - min(rooms[0], sizes[0])

    if is_marked:
        _mark(output, CONTEXT)
    for number in range(n_blocks):
        block = blocks + number
        side = <int> (block.kind >= LINK)
        while block.at < block.size and block.owners[block.at] == event:
            start, size = block.starts[block.at], block.starts[block.at + 1] - block.starts[block.at]
            size = size * rooms[side] // sizes[side] if sizes[side] > rooms[side] else size
            block.at += 1
            if size and is_marked and block.kind != ATTACHED and (side or block.kind != kind):
                kind = block.kind
                _mark(output, kind)
            memcpy(output.indices + output.size, block.indices + start, size * sizeof(uint32_t))
            memcpy(output.values + output.size, block.values + start, size * sizeof(float))
            output.size += size


cdef inline void _mark(Output* output, Segment kind) noexcept nogil:
    output.indices[output.size], output.values[output.size] = kind, 0
    output.size += 1
