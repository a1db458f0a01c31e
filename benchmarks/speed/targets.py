"""Figures beside a peer's, and whether their ratio meets its target."""

from collections.abc import Mapping, Sequence
from statistics import median

from benchmarks.speed.measure import print_table, spread


def target(values: Sequence[float], least: float | None = None, most: float | None = None) -> str:
    """State a bound, and whether the median keeps it."""
    if least is not None:
        return f"at least {least:g}: {'met' if median(values) >= least else 'missed'}"
    if most is not None:
        return f"at most {most:g}: {'met' if median(values) <= most else 'missed'}"
    return ""


def comparison(
    name: str, ours: Sequence[float], theirs: Sequence[float], **bound: float
) -> list[str]:
    """Return a row with the ratio of our figure to theirs, run by run."""
    ratios = [a / b for a, b in zip(ours, theirs, strict=True)]
    return [name, spread(ours), spread(theirs), spread(ratios), target(ratios, **bound)]


def print_speeds(
    unit: str, costs: Mapping[str, Sequence[float]], pairs: Sequence[tuple[str, str, float | None]]
) -> None:
    """Print how many times as fast each job is as its peer, and the least that it should be."""
    rows = []
    for job, peer, least in pairs:
        ratios = [b / a for a, b in zip(costs[job], costs[peer], strict=True)]
        figures = map(spread, (costs[job], costs[peer], ratios))
        rows.append([job, peer, *figures, target(ratios, least)])
    print_table(["job", "peer", unit, "the peer's", "times as fast", "target"], rows)
