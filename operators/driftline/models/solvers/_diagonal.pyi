from driftline.rows import Floats, Integers, Rows

def score(table: Floats, intercept: Floats, n_classes: int, rows: Rows) -> Floats: ...
def learn(
    table: Floats, intercept: Floats, n_classes: int, unit: float, beta: float, ridge: float,
    rows: Rows, labels: Integers, stop_from: int,
) -> tuple[Floats, float]: ...  # fmt: skip
