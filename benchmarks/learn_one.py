"""What `learn_one` costs, beside River's SoftmaxRegression: python -m benchmarks.learn_one DATA."""

import argparse
import time
from pathlib import Path

import numpy as np
from river import linear_model

from benchmarks.papers.common import dense_events, print_table, read_events, trained
from driftline import IIS, LSLDA, Blend, IISClassifier

MODELS = {
    "River SoftmaxRegression": linear_model.SoftmaxRegression(),
    **{f"Blend {solver}": Blend(solver=solver) for solver in ("auto", "diagonal")},
    **{f"LSLDA {solver}": LSLDA(solver=solver) for solver in ("full", "diagonal", "dual")},
    **{f"IIS {solver}": IIS(solver=solver) for solver in ("exact", "iterative")},
    **{
        f"IISClassifier {solver}": IISClassifier(solver=solver) for solver in ("exact", "iterative")
    },
}
# Enough to fill the window of `dual`. A timed stretch spans two of its restarts.
WARM_UP, STRETCH, REPEATS = 1280, 256, 5


def stretch_cost(model, events, labels, turn):
    """Return the CPU microseconds an event of one of the stretches that end a stream."""
    start = len(events) - (REPEATS - turn) * STRETCH
    started = time.process_time()
    trained(model, events[start : start + STRETCH], labels[start : start + STRETCH])
    return (time.process_time() - started) / STRETCH * 1e6


def microseconds(model, streams):
    """Return each stream's quickest stretch. They take turns, so a slow spell hits all alike."""
    timed = REPEATS * STRETCH
    runs = [(trained(model.clone(), x[:-timed], y[:-timed]), x, y) for x, y in streams]
    turns = [[stretch_cost(*run, turn) for run in runs] for turn in range(REPEATS)]
    return [round(min(costs)) for costs in zip(*turns, strict=True)]


def gaussians(features, classes):
    rng = np.random.default_rng(0)
    y = rng.integers(classes, size=WARM_UP + REPEATS * STRETCH)
    return dense_events(rng.normal(rng.normal(size=(classes, features))[y])), y.tolist()


def print_costs(title, streams):
    rows = [[name, *microseconds(model, streams.values())] for name, model in MODELS.items()]
    print_table([title, *streams], rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with pendigits.jsonl.gz")
    digits = 4 * read_events(parser.parse_args().data, "pendigits")
    events, labels = [e["features"] for e in digits], [e["label"] for e in digits]
    print("CPU microseconds for one call of learn_one\n")
    by_age = {f"{seen:,}": (events[:seen], labels[:seen]) for seen in (4000, 40_000)}
    print_costs("pendigits, by events seen", by_age)
    print_costs("4 classes, by features", {n: gaussians(n, 4) for n in (4, 16, 64, 256)})
    print_costs("16 features, by classes", {n: gaussians(16, n) for n in (2, 8, 32)})


if __name__ == "__main__":
    main()
