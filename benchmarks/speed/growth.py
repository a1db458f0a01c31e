"""The time and memory of `replay` for ten times the events, with every feature on."""

from statistics import median

from benchmarks.speed.bench import Bench
from benchmarks.speed.measure import Usage, print_table, use
from benchmarks.speed.targets import comparison
from harness.pipeline import DRIFTLINE

# Enough to fill what is bounded by a count of events, such as the table of late labels.
_EVENTS = 100_000
_START_UP_EVENTS = 100
_EVERY_FEATURE = (
    *("--max-fpr", 0.005, "--benign", "benign", "--audit-rate", 0.02, "--review-rate", 0.08),
    *("--label-window", 3600, "--label-capacity", 50_000, "--label-delay", 1000),
)
# The same run's peak varies by about this much.
_SAME_MEMORY = 1.02


def measure(bench: Bench) -> None:
    outputs = "--predictions", bench.folder / "grown.jsonl", "--save", bench.folder / "grown.model"

    def replay(count: int) -> Usage:
        return use(*DRIFTLINE, "replay", bench.url_file(count), *_EVERY_FEATURE, *outputs)

    count = bench.scaled(_EVENTS)
    start_up = min(replay(_START_UP_EVENTS).cpu_seconds for _ in range(2))
    before, long, after = replay(count), replay(10 * count), replay(count)
    seconds = long.cpu_seconds, median([before.cpu_seconds, after.cpu_seconds])
    memory = long.megabytes, max(before.megabytes, after.megabytes)
    print_table(
        ["measure", f"{10 * count:,} events", f"{count:,} events", "ratio", "target"],
        [
            comparison("CPU seconds after start-up", *([s - start_up] for s in seconds), most=11),
            comparison("peak MB", *([megabytes] for megabytes in memory), most=_SAME_MEMORY),
        ],
    )
