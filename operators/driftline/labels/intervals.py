"""Confidence intervals for a share."""

import math
from typing import NamedTuple

_Z_95, _Z_99 = 1.96, 2.576


class Interval(NamedTuple):
    value: float
    low: float
    high: float


def wilson(hits: float, count: float, z: float = _Z_95) -> Interval:
    """Return Wilson's interval with the continuity correction, which rare hits need for 95%.

    >>> [round(share, 3) for share in wilson(4, 500)]
    [0.008, 0.003, 0.022]
    """

    def bound(hits: float, side: int) -> float:
        spread = z * math.sqrt(hits * (count - hits) / count + z * z / 4)
        return (hits + z * z / 2 + side * spread) / (count + z * z)

    low = bound(hits - 0.5, -1) if hits >= 1 else 0.0
    high = bound(hits + 0.5, 1) if hits <= count - 1 else 1.0
    return Interval(hits / count, low, high)


def weighted(interval: Interval, weight: float) -> Interval:
    """Return the interval for a population in which each hit stands for `weight` misses' worth."""
    return Interval(*(weight * share / (weight * share + 1 - share) for share in interval))


def paired_difference(gained: float, lost: float, count: float) -> Interval:
    """Return how a share changes over the same cases, with Agresti and Min's interval.

    It is at 99%, as people look again and again while a trial runs.

    >>> [round(share, 3) for share in paired_difference(30, 10, 500)]
    [0.04, 0.007, 0.072]
    """
    size, change = count + 2, gained - lost
    spread = _Z_99 * math.sqrt(gained + lost + 1 - change * change / size)
    value = change / count
    low, high = max(-1, (change - spread) / size), min(1, (change + spread) / size)
    return Interval(value, min(low, value), max(high, value))
