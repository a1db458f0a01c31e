"""The geometry of the report's charts. The template draws them as SVG."""

import math
from collections.abc import Callable, Iterable, Sequence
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


def learning_chart(events: int, accuracies: Iterable[float]) -> Chart:
    step = max(1, _round_step(events))
    ticks = [n * step for n in range(int(events / step) + 1)]
    across = Axis("events", 0, events, ticks, "{:,.0f}".format)
    return Chart(across, _up_to_all("accuracy", min(accuracies)), width=920, height=300)


def roc_chart(points: Points, good_events: int) -> Chart:
    """A logarithmic axis, since a filter is used at the far left of the usual picture."""
    decades = max(1, min(5, int(math.log10(good_events))))
    ticks = [10.0**-power for power in range(decades, -1, -1)]
    across = Axis("good events flagged", ticks[0], 1, ticks, _percent, is_logarithmic=True)
    lowest = max(recall for rate, recall in points if rate <= ticks[0])
    return Chart(across, _up_to_all("bad events caught", lowest))


def calibration_chart() -> Chart:
    ticks = [0, 0.25, 0.5, 0.75, 1]
    across = Axis("the model's probability of bad", 0, 1, ticks, _percent)
    return Chart(across, Axis("were bad", 0, 1, ticks, _percent))


def _up_to_all(title: str, lowest: float) -> Axis:
    step = _round_step(max(1 - lowest, 0.02))
    ticks = [1 - n * step for n in range(max(1, math.ceil((1 - lowest) / step - 1e-9)) + 1)]
    return Axis(title, ticks[-1], 1, ticks, _percent)


def _round_step(span: float) -> float:
    power: float = 10.0 ** math.floor(math.log10(span / _MOST_TICKS))
    return next(n * power for n in (1, 2, 5, 10) if span / (n * power) <= _MOST_TICKS)


def _percent(share: float) -> str:
    return f"{round(100 * share, 6):g}%"
