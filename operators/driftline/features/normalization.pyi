from collections.abc import Callable, Sequence

IMITATION: int
SHAPE_SHIFT: int
INVISIBLE: int
ACCENT: int
NEWLINE: int
SPACE: int
SYMBOL: int
UNSPACED: int
DIGIT: int
LOWER: int
UPPER: int
TABLE_SIZE: int

class Alphabet:
    def __init__(self, cells_of: Callable[[int], list[int]]) -> None: ...

class Folded:
    def __init__(
        self, strings: Sequence[str], alphabet: Alphabet, reach: int,
        percent_encoded: bool, joins_spaced_letters: bool,
    ) -> None: ...  # fmt: skip
