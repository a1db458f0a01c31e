from driftline.features.normalization import Folded
from driftline.rows import Floats, Integers

def scan(
    folded: Folded, plan: Integers, weights: Floats, bits: int
) -> tuple[Integers, Integers, Floats]: ...
def trace(folded: Folded, plan: Integers, bits: int) -> list[tuple[int, int, str | None]]: ...
