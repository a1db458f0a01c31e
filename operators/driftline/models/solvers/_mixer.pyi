from driftline.rows import Floats, Integers, Mask

def logits(weights: Floats, summaries: Floats) -> Floats: ...
def learn(
    weights: Floats, covariance: Floats, first_variances: Floats, label_counts: Floats, run: Floats,
    summaries: Floats, labels: Integers, calibrates: Mask,
) -> Floats: ...  # fmt: skip
