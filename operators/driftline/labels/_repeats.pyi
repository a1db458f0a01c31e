from driftline.rows import Integers, Mask, Rows

REPEAT: int
CHANGE: int

def fingerprints(
    rows: Rows, ids: list[str], labellers: list[str], names: list[str], codes: Integers,
    feedback: Mask,
) -> Integers: ...  # fmt: skip
def enter(
    newer: Integers, older: Integers, given: Integers, found: Integers, at: int, room: int
) -> tuple[int, int]: ...
