from driftline.features.normalization import Folded
from driftline.rows import Floats, Integers

def scan(
    folded: Folded, plan: Integers, weights: Floats, bits: int
) -> tuple[Integers, Integers, Floats]: ...
def scan_runs(
    folded: Folded, plan: Integers, bits: int, run: int, shortest: int
) -> tuple[Integers, Integers, Integers]: ...
def trace(
    folded: Folded, plan: Integers, bits: int, run: int = 0
) -> list[tuple[int, int, str | None]]: ...
