"""Workers beside River on kafka-python, River in Quix Streams, and a loop without a model."""

import subprocess
import venv
from functools import partial
from importlib.metadata import version
from pathlib import Path

from benchmarks.speed.backlog import CLIENTS, loop_cost, trained_cost
from benchmarks.speed.bench import Bench
from benchmarks.speed.measure import repeat
from benchmarks.speed.targets import print_speeds
from benchmarks.speed.workers import ROUNDS

_QUIX_ENVIRONMENT = Path("build/quix")
_PAIRS = (
    ("worker, kafka-python", "the River loop, kafka-python", None),
    ("worker, librdkafka", "River in Quix Streams", None),
    ("worker, librdkafka", "a loop without a model", None),
)


def measure(bench: Bench) -> None:
    short, long = bench.url_file(len(bench.urls)), bench.url_file(ROUNDS * len(bench.urls))
    loop, worker = partial(loop_cost, bench), partial(trained_cost, bench, long, bench.model())
    jobs = {f"worker, {client}": partial(worker, client) for client in CLIENTS} | {
        "the River loop, kafka-python": partial(loop, short, "on_kafka_python", "river"),
        "River in Quix Streams": partial(loop, short, "on_quix", "river", python=_quix_python()),
        "a loop without a model": partial(loop, long, "on_librdkafka", "no_model"),
    }
    costs = repeat(jobs, bench.repeats)
    figures = {name: [cost.cpu for cost in runs] for name, runs in costs.items()}
    print_speeds("CPU µs an event", figures, _PAIRS)


def _quix_python() -> Path:
    """Quix Streams pins an older confluent-kafka than Driftline takes, so it is installed apart."""
    python = _QUIX_ENVIRONMENT / "bin" / "python"
    venv.create(_QUIX_ENVIRONMENT, with_pip=not python.exists())
    packages = ["quixstreams", "msgspec", f"river=={version('river')}"]
    subprocess.run([python, "-m", "pip", "install", "--quiet", *packages], check=True)
    return python
