"""How quickly a worker answers, starts and obeys, and what it costs when idle."""

import json
import subprocess
import time
from contextlib import closing
from pathlib import Path

import numpy as np

from benchmarks.speed.backlog import CLIENTS, cpu_seconds, new_pipeline
from benchmarks.speed.bench import Bench
from benchmarks.speed.measure import figure, print_table
from driftline.events.records import Partition
from driftline.kafka.transfer import read_until
from harness.pipeline import DRIFTLINE, Pipeline
from harness.waiting import wait_until

_RATE = 1000
_BUSY_SECONDS, _IDLE_SECONDS = 15, 10


def measure(bench: Bench) -> None:
    native, python = (_one_client(bench, client) for client in CLIENTS)
    rows = [[name, figure(native[name]), figure(python[name])] for name in native]
    print_table(["measure", *CLIENTS], rows)


def _one_client(bench: Bench, client: str) -> dict[str, float]:
    count, idle_seconds = bench.scaled(_RATE * _BUSY_SECONDS), bench.scaled(_IDLE_SECONDS)
    with new_pipeline(bench, client) as pipeline:
        pipeline.command("deploy", bench.model())
        [worker] = pipeline.start_many(1, "--snapshot-interval", 2)
        delays = _delays(pipeline, bench.url_file(count), count)
        figures = {
            f"input to prediction, {name}, ms": float(np.percentile(delays, rank))
            for name, rank in (("median", 50), ("99th percentile", 99), ("longest", 100))
        }
        worker.stop()

        started = time.monotonic()
        workers = [pipeline.start()]
        figures["start until ready, s"] = time.monotonic() - started
        pipeline.wait_balanced(workers)
        # Reading the snapshots' topic for the first time is the last step of starting.
        wait_until(lambda: workers[0].metric("history_span_seconds"), "the snapshots to be read")
        before = cpu_seconds(workers)
        time.sleep(idle_seconds)
        figures["idle, % of a core"] = 100 * (cpu_seconds(workers) - before) / idle_seconds

        workers += [pipeline.start(), pipeline.start()]
        version = pipeline.json("snapshots", "list")[0]["model_version"]
        started = time.monotonic()
        pipeline.command("rollback", "--to", version)
        for worker in workers:
            worker.wait_for("model_deployments", 2)
        figures["`rollback`, until three workers switched, s"] = time.monotonic() - started
    return figures


def _delays(pipeline: Pipeline, events: Path, count: int) -> list[float]:
    """Return the milliseconds from each event's timestamp until a consumer has its prediction."""
    topics, arrivals = [pipeline.names.predictions], {}
    watcher = pipeline.cluster.consumer(
        "watcher-" + pipeline.name, topics, session_timeout=10, headers=False
    )
    with closing(watcher):
        while not watcher.assignment().partitions:
            watcher.poll(1, 0.1)
        flags = ["--bootstrap", pipeline.broker, "--topic", pipeline.input, "--rate", str(_RATE)]
        flags += ["--client", CLIENTS[0]]
        with subprocess.Popen([*DRIFTLINE, "send", events, *flags], stdout=subprocess.DEVNULL):
            deadline = time.monotonic() + 5 * _BUSY_SECONDS
            while len(arrivals) < count and time.monotonic() < deadline:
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
