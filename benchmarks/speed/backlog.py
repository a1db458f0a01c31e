"""What it costs workers, or a peer's loop, to serve a full topic on a real broker."""

import re
import sys
import time
import uuid
from contextlib import ExitStack
from pathlib import Path

from benchmarks.speed.bench import Bench
from benchmarks.speed.measure import Cost, peer_cost
from driftline.events.records import Partition
from harness.pipeline import Pipeline, WorkerProcess, run
from harness.waiting import wait_until

PARTITIONS = 6
CLIENTS = ("librdkafka", "kafka-python")


def new_pipeline(bench: Bench, client: str = CLIENTS[0]) -> Pipeline:
    return Pipeline(bench.broker, f"bench-{uuid.uuid4().hex[:8]}", bench.folder, PARTITIONS, client)


def cpu_seconds(workers: list[WorkerProcess]) -> float:
    pages = (worker.get("/metrics")[1] for worker in workers)
    return sum(float(re.search(r"\nprocess_cpu_seconds_total (\S+)", page)[1]) for page in pages)


def serve(
    pipeline: Pipeline, events: Path, workers: int = 1, env: dict[str, str] | None = None
) -> Cost:
    return drain(pipeline, [pipeline.launch(env=env) for _ in range(workers)], events)


def drain(pipeline: Pipeline, started: list[WorkerProcess], events: Path) -> Cost:
    """Return what the workers spend on these events together, from when all are on the topic."""
    pipeline.wait_balanced([worker.wait_ready() for worker in started])
    before = cpu_seconds(started)
    with ExitStack() as frozen:
        for worker in started:
            frozen.enter_context(worker.frozen())
        send(pipeline, events)
        count = _records(pipeline, pipeline.input)
    began = time.monotonic()
    wait_served(pipeline, count)
    wall_seconds = time.monotonic() - began
    pipeline.wait_drained()
    for worker in started:
        worker.wait_for("model_version", pipeline.end(pipeline.names.updates))
    return Cost.of(count, cpu_seconds(started) - before, wall_seconds)


def trained_cost(
    bench: Bench,
    events: Path,
    model: Path,
    client: str = CLIENTS[0],
    workers: int = 1,
    env: dict[str, str] | None = None,
) -> Cost:
    with new_pipeline(bench, client) as pipeline:
        pipeline.command("deploy", model, env=env)
        return serve(pipeline, events, workers, env)


def loop_cost(bench: Bench, events: Path, *job: str, python: object = sys.executable) -> Cost:
    with new_pipeline(bench) as pipeline:
        send(pipeline, events)
        count, output = _records(pipeline, pipeline.input), pipeline.names.predictions
        pipeline.admin.create_topic(output, PARTITIONS, {})
        return peer_cost(count, *job, bench.broker, pipeline.input, output, count, python=python)


def send(pipeline: Pipeline, events: Path) -> None:
    flags = "--bootstrap", pipeline.broker, "--topic", pipeline.input, "--client", CLIENTS[0]
    run("send", events, *flags)


def wait_served(pipeline: Pipeline, count: int) -> None:
    output = pipeline.names.predictions
    wait_until(lambda: _records(pipeline, output) >= count, "all predictions", 900, 0.02)


def _records(pipeline: Pipeline, topic: str) -> int:
    partitions = [Partition(topic, number) for number in range(PARTITIONS)]
    return sum(pipeline.admin.end_offsets(partitions).values())
