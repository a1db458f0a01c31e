from driftline.models.solvers.class_sums import ClassSums
from driftline.rows import Floats, Integers, Rows

def learn(
    class_sums: ClassSums, recent_spread: Floats, beta: float,
    rows: Rows, labels: Integers | None, stop_from: int,
) -> Floats: ...  # fmt: skip
def score_entries(class_sums: ClassSums, recent_spread: Floats, rows: Rows) -> Floats: ...
