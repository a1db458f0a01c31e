from driftline.rows import Floats, Integers, Mask

FIRST_VARIANCES: tuple[float, float]

def logits(weights: Floats, summaries: Floats) -> Floats: ...
def learn(
    weights: Floats, covariance: Floats, label_counts: Floats, run: Floats,
    summaries: Floats, labels: Integers, calibrates: Mask,
) -> Floats: ...  # fmt: skip
