"""Runs the speed benchmarks and prints their tables."""

import argparse
import os
import tempfile
from pathlib import Path
from statistics import median

from benchmarks.speed import files, response, workers
from benchmarks.speed.measure import print_table, spread
from harness.broker import LocalKafka

_PARTS = ("files", "workers", "response")
_COMPARISONS = (
    ("replay", "River"),
    ("replay", "Vowpal Wabbit"),
    ("the fold", "River"),
    ("worker, librdkafka", "River loop, librdkafka"),
    ("worker, librdkafka", "River in Quix Streams"),
    ("worker, librdkafka", "loop without a model"),
    ("worker, kafka-python", "River loop, kafka-python"),
    ("new pipeline, librdkafka", "River loop, librdkafka"),
    ("new pipeline, kafka-python", "River loop, kafka-python"),
)


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("data", nargs="?", type=Path, help="a folder of the public streams")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--only", nargs="+", choices=_PARTS, default=_PARTS)
    options = parser.parse_args()
    # Idle BLAS threads spin, which would be charged to the peers.
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if "files" in options.only:
            _print_costs(files.measure(options.data, folder, options.repeats))
        if options.only == ["files"]:
            return
        with LocalKafka(folder / "kafka") as kafka:
            if "workers" in options.only:
                _print_costs(workers.measure(kafka.address, options.data, folder, options.repeats))
            if "response" in options.only:
                response.measure(kafka.address, options.data, folder, options.repeats)


def _print_costs(costs: dict[str, list[float]]) -> None:
    print_table(
        ["job", "CPU µs an event: median (range)", "events a CPU second"],
        [[name, spread(values), f"{1e6 / median(values):,.0f}"] for name, values in costs.items()],
    )
    ratios = [
        [ours, peer, spread([b / a for a, b in zip(costs[ours], costs[peer], strict=True)])]
        for ours, peer in _COMPARISONS
        if ours in costs
    ]
    print_table(["Driftline", "against", "times as many events a CPU second"], ratios)
