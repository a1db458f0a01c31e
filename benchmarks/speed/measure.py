"""Running a process for its CPU time and memory, and summing up repeats."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from statistics import median
from typing import NamedTuple

_PEERS = Path(__file__).with_name("peers.py")


class Usage(NamedTuple):
    cpu_seconds: float
    wall_seconds: float
    megabytes: float


def use(*command: object) -> Usage:
    started = time.monotonic()
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{command} failed")
    return Usage(usage.ru_utime + usage.ru_stime, time.monotonic() - started, usage.ru_maxrss / 1e3)


def peer_cost(events: int, *arguments: object, python: object = sys.executable) -> float:
    """Return the CPU microseconds an event of a job in peers.py."""
    printed = subprocess.check_output([str(python), _PEERS, *map(str, arguments)], text=True)
    return float(printed) / events * 1e6


def repeat(jobs: Mapping[str, Callable[[], float]], repeats: int) -> dict[str, list[float]]:
    """Run the jobs in turns, so that a slow minute of the machine falls on all of them."""
    results: dict[str, list[float]] = {name: [] for name in jobs}
    for _ in range(repeats):
        for name, job in jobs.items():
            results[name].append(job())
            print(f"{name}: {results[name][-1]:.3g}", file=sys.stderr)
    return results


def spread(values: list[float]) -> str:
    return f"{median(values):.3g} ({min(values):.3g} to {max(values):.3g})"


def print_table(headers: list[str], rows: list[list[str]]) -> None:
    print()
    for cells in (headers, ["---"] * len(headers), *rows):
        print("| " + " | ".join(cells) + " |", flush=True)
