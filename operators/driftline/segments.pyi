from enum import IntEnum

from driftline.rows import Integers, Mask, Rows

class Segment(IntEnum):
    CONTEXT = 0
    TEXT = 1
    LINKS = 2
    LINK = 3
    WORDS = 4
    ATTACHED = 5

def assemble(given: list[tuple[Segment, Rows, Integers]], has_parts: Mask, room: int) -> Rows: ...
