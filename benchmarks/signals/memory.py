"""Peak memory of `replay` under a flood of values that never recur, and what a regular keeps."""

import json
import tempfile
from pathlib import Path

from benchmarks.speed.measure import print_table, use
from harness.pipeline import DRIFTLINE

_FLAGS = ("--entity", "user=user", "--entity", "ip=ip", "--time", "time")
_REGULARS_POSTS = 50


def flood(folder, values):
    """Return the peak MB, and the regular's `day` after so many different values."""
    events, predictions = folder / "flood.jsonl", folder / "predictions.jsonl"
    regular = '{"text": "hi", "user": "regular", "time": 1, "label": "ham"}\n'
    with events.open("w") as file:
        file.write(regular * _REGULARS_POSTS)
        for number in range(values // 2):
            label = ',"label":"spam"' if number % 4 == 0 else ""
            file.write(f'{{"text":"hi","user":{number},"ip":{number},"time":1{label}}}\n')
        file.write(regular)
    usage = use(*DRIFTLINE, "replay", events, *_FLAGS, "--predictions", predictions, "--json")
    with predictions.open("rb") as file:
        file.seek(-1000, 2)
        signals = json.loads(file.readlines()[-1])["signals"]["user"]
    return [f"{values:,}", f"{usage.megabytes:.0f}", f"{signals['day']:.0f}", f"{signals['good']}"]


def report(_):
    with tempfile.TemporaryDirectory() as folder:
        rows = [flood(Path(folder), values) for values in (1_000_000, 10_000_000)]
    print_table(
        ["different values", "peak MB", f"`day` of {_REGULARS_POSTS} posts", "`good`"], rows
    )
