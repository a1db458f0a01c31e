"""Writes the fixtures of the newest format: `python -m tests.formats.record FOLDER`.

Fixtures stand for what users have stored, so never write over those of a released version.
"""

import json
import sys
from pathlib import Path

import msgspec

from driftline.classifier.classifier import Classifier
from driftline.fold.log import Join, Selection, Stage, Start
from driftline.fold.snapshots import encode_snapshot
from driftline.fold.state import Snapshot
from driftline.labels.records import Traffic
from driftline.models.spec import SOLVERS
from driftline.overrides import Overrides, new_settings
from driftline.replication.undo import take_back, unblock, undo
from harness.events import labels_only, read, swapped, unlabelled, urls
from harness.memory_log import NAMES, MemoryPipeline

MAIL = "From: a@b.example\nSubject: =?utf-8?q?caf=C3=A9?=\n\nSee http://prize.example/claim"
OTHER_KINDS = [
    {"text": "Fr\u0435e prize \u514d\u8d39, claim at www.prize.example", "label": "phishing"},
    {"email": MAIL, "features": {"size": 3000, "seen": True}, "label": "benign"},
]
PROBES = unlabelled(urls(6, start=500)) + OTHER_KINDS
NUMBERS = [{"features": {"x": n % 7, "y": n % 5 * 100}, "label": n % 7 // 3} for n in range(60)]


def observe(model, probes):
    verdicts = model.score(read(probes, features=model.settings.features).events.rows)
    return {
        "learned": model.learned,
        "predictions": verdicts.predictions(),
        "probabilities": verdicts.probabilities.tolist(),
    }


def trained(events, **overrides):
    model = Classifier(new_settings(Overrides(**overrides)))
    batch = read(events, features=model.settings.features).events
    model.learn(batch.rows, batch.labels)
    return model


def write_log():
    """Return an upgraded log with every kind of record, and a snapshot amid a deployment."""
    pipeline = MemoryPipeline(level=1, label_window=3600)

    def controller():
        return pipeline.command()[0]

    def append(record):
        pipeline.worker.catch_up()
        pipeline.worker.append(pipeline.kafka, record)

    append(Start("in", "input-id", {0: 0}))
    pipeline.send(urls(12))
    controller().upgrade(to_blend=True)
    controller().deploy(pipeline.fold.model.state())
    controller().change(Overrides(max_fpr=0.2, benign="benign", audit_rate=0.5))
    pipeline.send(urls(20, start=12) + OTHER_KINDS)
    early = pipeline.fold.version
    pipeline.send([event | {"labeller": "mallory"} for event in swapped(urls(5, start=40))])
    undo(*pipeline.command(), Selection(["mallory"]), block=True)
    undone = pipeline.fold.version
    unblock(controller(), "mallory")
    take_back(*pipeline.command(), undone)
    controller().return_to(pipeline.command()[1].fold_at(early))
    append(
        Join([], traffic=Traffic({"benign": 6}, [(event["id"], "benign") for event in urls(6, 80)]))
    )
    pipeline.send(unlabelled(urls(3, start=80)) + labels_only(urls(6, start=80)))
    append(Stage("unfinished", 0, b"some bytes"))
    snapshot = encode_snapshot(pipeline.fold.snapshot("log-id"))
    expected = {"snapshot": observe(pipeline.fold.model, PROBES)}
    pipeline.send(unlabelled(urls(3, start=83)) + urls(10, start=90))
    controller().pause(True)
    pipeline.send(urls(2))
    timestamps, _, log = zip(*pipeline.kafka.topics[NAMES.updates], strict=True)
    expected |= {"log": observe(pipeline.fold.model, PROBES), "timestamps": timestamps}
    return log, snapshot, expected


def main(folder):
    folder.mkdir()
    log, snapshot, expected = write_log()
    (folder / "log.msgpack").write_bytes(msgspec.msgpack.encode(log))
    (folder / "snapshot").write_bytes(snapshot)
    models = {
        f"{kind}-{solver}.model": trained(NUMBERS, model=kind, solver=solver)
        for kind, solvers in SOLVERS.items()
        for solver in solvers
    }
    models["default.model"] = trained(urls(10) + OTHER_KINDS)
    for name, model in models.items():
        (folder / name).write_bytes(encode_snapshot(Snapshot(model.state())))
        expected[name] = observe(model, NUMBERS[:2] + PROBES[-3:])
    probes = {"probes": PROBES, "model_probes": NUMBERS[:2] + PROBES[-3:]}
    (folder / "expected.json").write_text(json.dumps(probes | expected, indent=1) + "\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
