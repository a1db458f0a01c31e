"""Abrupt drift, late labels and the false-positive budget, on the public URL stream."""

import argparse
import json
import tempfile
from pathlib import Path
from statistics import fmean

from river import drift, feature_extraction, linear_model, optim

from benchmarks.speed.measure import print_table
from benchmarks.speed.streams import Event, read_stream
from harness.broker import LocalKafka
from harness.events import labels_only, swapped, unlabelled, write_events
from harness.pipeline import Pipeline, run

SWAP_AT, AFTER_SWAP = 30_000, 5_000
DELAY = 2_000
SETTLED = 10_000


def replay(events: list[Event], folder: Path, *flags: object) -> tuple[dict, list[str | None]]:
    source, output = write_events(folder / "events.jsonl", events), folder / "predictions.jsonl"
    summary = json.loads(run("replay", source, "--json", "--predictions", output, *flags).stdout)
    return summary, [json.loads(line)["prediction"] for line in output.read_text().splitlines()]


def mistakes(events: list[Event], predictions: list[str | None]) -> list[bool]:
    pairs = zip(events, predictions, strict=True)
    return [event["label"] != prediction for event, prediction in pairs if prediction]


def river_predictions(events: list[Event]) -> list[str | None]:
    tfidf = feature_extraction.TFIDF(ngram_range=(1, 2))
    model = drift.DriftRetrainingClassifier(linear_model.LogisticRegression(optim.SGD(3)))
    predictions: list[str | None] = []
    for event in events:
        tfidf.learn_one(event["url"])
        row = tfidf.transform_one(event["url"])
        predictions.append("phishing" if model.predict_one(row) else "benign")
        model.learn_one(row, event["label"] == "phishing")
    return predictions


def abrupt_drift(urls: list[Event], folder: Path) -> list[list[str]]:
    events = urls[:SWAP_AT] + swapped(urls[SWAP_AT : SWAP_AT + AFTER_SWAP])
    rows = [
        [f"errors in the {AFTER_SWAP:,} events after the swap: {name}", f"{errors:,}"]
        for name, made in (
            ("Driftline", replay(events, folder)[1]),
            ("River", river_predictions(events)),
        )
        for errors in [sum(mistakes(events[SWAP_AT:], made[SWAP_AT:]))]
    ]
    alarms = "{drift_alarms} and {drift_promotions}".format(**replay(urls, folder)[0])
    return [*rows, ["alarms and promotions on the unchanged stream", alarms]]


def budget(urls: list[Event], folder: Path) -> list[list[str]]:
    _, predictions = replay(urls, folder, "--max-fpr", 0.005, "--benign", "benign")
    settled = list(zip(urls, predictions, strict=True))[SETTLED:]
    return [
        [f"`--max-fpr 0.005`: {name}", f"{fmean(flags):.2%}"]
        for name, label in (("false-positive rate", "benign"), ("recall", "phishing"))
        for flags in [[made != "benign" for event, made in settled if event["label"] == label]]
    ]


def late_labels(urls: list[Event], folder: Path) -> list[list[str]]:
    """Three workers, one of them killed midway, get each label on a second topic."""
    delayed = replay(urls, folder, "--label-delay", DELAY)[1]
    with (
        LocalKafka(folder / "kafka") as kafka,
        Pipeline(kafka.address, "late", folder, partitions=6) as pipeline,
    ):
        pipeline.admin.create_topic("labels", 4, {})
        *survivors, victim = pipeline.start_many(3, "--input", "labels", "--label-window", 3600)
        step = DELAY // 10
        for start in range(0, len(urls) + DELAY, step):
            pipeline.send(unlabelled(urls[start : start + step]))
            if start == len(urls) // 2 // step * step:
                victim.kill()
            pipeline.wait_drained()
            if start >= DELAY:
                pipeline.send(labels_only(urls[start - DELAY :][:step]), "labels")
        for worker in survivors:
            worker.wait_for("model_learned_events", len(urls))
        learned = pipeline.json("status")["learned"]
        served = {made["id"]: made["prediction"] for made in pipeline.predictions()}
    live = [served[event["id"]] for event in urls]
    return [
        [f"error with `replay --label-delay {DELAY}`", f"{fmean(mistakes(urls, delayed)):.2%}"],
        ["error with labels as late on Kafka", f"{fmean(mistakes(urls, live)):.2%}"],
        ["events learned on Kafka", f"{learned:,} of {len(urls):,}"],
    ]


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.labels", description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of the public streams")
    urls = read_stream(parser.parse_args().data, "urls_ebbu2017")
    with tempfile.TemporaryDirectory() as folder:
        parts = (abrupt_drift, budget, late_labels)
        print_table(["measure", "result"], [r for part in parts for r in part(urls, Path(folder))])


if __name__ == "__main__":
    main()
