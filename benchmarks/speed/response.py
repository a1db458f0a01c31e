"""How quickly a worker answers, starts and obeys, and what it costs when idle."""

import json
import subprocess
import time
from contextlib import closing
from pathlib import Path
from statistics import median

import numpy as np

from benchmarks.speed import streams
from benchmarks.speed.measure import print_table, spread, use
from benchmarks.speed.workers import CLIENTS, cpu_seconds, new_pipeline
from driftline.events.records import Partition
from driftline.kafka.transfer import read_until
from harness.pipeline import DRIFTLINE, Pipeline, run

_RATE = 1000
_SECONDS = 20


def measure(broker: str, data: Path | None, folder: Path, repeats: int) -> None:
    urls = streams.labelled_urls(data)
    run("replay", streams.write(folder / "short.jsonl", urls, len(urls)), "--save", folder / "m")
    paced = streams.write(folder / "paced.jsonl", urls, _RATE * _SECONDS)
    rounds = [
        [_one_client(broker, client, folder / "m", paced) for client in CLIENTS]
        for _ in range(repeats)
    ]
    columns = list(zip(*rounds, strict=True))
    rows = [
        [name, *(spread([figures[name] for figures in column]) for column in columns)]
        for name in rounds[0][0]
    ]
    print_table(["measure", *CLIENTS], rows)
    seconds = median(use(*DRIFTLINE, "--help").wall_seconds for _ in range(5))
    print(f"\n`driftline --help` answers in {seconds:.2f} s.")


def _one_client(broker: str, client: str, model: Path, events: Path) -> dict[str, float]:
    figures = {}
    with new_pipeline(broker, events.parent, client) as pipeline:
        pipeline.command("deploy", model)
        cold = {"NUMBA_CACHE_DIR": str(events.parent / f"cold-{pipeline.name}")}
        for name, environment in (("ready, compiling", cold), ("ready, kernels cached", None)):
            started = time.monotonic()
            worker = pipeline.start(env=environment)
            figures[f"{name}, s"] = time.monotonic() - started
            worker.stop()

        [worker] = pipeline.start_many(1, "--snapshot-interval", 2)
        delays = _delays(broker, pipeline, events)
        for name, rank in (("median", 50), ("99th percentile", 99), ("longest", 100)):
            figures[f"input to prediction, {name}, ms"] = float(np.percentile(delays, rank))
        figures["snapshots written meanwhile"] = worker.metric("snapshots_total")
        worker.stop()

        workers = pipeline.start_many(1)
        before = cpu_seconds(workers)
        time.sleep(_SECONDS)
        figures["idle, % of a core"] = 100 * (cpu_seconds(workers) - before) / _SECONDS

        workers += [pipeline.start(), pipeline.start()]
        version = pipeline.json("snapshots", "list")[0]["model_version"]
        started = time.monotonic()
        pipeline.command("rollback", "--to", version)
        for worker in workers:
            worker.wait_for("model_deployments", 2)
        figures["`rollback`, until three workers switched, s"] = time.monotonic() - started
    return figures


def _delays(broker: str, pipeline: Pipeline, events: Path) -> list[float]:
    """Return the milliseconds from each event's timestamp until a consumer has its prediction."""
    topics, arrivals = [pipeline.names.predictions], {}
    watcher = pipeline.cluster.consumer(
        "watcher-" + pipeline.name, topics, session_timeout=10, headers=False
    )
    with closing(watcher):
        while not watcher.assignment().partitions:
            watcher.poll(1, 0.1)
        flags = ["--bootstrap", broker, "--topic", pipeline.input, "--rate", str(_RATE)]
        with subprocess.Popen([*DRIFTLINE, "send", events, *flags], stdout=subprocess.DEVNULL):
            deadline = time.monotonic() + 5 * _SECONDS
            while len(arrivals) < _RATE * _SECONDS and time.monotonic() < deadline:
                values, now = watcher.poll(5000, 0.1).values, time.time()
                arrivals |= {json.loads(value)["id"]: now * 1000 for value in values}
    delays = []
    inputs = [
        Partition(pipeline.input, n) for n in range(pipeline.admin.topic(pipeline.input).partitions)
    ]
    for partition, end in pipeline.admin.end_offsets(inputs).items():
        with closing(pipeline.cluster.reader(*partition)) as reader:
            reader.seek(0)
            for batch in read_until(reader, end, partition.topic):
                stamped = zip(batch.values, batch.timestamps, strict=True)
                delays += [arrivals[json.loads(value)["id"]] - sent for value, sent in stamped]
    return delays
