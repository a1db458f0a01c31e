"""Running a process for its CPU time and memory, and summing up repeats."""

import subprocess
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from statistics import median
from typing import NamedTuple

_PEERS = Path(__file__).with_name("peers.py")
_USAGE = Path(__file__).with_name("usage.py")
_WARM = Path(__file__).with_name("warm.py")


class Usage(NamedTuple):
    cpu_seconds: float
    wall_seconds: float
    megabytes: float


def use(*command: object) -> Usage:
    printed = subprocess.check_output([sys.executable, _USAGE, *map(str, command)], text=True)
    return Usage(*map(float, printed.split()))


def warm_cpu_seconds(*arguments: object) -> float:
    """Return what a `driftline` command costs without its start-up."""
    printed = subprocess.check_output([sys.executable, _WARM, *map(str, arguments)], text=True)
    return float(printed.splitlines()[-1])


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
