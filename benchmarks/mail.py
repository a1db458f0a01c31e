"""Raw mail: the speed of `replay` beside the release and bogofilter, and the size of a row.

python -m benchmarks.mail DATA_FOLDER
"""

import argparse
import json
import resource
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.accuracy.streams import STREAMS, Event
from driftline.features.content import Content
from driftline.features.featurizer import Featurizer
from driftline.features.spec import VERSIONS, FeatureSpec
from driftline.packing import pack_rows
from harness import release
from harness.pipeline import DRIFTLINE


def cost(*commands: list[str]) -> tuple[float, float]:
    """Run commands in turn, and return the seconds that passed and those of CPU."""
    before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    for command in commands:
        done = subprocess.run(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
        # Up to 2, the status of bogofilter is its verdict.
        if done.returncode not in ((0, 1, 2) if command[0] == "bogofilter" else (0,)):
            raise SystemExit(f"{command[0]} failed: {done.stderr.decode(errors='replace')}")
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.perf_counter() - start, sum(after[:2]) - sum(before[:2])


def bogofilter(events: list[Event], folder: Path) -> list[list[str]]:
    """Return commands that learn every message and then score it. Bulk is its quickest way."""
    for number, event in enumerate(events):
        path = folder / event["label"] / "cur" / str(number)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(event["email"].encode(errors="surrogateescape"))
    spam, ham = (sorted(map(str, folder.glob(f"{label}/cur/*"))) for label in ("spam", "ham"))
    start = ["bogofilter", "-C", "-d", str(folder / "words")]
    return [
        [*start, "-s", "-B", *spam],
        [*start, "-n", "-B", *ham],
        [*start, "-T", "-B", *spam, *ham],
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    events = STREAMS["spamassassin"](parser.parse_args().folder)
    print(f"{len(events):,} messages, each scored and learned; start-up included")
    with tempfile.TemporaryDirectory() as name:
        few, every = Path(name, "few.jsonl"), Path(name, "all.jsonl")
        for path, some in ((few, events[:200]), (every, events)):
            path.write_text("".join(json.dumps(event) + "\n" for event in some))
        costs = {}
        for program, command in (("release", release.command()), ("driftline", DRIFTLINE)):
            cost([*command, "replay", str(few), "--json"])  # Compiles what is not cached yet.
            costs[program] = cost([*command, "replay", str(every), "--json"])
        if shutil.which("bogofilter"):
            costs["bogofilter"] = cost(*bogofilter(events, Path(name)))
    for program, (seconds, cpu) in costs.items():
        gain = costs["release"][1] / cpu
        print(f"{program:<11}{seconds:6.1f} s, {cpu:5.1f} s of CPU, {gain:.1f} times the release")
    contents = [Content(email=event["email"]) for event in events]
    for version in VERSIONS:
        rows = Featurizer(FeatureSpec(version)).rows(contents)
        size = len(pack_rows(rows, np.ones(len(rows), np.bool_))[0]) / len(rows)
        print(f"feature version {version}: {size:,.0f} bytes of log for a message's row")


if __name__ == "__main__":
    main()
