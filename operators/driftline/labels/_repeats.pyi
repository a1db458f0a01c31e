from driftline.rows import Integers, Mask, Rows

def fingerprints(
    rows: Rows, ids: list[str], labellers: list[str], names: list[str], codes: Integers,
    feedback: Mask,
) -> Integers: ...  # fmt: skip
def enter(
    newer: Integers, older: Integers, given: Integers, repeats: Mask, at: int, room: int
) -> tuple[int, int]: ...
