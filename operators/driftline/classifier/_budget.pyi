from driftline.rows import Floats, Mask

def correct(
    suspicions: Floats, sample_weights: Floats, rate: float, fading: float, quantile: float,
    correction: float, flagged: float, seen: float,
) -> tuple[Mask, float, float, float]: ...  # fmt: skip
