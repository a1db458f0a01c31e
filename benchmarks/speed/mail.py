"""`replay` of raw mail beside the release and bogofilter, with their start-up."""

import resource
import shutil
import subprocess
from functools import partial
from pathlib import Path

from benchmarks.speed.bench import Bench
from benchmarks.speed.measure import repeat, use
from benchmarks.speed.targets import print_speeds
from harness import release
from harness.pipeline import DRIFTLINE

_PAIRS = (("`replay`", "the release", 1), ("`replay`", "bogofilter", 1.5))


def measure(bench: Bench) -> None:
    if not (bench.mails and shutil.which("bogofilter")):
        print("\nThis part needs the data folder and bogofilter.")
        return

    def replay(command: list[str]) -> float:
        return use(*command, "replay", bench.mail_file, "--json").cpu_seconds

    folder = bench.folder / "messages"
    for number, event in enumerate(bench.mails):
        (path := folder / event["label"] / str(number)).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(event["email"].encode(errors="surrogateescape"))
    # The release compiles its kernels when they first run.
    use(*release.command(), "replay", bench.url_file(1000))
    jobs = {
        "`replay`": partial(replay, DRIFTLINE),
        "the release": partial(replay, release.command()),
        "bogofilter": partial(_bogofilter, folder),
    }
    print_speeds("CPU seconds", repeat(jobs, bench.repeats), _PAIRS)


def _bogofilter(folder: Path) -> float:
    """Learn every message and then score it. Bulk is its quickest way."""
    spam, ham = (sorted(folder.glob(f"{label}/*")) for label in ("spam", "ham"))
    shutil.rmtree(words := folder / "words", ignore_errors=True)
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    for mode, paths in ("-s", spam), ("-n", ham), ("-T", spam + ham):
        command = ["bogofilter", "-C", "-d", words, mode, "-B", *paths]
        done = subprocess.run(command, capture_output=True)
        # Up to 2, its status is its verdict.
        if done.returncode not in (0, 1, 2):
            raise SystemExit(f"bogofilter failed: {done.stderr.decode(errors='replace')}")
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - sum(before[:2])
