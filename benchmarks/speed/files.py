"""`replay` beside the release, River and Vowpal Wabbit on the same file."""

from functools import partial

from benchmarks.speed.bench import Bench
from benchmarks.speed.measure import peer_cost, print_table, repeat, warm_cost
from benchmarks.speed.targets import comparison, print_speeds
from harness import release

_BUDGET = ("--max-fpr", 0.005, "--benign", "benign")
_PAIRS = (
    ("`replay`", "the release", 1),
    ("`replay`", "River", 10),
    ("`replay`", "Vowpal Wabbit", 10),
    ("`replay --model lslda`", "the release", 0.95),
)
_MAIL_PAIR = ("`replay`, raw e-mail", "the release, raw e-mail", None)


def measure(bench: Bench) -> None:
    count, output = len(bench.urls), bench.folder / "predictions.jsonl"
    events = bench.url_file(count)
    replay = partial(warm_cost, count, "replay", events, "--predictions", output)
    jobs = {
        "`replay`": replay,
        "the release": partial(replay, python=release.python()),
        "`replay --model lslda`": partial(replay, "--model", "lslda"),
        "with a budget": partial(replay, *_BUDGET),
        "River": lambda: peer_cost(count, "on_file", "river", events, output).cpu,
        "Vowpal Wabbit": lambda: peer_cost(count, "on_file", "vowpal_wabbit", events, output).cpu,
    }
    costs, pairs = repeat(jobs, bench.repeats), list(_PAIRS)
    if bench.mails:
        mail = partial(warm_cost, len(bench.mails), "replay", bench.mail_file)
        ours, theirs, _ = _MAIL_PAIR
        costs |= repeat({ours: mail, theirs: partial(mail, python=release.python())}, 1)
        pairs.append(_MAIL_PAIR)
    print_speeds("CPU µs an event", costs, pairs)
    name = f"`replay {' '.join(map(str, _BUDGET))}`"
    print_table(
        ["job", "CPU µs an event", "without a budget", "ratio", "target"],
        [comparison(name, costs["with a budget"], costs["`replay`"], most=1.3)],
    )
