"""Measures speed beside the release and other tools, and prints the tables of docs/speed.md."""

import argparse
import os
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.speed import ceiling, files, growth, mail, response, serving, start, workers
from benchmarks.speed.bench import Bench

_PARTS = {
    "start": start,
    "files": files,
    "mail": mail,
    "workers": workers,
    "response": response,
    "ceiling": ceiling,
    "growth": growth,
    "serving": serving,  # Last, as it keeps this process to one core.
}


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("data", nargs="?", type=Path, help="a folder of the public streams")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--quick", action="store_true", help="try it on a tenth of the events")
    parser.add_argument("--only", nargs="+", choices=_PARTS, default=list(_PARTS), help="the parts")
    options = parser.parse_args()
    # Idle BLAS threads spin, which would be charged to the peers.
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    # Bytecode must be kept, or each start would pay for compiling the source.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    with (
        tempfile.TemporaryDirectory() as folder,
        Bench(Path(folder), options.data, options.repeats, options.quick) as bench,
    ):
        for name in options.only:
            started = time.monotonic()
            print(f"\n## {name}\n\n{_PARTS[name].__doc__}", flush=True)
            _PARTS[name].measure(bench)
            print(f"{name} took {time.monotonic() - started:.0f} s", file=sys.stderr)
