"""Records a live pipeline of a release: `python -m tests.formats.record_pipeline COMMIT FILE`.

The broker is made to give no topic ids, so that the pipeline can go on under another broker.
A fixture stands for what users have stored, so never write over one.
"""

import sys
import tempfile
import time
from pathlib import Path

from harness import release
from harness.broker import LocalKafka
from harness.events import labels_only, swapped, unlabelled, urls
from harness.pipeline import Pipeline, run
from harness.proxy import NO_TOPIC_IDS, Proxy
from harness.stored_pipeline import StoredPipeline
from harness.waiting import wait_until

NAME, PARTITIONS = "released", 2
EVENTS = urls(700)
WAITING_FOR_LABELS, WAITING_FOR_EVENTS = EVENTS[600:630], EVENTS[630:640]
BACKLOG = EVENTS[640:660]
CENTURY = 100 * 365 * 86_400
FLAGS = (
    *("--max-fpr", 0.05, "--benign", "benign"),
    *("--label-window", 3600, "--label-capacity", 100, "--snapshot-interval", 3600),
)


def by(labeller, events):
    return [event | {"labeller": labeller} for event in events]


def record(pipeline, address, commit):
    old, has_undo = release.environment(commit), commit != "ee22c6f"
    flags = (*FLAGS, "--bootstrap", address)
    flags += ("--audit-rate", 0.3, "--history", CENTURY) if has_undo else ()

    def command(*arguments):
        return run(*arguments, *pipeline.flags, "--bootstrap", address, env=old).stdout

    def serve(events, seconds_ahead=0):
        pipeline.send_stamped((pipeline.input, e, time.time() + seconds_ahead) for e in events)
        pipeline.wait_drained()

    def serve_late(events, labels):
        joined = worker.metric("model_late_labels", state="joined")
        serve(unlabelled(events))
        serve(labels)
        worker.wait_for("model_late_labels", joined + len(labels), state="joined")

    worker = pipeline.start(*flags, env=old)
    serve(EVENTS[:200])
    for start in range(200, 380, 30):  # More than the label table holds.
        events = EVENTS[start : start + 30]
        serve_late(events, by("ann", labels_only(events)))
    serve(labels_only(EVENTS[380:383]), seconds_ahead=CENTURY // 10)
    serve(by("mallory", swapped(EVENTS[390:400])))
    serve(by("bo", EVENTS[400:450]))
    if has_undo:
        command("undo", "--labeller", "mallory", "--block")
        serve(by("mallory", swapped(EVENTS[450:455])))
    worker.stop()

    worker = pipeline.start(*flags, env=old)
    serve(by("eve", swapped(EVENTS[455:458])))
    serve(EVENTS[460:600])
    serve(unlabelled(WAITING_FOR_LABELS) + labels_only(WAITING_FOR_EVENTS))
    end = pipeline.end(pipeline.names.updates)
    wait_until(lambda: worker.metric("model_version") >= end, "the replica")
    worker.kill()  # So the log goes on past the last snapshot.
    pipeline.send(BACKLOG)
    return StoredPipeline.of(pipeline, command("status", "--json"))


def main(commit, path):
    assert not path.exists(), f"{path} was written by a release"
    with (
        tempfile.TemporaryDirectory() as folder,
        LocalKafka(folder, {"log.message.timestamp.after.max.ms": 2**62}) as kafka,
        Proxy(kafka.address, NO_TOPIC_IDS) as proxy,
        Pipeline(kafka.address, NAME, folder, PARTITIONS) as pipeline,
    ):
        record(pipeline, proxy.address, commit).write(path)


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
