"""Running a process for its time and memory, repeating jobs in turns, and printing the results."""

import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from statistics import median
from typing import NamedTuple, TypeVar

Result = TypeVar("Result")

_PEERS = Path(__file__).with_name("peers.py")
_USAGE = Path(__file__).with_name("usage.py")
_WARM = Path(__file__).with_name("warm.py")


class Usage(NamedTuple):
    cpu_seconds: float
    wall_seconds: float
    megabytes: float


class Cost(NamedTuple):
    """Microseconds an event: of all threads on the CPU, and by the clock."""

    cpu: float
    wall: float

    @classmethod
    def of(cls, events: float, cpu_seconds: float, wall_seconds: float) -> "Cost":
        return cls(cpu_seconds / events * 1e6, wall_seconds / events * 1e6)


def use(*command: object) -> Usage:
    return Usage(*_numbers_printed_by(sys.executable, _USAGE, *command))


def warm_cost(events: int, *arguments: object, python: Sequence[str] = (sys.executable,)) -> float:
    """Return the CPU microseconds an event of a `driftline` command, without its start-up."""
    return _numbers_printed_by(*python, _WARM, *arguments)[0] / events * 1e6


def peer_cost(events: int, *arguments: object, python: object = sys.executable) -> Cost:
    """Return the cost of a job in peers.py."""
    return Cost.of(events, *_numbers_printed_by(python, _PEERS, *arguments))


def repeat(jobs: Mapping[str, Callable[[], Result]], repeats: int) -> dict[str, list[Result]]:
    """Run the jobs in turns, so that a slow minute of the machine falls on all of them."""
    results: dict[str, list[Result]] = {name: [] for name in jobs}
    for _ in range(repeats):
        for name, job in jobs.items():
            results[name].append(job())
            print(f"{name}: {results[name][-1]}", file=sys.stderr)
    return results


def figure(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def spread(values: Sequence[float]) -> str:
    """Give the median, and the range of several runs."""
    ends = f" ({figure(min(values))} to {figure(max(values))})" if len(values) > 1 else ""
    return figure(median(values)) + ends


def print_table(headers: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    print()
    for cells in (headers, ["---"] * len(headers), *rows):
        print_row(cells)


def print_row(cells: Sequence[str]) -> None:
    print("| " + " | ".join(cells) + " |", flush=True)


def _numbers_printed_by(*command: object) -> list[float]:
    printed = subprocess.check_output(list(map(str, command)), text=True)
    return list(map(float, printed.splitlines()[-1].split()))
