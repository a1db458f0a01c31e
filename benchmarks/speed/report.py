"""Measures speed beside the release and other tools, and prints the tables of docs/speed.md."""

import argparse
import os
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.speed import ceiling, files, frameworks, growth, response, start, workers
from benchmarks.speed.bench import Bench

_PARTS = {
    "start": start,
    "files": files,
    "growth": growth,
    "workers": workers,
    "response": response,
    "ceiling": ceiling,
    "frameworks": frameworks,
}
# It installs Quix Streams, and its peers are the slowest.
_ON_REQUEST = "frameworks"


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("data", nargs="?", type=Path, help="a folder of the public streams")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--quick", action="store_true", help="try it on a tenth of the events")
    parser.add_argument(
        "--only",
        nargs="+",
        choices=_PARTS,
        default=[name for name in _PARTS if name != _ON_REQUEST],
        help=f"the parts to run; {_ON_REQUEST} runs only if it is named",
    )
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
