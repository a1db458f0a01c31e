"""Workers on librdkafka, beside the release, a River loop and River in Quix Streams."""

import subprocess
import venv
from functools import partial
from importlib.metadata import version
from pathlib import Path

from benchmarks.speed import everything
from benchmarks.speed.backlog import loop_cost, new_pipeline, serve, trained_cost
from benchmarks.speed.bench import Bench
from benchmarks.speed.measure import Cost, print_table, repeat
from benchmarks.speed.targets import comparison, print_speeds
from harness import release

# A trained worker is through the URLs too soon for a steady figure.
ROUNDS = 4

_QUIX_ENVIRONMENT = Path("build/quix")
_PAIRS = (
    ("trained worker", "the River loop", 8),
    ("trained worker", "the release", 1.3),
    ("trained worker", "River in Quix Streams", None),
    ("trained worker", "trained worker, kafka-python", None),
    ("new pipeline", "the River loop", None),
    ("everything on", "the River loop", 2),
)


def measure(bench: Bench) -> None:
    count, old = ROUNDS * len(bench.urls), release.environment()
    short, long = bench.url_file(len(bench.urls)), bench.url_file(count)
    unlabelled = bench.url_file(count, label_every=None)
    from_users = everything.write_events(bench, range(count))

    def new_pipeline_cost() -> Cost:
        with new_pipeline(bench) as pipeline:
            return serve(pipeline, short)

    def cost_with_the_loop() -> Cost:
        with new_pipeline(bench) as pipeline:
            pipeline.command("deploy", bench.model())
            pipeline.command("set", *everything.LOOP)
            return serve(pipeline, unlabelled)

    def cost_with_everything() -> Cost:
        with new_pipeline(bench) as pipeline:
            pipeline.command("deploy", bench.model())
            everything.turn_on(bench, pipeline)
            return serve(pipeline, from_users)

    trained, loop = partial(trained_cost, bench), partial(loop_cost, bench, short)
    jobs = {
        "trained worker": partial(trained, long, bench.model()),
        "the release": partial(trained, long, bench.model(old), env=old),
        "the River loop": partial(loop, "on_librdkafka", "river"),
        "everything on": cost_with_everything,
        "unlabelled": partial(trained, unlabelled, bench.model()),
        "with the loop": cost_with_the_loop,
        "River in Quix Streams": partial(loop, "on_quix", "river", python=_quix_python()),
        "trained worker, kafka-python": partial(trained, long, bench.model(), "kafka-python"),
        "new pipeline": new_pipeline_cost,
    }
    costs = {name: [run.cpu for run in runs] for name, runs in repeat(jobs, bench.repeats).items()}
    print_speeds("CPU µs an event", costs, _PAIRS)
    print_table(
        ["job", "CPU µs an event", "without the loop", "ratio", "target"],
        [comparison("labelling loop", costs["with the loop"], costs["unlabelled"], most=1.35)],
    )


def _quix_python() -> Path:
    """Quix Streams pins an older confluent-kafka than Driftline takes, so it is installed apart."""
    python = _QUIX_ENVIRONMENT / "bin" / "python"
    if not python.exists():
        venv.create(_QUIX_ENVIRONMENT, with_pip=True)
    packages = ["quixstreams", "msgspec", f"river=={version('river')}"]
    subprocess.run([python, "-m", "pip", "install", "--quiet", *packages], check=True)
    return python
