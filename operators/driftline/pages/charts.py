"""The geometry of charts. `plot.html` draws them as SVG."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

Points = Sequence[tuple[float, float]]

_LEFT, _RIGHT, _TOP, _BOTTOM = 52, 20, 12, 44
_MOST_TICKS = 6


@dataclass(frozen=True)
class Axis:
    """A range of values, and those that get a grid line and a label."""

    title: str
    low: float
    high: float
    ticks: Sequence[float]
    label: Callable[[float], str]
    is_logarithmic: bool = False

    def share(self, value: float) -> float:
        """Return how far along the axis a value lies. One outside it is put at the end."""
        value = min(max(value, self.low), self.high)
        scale = math.log if self.is_logarithmic else float
        return (scale(value) - scale(self.low)) / (scale(self.high) - scale(self.low))


@dataclass(frozen=True)
class Chart:
    """Turns values into positions in a picture."""

    across: Axis
    up: Axis
    width: int = 440
    height: int = 320

    def x(self, value: float) -> float:
        return round(_LEFT + self.across.share(value) * (self.width - _LEFT - _RIGHT), 1)

    def y(self, value: float) -> float:
        return round(_TOP + (1 - self.up.share(value)) * (self.height - _TOP - _BOTTOM), 1)

    def line(self, points: Points) -> str:
        """Return the `points` of an SVG polyline, without those that would fall on each other."""
        return " ".join(dict.fromkeys(f"{self.x(x):.0f},{self.y(y):g}" for x, y in points))


def round_step(span: float) -> float:
    power: float = 10.0 ** math.floor(math.log10(span / _MOST_TICKS))
    return next(n * power for n in (1, 2, 5, 10) if span / (n * power) <= _MOST_TICKS)


def as_percent(share: float) -> str:
    return f"{round(100 * share, 6):g}%"
