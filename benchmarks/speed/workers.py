"""Workers on librdkafka, new and trained, beside the release and a River loop."""

from functools import partial

from benchmarks.speed.backlog import loop_cost, new_pipeline, serve, trained_cost
from benchmarks.speed.bench import Bench, error_percent
from benchmarks.speed.measure import Cost, figure, print_table, repeat, spread
from benchmarks.speed.targets import print_speeds, target
from harness import release
from harness.pipeline import run

# A trained worker is through the URLs too soon for a steady figure.
ROUNDS = 4
_PAIRS = (
    ("new pipeline", "the River loop", 3),
    ("trained worker", "the River loop", 8),
    ("trained worker", "trained worker, kafka-python", None),
    ("trained worker, `--model lslda`", "the release", 0.95),
)


def measure(bench: Bench) -> None:
    short, long = bench.url_file(len(bench.urls)), bench.url_file(ROUNDS * len(bench.urls))
    old = release.environment()
    errors = []

    def new_pipeline_cost() -> Cost:
        with new_pipeline(bench) as pipeline:
            cost = serve(pipeline, short)
            served = pipeline.read(pipeline.names.predictions)
        errors.append(error_percent([message.value for message in served]))
        return cost

    trained = partial(trained_cost, bench, long)
    jobs = {
        "new pipeline": new_pipeline_cost,
        "the River loop": partial(loop_cost, bench, short, "on_librdkafka", "river"),
        "trained worker": partial(trained, bench.model()),
        "trained worker, kafka-python": partial(trained, bench.model(), "kafka-python"),
        "trained worker, `--model lslda`": partial(trained, bench.model("lslda")),
        "the release": partial(trained, bench.model("lslda", old), env=old),
    }
    costs = repeat(jobs, bench.repeats)
    for field, unit in (("cpu", "CPU µs an event"), ("wall", "µs an event by the clock")):
        figures = {name: [getattr(cost, field) for cost in runs] for name, runs in costs.items()}
        print_speeds(unit, figures, _PAIRS)

    replayed = error_percent(run("replay", short, "--predictions", "-").stdout.splitlines())
    gaps = [error - replayed for error in errors]
    print_table(
        ["job", "error, %", "`replay`'s", "points more", "target"],
        [["new pipeline", spread(errors), figure(replayed), spread(gaps), target(gaps, most=0.15)]],
    )
