"""What a false-positive budget of 1% flags."""

from collections.abc import Iterator

import numpy as np

from benchmarks.accuracy.runs import bad_events, replay
from benchmarks.accuracy.streams import Event

COLUMNS = ["stream", "false positives", "recall"]


def compare(name: str, events: list[Event]) -> Iterator[list[str]]:
    if (is_bad := bad_events(events)) is None:
        return
    benign = events[is_bad.argmin()]["label"]
    predictions = replay(events, "--max-fpr", "0.01", "--benign", benign).predictions or []
    flagged = np.array([prediction not in (benign, None) for prediction in predictions])
    yield [name, f"{flagged[~is_bad].mean():.2%}", f"{flagged[is_bad].mean():.1%}"]
