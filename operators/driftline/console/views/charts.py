"""The overview's charts. Each has a wide and a narrow form, so that its text keeps its size."""

import math
from collections import Counter
from datetime import datetime, tzinfo
from typing import NamedTuple

from driftline.console.index.index import Index
from driftline.pages.charts import Axis, Chart, Points, as_percent, round_step

PERIODS = {"hour": (60, 60_000), "day": (48, 1_800_000), "week": (56, 10_800_000)}
"""How many bars each has, and the length of a bar in ms."""
CHECKS_A_POINT, LEAST_CHECKS = 30, 5


class Bar(NamedTuple):
    at: int
    action: str
    low: int
    high: int


class Traffic(NamedTuple):
    charts: list[Chart]
    bars: list[Bar]
    totals: Counter[str]
    since: int
    step: int


class Curve(NamedTuple):
    charts: list[Chart]
    right: Points
    sure: Points


def traffic(index: Index, period: str, now: int, zone: tzinfo) -> Traffic:
    count, step = PERIODS[period]
    since = (now // step + 1 - count) * step
    order = ("block", "review", "allow")
    rows = sorted(index.decisions.traffic(since, step), key=lambda row: order.index(row[1]))
    bars, heights, sums = [], Counter[int](), Counter[str]()
    for at, action, events in rows:
        bars.append(Bar(at, action, heights[at], heights[at] + events))
        heights[at] += events
        sums[action] += events

    def clock(at: float) -> str:
        moment = datetime.fromtimestamp((since + at * step) / 1000, zone)
        return format(moment, "%a" if period == "week" else "%H:%M")

    up, every = _counting("events", max(heights.values(), default=0)), 8 if count < 60 else 10
    across = Axis("", 0, count, range(-(since // step) % every, count, every), clock)
    return Traffic(_both(across, up), bars, sums, since, step)


def totals(index: Index) -> Counter[str]:
    return Counter({action: events for _, action, events in index.decisions.traffic(0, 2**60)})


def learning_curve(checks: list[tuple[int, bool]], sure: Points) -> Curve | None:
    """Return the share of the latest random checks that the model got right, label by label."""
    points = []
    for end in range(LEAST_CHECKS, len(checks) + 1):
        latest = checks[max(0, end - CHECKS_A_POINT) : end]
        points.append((latest[-1][0] + 1, sum(right for _, right in latest) / len(latest)))
    if len(points) < 2:
        return None
    up = Axis("", 0, 1, [0, 0.25, 0.5, 0.75, 1], as_percent)
    last = max(at for at, _ in [*points, *sure])
    return Curve(_both(_counting("labels given", int(last)), up), points, sure)


def _counting(title: str, most: int) -> Axis:
    step = max(1, round_step(max(most, 4)))
    ticks = [n * step for n in range(math.ceil(max(most, 4) / step) + 1)]
    return Axis(title, 0, ticks[-1], ticks, _brief)


def _brief(count: float) -> str:
    size, unit = next((each for each in ((1e6, "M"), (1e3, "k")) if count >= each[0]), (1, ""))
    return f"{count / size:g}{unit}"


def _both(across: Axis, up: Axis) -> list[Chart]:
    return [Chart(across, up, 1000, 260), Chart(across, up, 340, 230)]
