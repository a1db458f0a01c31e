from enum import IntEnum

from driftline.mentions import Mentions
from driftline.rows import Floats, Integers

class Mode(IntEnum):
    LOOK_UP = ...
    COUNT = ...
    AS_REPEAT = ...

ENTRY_WORDS: int
CLOCKS_SHAPE: tuple[int, int]

def observe(
    slots: Integers,
    entries: Integers,
    pairs: Integers,
    clocks: Floats,
    mentions: Mentions,
    times: Floats,
    streams: Integers,
    modes: Integers,
) -> None: ...
def forget_pairs(slots: Integers, pairs: Integers, chosen: Integers) -> None: ...
