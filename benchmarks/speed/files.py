"""`replay` beside the release, River and Vowpal Wabbit on the same file."""

from functools import partial

from benchmarks.speed.bench import Bench
from benchmarks.speed.measure import peer_cost, repeat, warm_cost
from benchmarks.speed.targets import print_speeds
from harness import release

_BUDGET = ("--max-fpr", 0.005, "--benign", "benign")
_PAIRS = (
    ("`replay`", "the release", 1.4),
    ("`replay`", "River", 15),
    ("`replay`", "Vowpal Wabbit", None),
    ("`replay --model lslda`", "River", None),
    ("`replay` with a budget", "River", None),
)


def measure(bench: Bench) -> None:
    count, output = len(bench.urls), bench.folder / "predictions.jsonl"
    events = bench.url_file(count)
    replay = partial(warm_cost, count, "replay", events, "--predictions", output)
    jobs = {
        "`replay`": replay,
        "the release": partial(replay, python=release.python()),
        "`replay --model lslda`": partial(replay, "--model", "lslda"),
        "`replay` with a budget": partial(replay, *_BUDGET),
        "River": lambda: peer_cost(count, "on_file", "river", events, output).cpu,
        "Vowpal Wabbit": lambda: peer_cost(count, "on_file", "vowpal_wabbit", events, output).cpu,
    }
    print_speeds("CPU µs an event", repeat(jobs, bench.repeats), _PAIRS)
