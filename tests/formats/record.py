"""Writes the fixtures of a new format version: `python -m tests.formats.record FOLDER`.

Fixtures stand for what users have stored, so never write over those of a released version.
"""

import hashlib
import json
import sys
from pathlib import Path

import msgspec

from driftline.clock import Clock
from driftline.events.batch import BatchReader
from driftline.events.fields import EventFormat
from driftline.fold.fold import Fold
from driftline.fold.log import Change, Create, Pause, Stage, Start, Switch
from driftline.fold.log_format import encode_record
from driftline.fold.model import Model
from driftline.fold.overrides import Overrides
from driftline.fold.settings import Settings
from driftline.fold.snapshots import Snapshot, encode_snapshot
from driftline.fold.updates import BatchSplitter
from driftline.models.spec import ModelSpec
from driftline.worker.joiner import Joiner
from harness.events import as_records, labels_only, swapped, unlabelled, urls

SOLVERS = [("lslda", solver) for solver in ("auto", "full", "dual", "diagonal")]
SOLVERS += [("iis", "exact"), ("iis", "iterative")]
MAIL = "From: a@b.example\nSubject: =?utf-8?q?caf=C3=A9?=\n\nSee http://prize.example/claim"
OTHER_KINDS = [
    {"text": "Fr\u0435e prize \u514d\u8d39, claim at www.prize.example", "label": "phishing"},
    {"email": MAIL, "features": {"size": 3000, "seen": True}, "label": "benign"},
]
PROBES = unlabelled(urls(6, start=500)) + OTHER_KINDS
NUMBERS = [{"features": {"x": n % 7, "y": n % 5 * 100}, "label": n % 7 // 3} for n in range(60)]


def read(events, first=0):
    reader = BatchReader(EventFormat(), Settings().features)
    return reader.read(as_records(events, first), late_labels=True)


def observe(model, probes):
    verdicts = model.score(read(probes).events.rows)
    return {
        "learned": model.learned,
        "predictions": verdicts.predictions(),
        "probabilities": verdicts.probabilities.tolist(),
    }


def trained(spec, events):
    model, batch = Model(Settings(spec)), read(events).events
    model.learn(batch.rows, batch.labels)
    return model


def write_log():
    """Return a log with every kind of record, and a snapshot taken amid a trial and a deploy."""
    log = [encode_record(Create(Settings(label_window=60)))]
    fold, joiner, offset = Fold.create(log[0], 0), Joiner(Clock()), 0

    def append(record):
        log.append(encode_record(record))
        outcome = fold.apply(log[-1], len(log) - 1)
        assert not outcome.refusal
        joiner.want(outcome.newly_waiting)

    def receive(events):
        nonlocal offset
        batch, offset = read(events, offset), offset + len(events)
        joiner.hold(batch.events, ["benign"] * len(batch.events), {"in": "id"}, fold.late_labels)
        if update := BatchSplitter(batch, {"in": "id"}).take(len(events), 0, 0).update:
            append(update)
        if join := joiner.next_join(fold.late_labels):
            append(join)

    first = encode_snapshot(Snapshot(trained(ModelSpec(), urls(5)).state()))
    append(Start("in", "id", {0: 0}))
    append(Stage("first", 0, first))
    append(Switch("first", hashlib.sha256(first).hexdigest()))
    append(Change(Overrides(max_fpr=0.1, benign="benign")))
    receive(urls(80) + OTHER_KINDS)
    receive(unlabelled(urls(3, start=80)) + labels_only(urls(6, start=80)))
    receive(swapped(urls(12, start=90)))
    append(Stage("unfinished", 0, b"some bytes"))
    assert fold.model.recovery.challenger
    snapshot = encode_snapshot(fold.snapshot("log-id"))
    expected = {"snapshot": observe(fold.model, PROBES)}
    receive(unlabelled(urls(3, start=83)) + swapped(urls(40, start=102)))
    append(Pause(True))
    receive(urls(2))
    return log, snapshot, expected | {"log": observe(fold.model, PROBES)}


def main(folder):
    folder.mkdir()
    log, snapshot, expected = write_log()
    (folder / "log.msgpack").write_bytes(msgspec.msgpack.encode(log))
    (folder / "snapshot").write_bytes(snapshot)
    for kind, solver in SOLVERS:
        model, name = trained(ModelSpec(kind, solver), NUMBERS), f"{kind}-{solver}.model"
        (folder / name).write_bytes(encode_snapshot(Snapshot(model.state())))
        expected[name] = observe(model, NUMBERS[:5])
    probes = {"probes": PROBES, "model_probes": NUMBERS[:5]}
    (folder / "expected.json").write_text(json.dumps(probes | expected, indent=1) + "\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
