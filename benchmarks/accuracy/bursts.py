"""Recall and false positives after a burst of labels.

A model learns 70% of a stream and then the burst, and is judged on the last 20% without learning.
"""

from collections.abc import Iterator

import numpy as np

from benchmarks.accuracy.runs import bad_events, rows_of
from benchmarks.accuracy.streams import Event
from driftline.classifier.classifier import Classifier
from driftline.events.labels import Labels
from driftline.overrides import Overrides, new_settings

COLUMNS = ["stream", "burst", "blend: recall / false positives", "lslda"]


def compare(name: str, events: list[Event]) -> Iterator[list[str]]:
    if (is_bad := bad_events(events)) is None:
        return
    rows, y = rows_of(events), is_bad.astype(np.int32)
    past, later, held_out = np.split(np.arange(len(y)), [len(y) * 7 // 10, len(y) * 8 // 10])
    bad, earlier = later[is_bad[later]], np.append(past, later)

    def teach(model: Classifier, which: np.ndarray, labels: np.ndarray) -> Classifier:
        model.learn(rows.take(which), Labels(("good", "bad"), labels, np.zeros(len(which), bool)))
        return model

    def rates(model: Classifier) -> str:
        flagged = np.array(model.score(rows.take(held_out)).predictions()) == "bad"
        return " / ".join(f"{100 * flagged[y[held_out] == label].mean():.1f}" for label in (1, 0))

    # A short stream has too few later events of one class, so some come again.
    good_run, bad_run = (np.resize(earlier[y[earlier] == label][::-1], 1000) for label in (0, 1))
    cases = {
        "none": (later[:0], False),
        "20 bad events labelled benign": (bad[:20], True),
        "40 labels flipped both ways": (later[:40], True),
        "one bad event labelled benign 200 times": (bad[:1].repeat(200), True),
        "1,000 true benign labels": (good_run, False),
        "1,000 true bad labels": (bad_run, False),
    }
    states = [
        teach(Classifier(new_settings(Overrides(model=model))), past, y[past]).state()
        for model in ("blend", "lslda")
    ]
    for case, (which, is_flipped) in cases.items():
        models = (
            teach(Classifier.restore(state), which, y[which] ^ is_flipped) for state in states
        )
        yield [name, case, *map(rates, models)]
