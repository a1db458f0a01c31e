"""How long a short command takes, beside the release."""

import sys
from functools import partial

from benchmarks.speed.bench import Bench
from benchmarks.speed.measure import print_table, repeat, use
from benchmarks.speed.targets import comparison
from harness import release

_EVENTS = 1000
_PREDICT = """
import sys, driftline
driftline.load_model(sys.argv[1]).predict_one({"url": "http://example.com/login"})
"""


def measure(bench: Bench) -> None:
    replay = ["-m", "driftline", "replay", bench.url_file(_EVENTS)]
    ours, theirs = [sys.executable], release.python()
    models = bench.folder / "new.model", bench.folder / "old.model"
    for python, model in zip((ours, theirs), models, strict=True):
        use(*python, *replay, "--save", model)
    commands = {
        f"`replay` of {_EVENTS:,} events": ([*ours, *replay], [*theirs, *replay]),
        "`load_model` and one prediction": (
            [*ours, "-c", _PREDICT, models[0]],
            [*theirs, "-c", _PREDICT, models[1]],
        ),
    }
    rows = []
    for name, (new, old) in commands.items():
        runs = repeat({"new": partial(use, *new), "old": partial(use, *old)}, bench.repeats)
        seconds = ([run.cpu_seconds for run in each] for each in runs.values())
        rows.append(comparison(name, *seconds, most=1))
    print_table(["job", "CPU seconds", "the release's", "ratio", "target"], rows)
