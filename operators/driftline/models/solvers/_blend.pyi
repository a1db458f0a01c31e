from driftline.rows import Floats, Integers, Rows

LARGEST_UNIT: int

def learn(
    table: Floats, constant: Floats, unit: float, beta: float, ridge: float,
    rows: Rows, labels: Integers, stop_from: int,
) -> tuple[Floats, float]: ...  # fmt: skip
