"""One worker's Prometheus collector.

prometheus-client's own histogram takes one value a call, which costs more than scoring an event.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
)
from prometheus_client.metrics_core import Metric as Family
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString

from driftline.monitoring.metric_definitions import ALL, Metric
from driftline.rows import Floats, Integers


class Reading(NamedTuple):
    """The value of one series, read at a scrape."""

    metric: Metric
    value: float
    labels: tuple[str, ...] = ()


class Metrics(Collector):
    """Counters and histograms that the worker adds to, and gauges that are read at each scrape."""

    def __init__(self, pipeline: str, definitions: Sequence[Metric] = ALL) -> None:
        self._pipeline = pipeline
        self._definitions = definitions
        self._counts: dict[str, dict[tuple[str, ...], float]] = {
            metric.name: {} if metric.labels else {(): 0}
            for metric in self._definitions
            if metric.kind == "counter"
        }
        self._histograms: dict[str, tuple[Integers, float]] = {
            metric.name: (np.zeros(len(metric.buckets) + 1, np.int64), 0.0)
            for metric in self._definitions
            if metric.kind == "histogram"
        }
        self._gauges: list[Callable[[], Iterable[Reading]]] = []

    def add(self, metric: Metric, amount: float, *labels: str) -> None:
        """Add to a counter. Adding 0 starts a series, so that `rate()` sees its first step."""
        series = self._counts[metric.name]
        series[labels] = series.get(labels, 0) + amount

    def observe(self, metric: Metric, values: Floats) -> None:
        counts, total = self._histograms[metric.name]
        added = np.bincount(np.searchsorted(metric.buckets, values), minlength=len(counts))
        self._histograms[metric.name] = counts + added, total + float(values.sum())

    def watch(self, read: Callable[[], Iterable[Reading]]) -> None:
        """Call `read` at every scrape, on the server's thread."""
        self._gauges.append(read)

    def collect(self) -> Iterator[Family]:
        readings = [reading for read in self._gauges for reading in read()]
        for metric in self._definitions:
            if metric.kind == "histogram":
                yield self._histogram(metric)
                continue
            read = {
                reading.labels: reading.value for reading in readings if reading.metric is metric
            }
            if series := self._counts.get(metric.name, {}) | read:
                yield self._family(metric, series)

    def _family(self, metric: Metric, series: dict[tuple[str, ...], float]) -> Family:
        kind = CounterMetricFamily if metric.kind == "counter" else GaugeMetricFamily
        family = kind(metric.name, metric.meaning, labels=["pipeline", *metric.labels])
        for labels, value in series.items():
            family.add_metric([self._pipeline, *labels], value)
        return family

    def _histogram(self, metric: Metric) -> Family:
        counts, total = self._histograms[metric.name]
        bounds = map(floatToGoString, [*metric.buckets, np.inf])
        buckets = list(zip(bounds, counts.cumsum().tolist(), strict=True))
        family = HistogramMetricFamily(metric.name, metric.meaning, labels=["pipeline"])
        family.add_metric([self._pipeline], buckets, total)
        return family
