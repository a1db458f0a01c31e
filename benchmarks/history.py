"""python -m benchmarks.history [undo|rollback|million|disk]... It needs Linux, Java and Maven."""

import json
import subprocess
import sys
import tempfile
import time
import uuid
from contextlib import ExitStack
from itertools import islice
from pathlib import Path
from random import Random

import click

from driftline.classifier.classifier import Classifier
from driftline.events.fields import EventFormat
from driftline.events.reader import BatchReader
from driftline.overrides import new_settings
from driftline.replay.demo_stream import demo_events
from driftline.replication.control import control
from driftline.worker.batching import BatchSplitter
from harness.broker import LocalKafka
from harness.events import as_records, unlabelled, urls, write_events
from harness.pipeline import Pipeline, run
from harness.poisoning import explained, lies, poison_and_undo
from harness.waiting import wait_until

# Kafka would otherwise take minutes to delete what was trimmed.
PROMPT_BROKER = {
    "log.retention.check.interval.ms": 500,
    "log.initial.task.delay.ms": 500,
    "log.cleaner.backoff.ms": 500,
}
MEASURED = """
import atexit, re, sys, time
from driftline.cli import main
def report():
    peak = re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]
    print(time.process_time(), int(peak) >> 10, file=sys.stderr)
atexit.register(report)
main()
"""


def undo(pipeline, folder):
    sent, report = poison_and_undo(pipeline, folder, honest=20_000, false=3_000, probes=1_000)
    served = [prediction for prediction in pipeline.predictions() if prediction["prediction"]]
    picked = Random(0).sample(served, 50)
    equal = sum(explained(pipeline, sent[p["id"]], p) == p["probabilities"] for p in picked)
    versions = len({prediction["model_version"] for prediction in picked})
    return report | {"explained to the bit": f"{equal} of 50, at {versions} versions"}


def rollback(pipeline, folder, seconds=300):
    worker, probes = pipeline.start("--snapshot-interval", 1), urls(200, seed=2)

    def scores(prefix):
        return [p["probabilities"] for p in pipeline.probe(unlabelled(probes, prefix))]

    pipeline.send(urls(3000))
    pipeline.wait_drained(timeout=900)
    version, _, _ = pipeline.wait_agreed([worker], 3000)
    clean, end, poison = scores("clean-"), time.monotonic() + seconds, iter(lies(4 * seconds, 1))
    while time.monotonic() < end:
        pipeline.send(islice(poison, 2))
        time.sleep(0.5)
    assert scores("poisoned-") != clean
    pipeline.command("rollback", "--to", int(version))
    worker.wait_for("model_learned_events", 3000)
    return {
        "snapshots written": worker.metric("snapshots_total"),
        "snapshots kept": [kept["model_version"] for kept in pipeline.json("snapshots", "list")],
        f"scores equal those of version {version:.0f}": scores("restored-") == clean,
    }


def million(pipeline, folder):
    """The first label is false, so each undo has to fold the whole log again."""
    figures, settings, events, offset, folded = {}, new_settings(), demo_events(0), 0, 0.0
    reader = BatchReader(EventFormat(), settings.features)
    with control(pipeline.cluster, pipeline.names, Classifier(settings).state()) as controller:
        for size in (250_000, 1_000_000):
            while offset < size:
                batch = list(islice(events, 1000))
                for at, event in enumerate(batch):
                    event["labeller"] = ("250000", "1000000", "honest")[min(at % 20, 2)]
                rows = reader.read(as_records(batch, offset), late_labels=False)
                splitter = BatchSplitter(rows, {"in": "input-id"}, settings.features)
                while splitter:
                    controller.append(splitter.take(1000, 0, 0).update)
                offset += len(batch)
            started = time.process_time()
            controller.replica.catch_up()
            folded += time.process_time() - started
            figures[f"{size:,} labels"] = (
                f"folded in {folded:.1f} s; {_undo(pipeline, controller, size)}"
            )
    return figures


def _undo(pipeline, controller, labeller):
    snapshot = controller.fold.snapshot(controller.replica.log_id)
    controller.replica.store.write(pipeline.producer, snapshot, time.time())
    command = [sys.executable, "-c", MEASURED, "undo", "--labeller", str(labeller), "--json"]
    done = subprocess.run([*command, *pipeline.flags], capture_output=True, text=True, check=True)
    seconds, peak = map(float, done.stderr.split()[-2:])
    labels = json.loads(done.stdout)["labels"]
    controller.replica.catch_up()
    return f"undid {labels:,} in {seconds:.1f} s, with {peak:.0f} MiB at the peak"


def disk(pipeline, folder, megabytes=20):
    """Segments are made small, or all would fit into the open ones."""
    # Without ids, as the same labelled event would be learned only once.
    events, sizes = [{"url": e["url"], "label": e["label"]} for e in urls(10_000)], []
    # An old model takes its labels in large batches.
    run("replay", write_events(folder / "first.jsonl", events * 10), "--save", folder / "first")
    pipeline.command("deploy", folder / "first")
    pipeline.command("set", "--history-mb", megabytes)
    worker = pipeline.start("--snapshot-interval", 2)
    topics = pipeline.names.updates, pipeline.names.snapshots
    for topic in topics:
        pipeline.configure(topic, {"segment.bytes": str(1 << 20)})

    def closed_mib():
        segments = [sorted(folder.glob(f"kafka/**/{topic}-0/*.log"))[:-1] for topic in topics]
        return sum(_size(path) for paths in segments for path in paths) / 2**20

    for turn in range(11, 27):
        pipeline.send(events)
        worker.wait_for("model_learned_events", turn * len(events), timeout=600)
        wait_until(lambda: worker.metric("snapshot_lag_records") == 0, "a snapshot", 120, 0.2)
        time.sleep(2)
        sizes.append(closed_mib())
    history = pipeline.json("history")
    return {
        f"MiB in closed segments, of --history-mb {megabytes}": " ".join(f"{s:.0f}" for s in sizes),
        "versions in the history": "{from_version} to {to_version}".format(**history),
    }


def _size(path):
    try:
        return path.stat().st_size
    except FileNotFoundError:
        return 0


RUNS = {measure.__name__: measure for measure in (undo, rollback, million, disk)}


@click.command()
@click.argument("runs", nargs=-1, type=click.Choice(list(RUNS)))
@click.option("--bootstrap", help="Use this broker, which will not do for `disk`.")
def main(runs, bootstrap):
    """Measure the history: all the runs, unless some are named. Times are CPU times."""
    if bootstrap and "disk" in (runs or RUNS):
        raise click.UsageError("`disk` reads the files of a broker of its own.")
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        broker = (
            bootstrap or stack.enter_context(LocalKafka(folder / "kafka", PROMPT_BROKER)).address
        )
        for name in runs or RUNS:
            with Pipeline(broker, f"{name}-{uuid.uuid4().hex[:8]}", folder, 4) as pipeline:
                figures = RUNS[name](pipeline, folder)
            click.echo(
                "\n  ".join([name, *(f"{what}: {value}" for what, value in figures.items())])
            )


if __name__ == "__main__":
    main()
