from collections.abc import Sequence
from enum import IntEnum

from driftline.rows import Integers, Rows

class Kind(IntEnum):
    ATTACHMENT = 0
    ONE_LINK = 1
    LONE_LINK = 2
    LONE_TEXT = 3
    WINDOW = 4
    WHOLE = 5

class Views:
    count: int
    def __init__(self, rows: Rows) -> None: ...
    def turn_to(self, at: int) -> bool: ...
    def rows(self, wanted: Sequence[int]) -> Rows: ...
    def describe(self, at: int) -> tuple[Kind, Integers, Integers]: ...
