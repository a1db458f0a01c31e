"""Three workers and late labels against `replay`, on a stream played many times too fast."""

import json
import tempfile
from contextlib import closing
from pathlib import Path

import numpy as np

from benchmarks.signals.streams import (
    BAD_LABELS,
    LABEL_DELAY,
    entities_of,
    precision,
    replay,
    scores_of,
)
from benchmarks.speed.backlog import PARTITIONS, new_pipeline
from benchmarks.speed.bench import Bench
from benchmarks.speed.measure import print_table
from benchmarks.speed.streams import read_stream
from driftline.kafka.transfer import confirm_all

EVENTS = 20_000
# Events are sent so many at a time, each lot once the last one was scored.
_LOT = 40


def play(pipeline, events, key_of):
    """Send events without labels, and each label later. Return the predictions by id."""
    predictions = {}
    consumer = pipeline.cluster.consumer(
        f"{pipeline.name}-reader", [pipeline.names.predictions], session_timeout=45, headers=False
    )
    with closing(consumer):
        for first in range(0, len(events), _LOT):
            lot = [event | {"label": None} for event in events[first : first + _LOT]]
            due = max(0, first + _LOT // 2 - LABEL_DELAY)
            labels = [
                {"id": e["id"], "label": e["label"]} for e in events[max(0, due - _LOT) : due]
            ]
            for record, key in [*((e, e["id"]) for e in labels), *((e, key_of(e)) for e in lot)]:
                pipeline.producer.send(
                    pipeline.input, json.dumps(record).encode(), key=key.encode()
                )
            confirm_all(pipeline.producer)
            while len(predictions) < first + len(lot):
                arrived = map(json.loads, consumer.poll(10 * _LOT, 1).values)
                predictions |= {each["id"]: each for each in arrived}
    return predictions


def live_scores(bench, events, bad, key_of):
    flags = [f"--entity={entity}" for entity in entities_of(events)]
    with new_pipeline(bench) as pipeline:
        pipeline.start_many(3, *flags, "--time", "time", "--label-window", 3600)
        predictions = play(pipeline, events, key_of)
    return scores_of((predictions[event["id"]] for event in events), bad)


def report(data):
    keys, rows = [lambda event: event["entities"]["user"], lambda event: event["id"]], []
    with tempfile.TemporaryDirectory() as folder, Bench(Path(folder), data, 1, False) as bench:
        for name in "wiki_reverts", "bitcoin_otc":
            events, bad = read_stream(data, name)[:EVENTS], BAD_LABELS[name]
            runs = [replay(events, bad, entities_of(events))]
            runs += [live_scores(bench, events, bad, key_of) for key_of in keys]
            is_bad = np.array([event["label"] == bad for event in events])
            rows.append([name, *(f"{precision(is_bad, scores):.1f}" for scores in runs)])
    print_table(
        ["stream", "`replay`", "keyed by user", f"spread over {PARTITIONS} partitions"], rows
    )
