"""How long a short command takes, fresh from `pip install` and later, beside the release."""

import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path

from benchmarks.speed.bench import Bench
from benchmarks.speed.measure import print_table, repeat, use
from benchmarks.speed.targets import comparison
from harness import release

_EVENTS = 1000
_PREDICT = """
import sys, driftline
driftline.load_model(sys.argv[1]).predict_one({"url": "http://example.com/login"})
"""
_SOURCES = ("pyproject.toml", "setup.py", "README.md")


def measure(bench: Bench) -> None:
    events = bench.url_file(_EVENTS)
    replay = ["-m", "driftline", "replay", events]
    ours, theirs = _install(bench.folder), release.python()

    def first(python: list[str]) -> list[float]:
        return [use(*python, *replay).wall_seconds]

    # The release's Python files get their bytecode here, as pip would have given it to them.
    models = bench.folder / "new.model", bench.folder / "old.model"
    use(*theirs, *replay, "--save", models[1])
    rows = [
        comparison(f"first `replay` of {_EVENTS:,} events", first(ours), first(theirs), most=0.25)
    ]
    use(*ours, *replay, "--save", models[0])
    commands = {
        "the same again": ([*ours, *replay], [*theirs, *replay]),
        "`load_model` and one prediction": (
            [*ours, "-c", _PREDICT, models[0]],
            [*theirs, "-c", _PREDICT, models[1]],
        ),
    }
    for name, (new, old) in commands.items():
        runs = repeat({"new": partial(use, *new), "old": partial(use, *old)}, bench.repeats + 2)
        seconds = ([run.wall_seconds for run in each] for each in runs.values())
        rows.append(comparison(name, *seconds, most=0.5))
    print_table(["job", "seconds", "the release's", "ratio", "target"], rows)


def _install(folder: Path) -> list[str]:
    """Install a copy of this checkout with pip, and return a Python that imports it."""
    source, target = folder / "source", folder / "installed"
    leftovers = shutil.ignore_patterns("*.so", "__pycache__", "*.egg-info")
    shutil.copytree(release.REPOSITORY / "operators", source / "operators", ignore=leftovers)
    for name in _SOURCES:
        shutil.copy(release.REPOSITORY / name, source)
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps"]
    subprocess.run([*pip, "--target", target, source], check=True)
    return ["env", f"PYTHONPATH={target}", sys.executable]
