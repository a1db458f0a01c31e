"""Workers on a real broker, beside plain loops on the same client and Quix Streams."""

import re
import signal
import subprocess
import sys
import uuid
import venv
from functools import partial
from importlib.metadata import version
from pathlib import Path

from benchmarks.speed import streams
from benchmarks.speed.measure import peer_cost, repeat
from harness.pipeline import Pipeline, WorkerProcess, run

PARTITIONS = 6
CLIENTS = ("librdkafka", "kafka-python")

_QUIX_ENVIRONMENT = Path("build/quix")


def new_pipeline(broker: str, folder: Path, client: str) -> Pipeline:
    return Pipeline(broker, f"bench-{uuid.uuid4().hex[:8]}", folder, PARTITIONS, client)


def cpu_seconds(workers: list[WorkerProcess]) -> float:
    pages = (worker.get("/metrics")[1] for worker in workers)
    return sum(float(re.search(r"\nprocess_cpu_seconds_total (\S+)", page)[1]) for page in pages)


def worker_cost(
    broker: str, events: Path, model: Path | None, client: str = CLIENTS[0], count: int = 1
) -> float:
    """Return the CPU microseconds an event that `count` workers spend on a backlog, together."""
    with new_pipeline(broker, events.parent, client) as pipeline:
        if model:
            pipeline.command("deploy", model)
        workers = pipeline.start_many(count)
        before = cpu_seconds(workers)
        _send_while_frozen(broker, events, pipeline, workers)
        pipeline.wait_drained(timeout=900)
        end = pipeline.admin.end_offsets([pipeline.names.log])[pipeline.names.log]
        for worker in workers:
            worker.wait_for("model_version", end)
        spent = cpu_seconds(workers) - before
        return spent / sum(worker.metric("events_total") for worker in workers) * 1e6


def _send(broker: str, events: Path, topic: str) -> None:
    run("send", events, "--bootstrap", broker, "--topic", topic, "--client", CLIENTS[0])


def _send_while_frozen(
    broker: str, events: Path, pipeline: Pipeline, workers: list[WorkerProcess]
) -> None:
    """The peers start on a full topic, so the workers must meet one too."""
    for worker in workers:
        worker.process.send_signal(signal.SIGSTOP)
    _send(broker, events, pipeline.input)
    for worker in workers:
        worker.process.send_signal(signal.SIGCONT)


def loop_cost(
    broker: str, events: Path, count: int, *job: str, python: object = sys.executable
) -> float:
    with new_pipeline(broker, events.parent, CLIENTS[0]) as pipeline:
        _send(broker, events, pipeline.input)
        pipeline.admin.create_topic(pipeline.names.predictions, PARTITIONS, {})
        arguments = broker, pipeline.input, pipeline.names.predictions, count
        return peer_cost(count, *job, *arguments, python=python)


def quix_python() -> Path:
    """Quix Streams pins an older confluent-kafka than Driftline takes, so it is installed apart."""
    python = _QUIX_ENVIRONMENT / "bin" / "python"
    venv.create(_QUIX_ENVIRONMENT, with_pip=not python.exists())
    packages = ["quixstreams", "msgspec", f"river=={version('river')}"]
    subprocess.run([python, "-m", "pip", "install", "--quiet", *packages], check=True)
    return python


def measure(broker: str, data: Path | None, folder: Path, repeats: int) -> dict[str, list[float]]:
    """Return each job's CPU microseconds an event."""
    urls = streams.labelled_urls(data)
    once, tenfold = len(urls), 10 * len(urls)
    short = streams.write(folder / "short.jsonl", urls, once)
    long = streams.write(folder / "long.jsonl", urls, tenfold)
    unlabelled = streams.write(folder / "unlabelled.jsonl", urls, tenfold, labelled=False)
    model = folder / "grown.model"
    run("replay", long, "--save", model)
    worker, loop = partial(worker_cost, broker), partial(loop_cost, broker)
    jobs = {
        "River loop, librdkafka": partial(loop, short, once, "on_librdkafka", "river"),
        "River loop, kafka-python": partial(loop, short, once, "on_kafka_python", "river"),
        "River in Quix Streams": partial(
            loop, short, once, "on_quix", "river", python=quix_python()
        ),
        "loop without a model": partial(loop, long, tenfold, "on_librdkafka", "no_model"),
    }
    for client in CLIENTS:
        jobs[f"worker, {client}"] = partial(worker, long, model, client)
        jobs[f"new pipeline, {client}"] = partial(worker, long, None, client)
    jobs["worker, unlabelled"] = partial(worker, unlabelled, model)
    jobs["two workers"] = partial(worker, long, model, count=2)
    jobs["four workers"] = partial(worker, long, model, count=4)
    if data:
        mails = streams.read_stream(data, "spamassassin")
        mail, mail_model = folder / "mail.jsonl", folder / "mail.model"
        run("replay", streams.write(mail, mails, 5 * len(mails)), "--save", mail_model)
        streams.write(mail, mails, len(mails))
        jobs["worker, raw e-mail"] = partial(worker, mail, mail_model)
    return repeat(jobs, repeats)
