from driftline.rows import Floats, Integers, Mask

FIRST_VARIANCES: tuple[float, float]

def logits(weights: Floats, summaries: Floats) -> Floats: ...
def learn(
    state: tuple[Floats, ...], summaries: Floats, labels: Integers, calibrates: Mask
) -> Floats: ...
