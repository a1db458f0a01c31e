"""The axes of the report's charts."""

import math
from collections.abc import Iterable

from driftline.pages.charts import Axis, Chart, Points, as_percent, round_step


def learning_chart(events: int, accuracies: Iterable[float]) -> Chart:
    step = max(1, round_step(events))
    ticks = [n * step for n in range(int(events / step) + 1)]
    across = Axis("events", 0, events, ticks, "{:,.0f}".format)
    return Chart(across, _up_to_all("accuracy", min(accuracies)), width=920, height=300)


def roc_chart(points: Points, good_events: int) -> Chart:
    """A logarithmic axis, since a filter is used at the far left of the usual picture."""
    decades = max(1, min(5, int(math.log10(good_events))))
    ticks = [10.0**-power for power in range(decades, -1, -1)]
    across = Axis("good events flagged", ticks[0], 1, ticks, as_percent, is_logarithmic=True)
    lowest = max(recall for rate, recall in points if rate <= ticks[0])
    return Chart(across, _up_to_all("bad events caught", lowest))


def calibration_chart() -> Chart:
    ticks = [0, 0.25, 0.5, 0.75, 1]
    across = Axis("the model's probability of bad", 0, 1, ticks, as_percent)
    return Chart(across, Axis("were bad", 0, 1, ticks, as_percent))


def _up_to_all(title: str, lowest: float) -> Axis:
    step = round_step(max(1 - lowest, 0.02))
    ticks = [1 - n * step for n in range(max(1, math.ceil((1 - lowest) / step - 1e-9)) + 1)]
    return Axis(title, ticks[-1], 1, ticks, as_percent)
