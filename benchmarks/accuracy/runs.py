"""One pass of a model over a stream, and how it is judged."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
from sklearn.metrics import roc_auc_score

from benchmarks.accuracy.streams import Event


class Run(NamedTuple):
    """Each event's score for each class, from before it was learned."""

    setting: str
    scores: np.ndarray
    predictions: list[str | None] | None = None


def class_numbers(events: list[Event]) -> dict[str, int]:
    """Number the labels in the order in which they first appear."""
    labels = dict.fromkeys(event["label"].casefold() for event in events)
    return {label: number for number, label in enumerate(labels)}


def targets_of(events: list[Event]) -> np.ndarray:
    numbers = class_numbers(events)
    return np.array([numbers[event["label"].casefold()] for event in events])


def judged_events(targets: np.ndarray) -> np.ndarray:
    """Leave out the events up to the first of the second class."""
    return np.arange(len(targets)) > np.argmax(targets == 1)


def bad_events(events: list[Event]) -> np.ndarray | None:
    """Tell which events are spam or phishing, if all the others are ham or benign."""
    labels = np.array([event["label"] for event in events])
    is_bad = np.isin(labels, ("spam", "phishing"))
    return is_bad if (is_bad | np.isin(labels, ("ham", "benign"))).all() else None


def replay(events: list[Event], *options: str) -> Run:
    """Run the `driftline replay` command, as a user would."""
    with tempfile.TemporaryDirectory() as folder:
        source, output = Path(folder, "events.jsonl"), Path(folder, "predictions.jsonl")
        source.write_text("".join(json.dumps(event) + "\n" for event in events))
        command = ["driftline", "replay", str(source), "--predictions", str(output), "--json"]
        subprocess.run(
            [sys.executable, "-m", *command, *options], check=True, stdout=subprocess.PIPE
        )
        made = [json.loads(line) for line in output.read_bytes().splitlines()]
    labels = class_numbers(events)
    scores = np.array(
        [[each["probabilities"].get(label, 0.0) for label in labels] for each in made]
    )
    return Run(" ".join(options) or "defaults", scores, [each["prediction"] for each in made])


def error(run: Run, targets: np.ndarray, judged: np.ndarray) -> float:
    return float(np.mean(run.scores[judged].argmax(axis=1) != targets[judged]))


def misranked(run: Run, targets: np.ndarray, judged: np.ndarray) -> float:
    """Return 1 - AUC, for two classes."""
    margins = run.scores[judged, 1] - run.scores[judged, 0]
    return 1 - float(roc_auc_score(targets[judged], margins))
