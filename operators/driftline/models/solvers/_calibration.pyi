from driftline.rows import Floats, Integers, Mask

def learn(
    table: Floats, scores: Floats, labels: Integers, calibrates: Mask, takes_offsets: bool
) -> None: ...
