"""Print the accuracy tables: `python -m benchmarks.accuracy DATA_FOLDER [STREAM...]`."""

import argparse
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.accuracy import ablation, bogofilter, budget, bursts, paired, peers, quarantine
from benchmarks.accuracy.runs import Run, error, judged_events, misranked, replay, targets_of
from benchmarks.accuracy.streams import STREAMS, Event, on_new_host, read_stream

_SHORT_MEMORIES = ("0.99", "0.9")


def contenders(events: list[Event], targets: np.ndarray) -> dict[str, Iterable[Run]]:
    """Return the runs of each contender that suits the stream."""
    if "features" in events[0]:
        return {
            "Driftline, best --beta": (replay(events, "--beta", beta) for beta in _SHORT_MEMORIES),
            "River": peers.river_on_values(events, targets),
            "the label before": [Run("", np.eye(targets.max() + 1)[np.roll(targets, 1)])],
        }
    filters = {"bogofilter": bogofilter.runs(events, targets)} if "email" in events[0] else {}
    return filters | {
        "Vowpal Wabbit": peers.vw_on_ngrams(events, targets),
        "River": peers.river_on_ngrams(events, targets),
        "Vowpal Wabbit on Driftline's rows": peers.vw_on_driftline_rows(events, targets),
    }


def compare(name: str, events: list[Event], with_peers: bool) -> Iterator[list[str]]:
    """Yield each contender's lowest error and, chosen separately, its lowest 1 - AUC."""
    targets = targets_of(events)
    judged = judged_events(targets)
    views = {name: judged}
    if "url" in events[0]:
        views[f"{name}, first-seen hosts"] = judged & on_new_host(events)
    others = contenders(events, targets) if with_peers else {}
    for contender, pending in ({"Driftline": [replay(events)]} | others).items():
        runs = list(pending)
        for view, mask in views.items():
            lowest, setting = min((error(run, targets, mask), run.setting) for run in runs)
            ranking = ""
            if targets.max() == 1:
                ranking = f"{min(misranked(run, targets, mask) for run in runs):.3%}"
            yield [view, f"{mask.sum():,}", contender, f"{lowest:.2%}", ranking, setting]


_COLUMNS = ["stream", "judged", "model", "error", "1 - AUC", "setting with the lowest error"]
_TABLES = {
    "paired": (paired.COLUMNS, paired.compare),
    "ablation": (ablation.COLUMNS, ablation.compare),
    "bursts": (bursts.COLUMNS, bursts.compare),
    "quarantine": (quarantine.COLUMNS, quarantine.compare),
    "budget": (budget.COLUMNS, budget.compare),
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.accuracy", description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that docs/accuracy.md describes")
    parser.add_argument(
        "streams",
        nargs="*",
        help=f"any of {', '.join(STREAMS)}, or A+B for A then B (default: all)",
    )
    parser.add_argument("--no-peers", action="store_true", help="run Driftline alone")
    parser.add_argument("--table", choices=_TABLES, help="another table than the one with peers")
    arguments = parser.parse_args()
    if unknown := {part for name in arguments.streams for part in name.split("+")} - set(STREAMS):
        parser.error(f"there is no stream {min(unknown)!r}; choose from {', '.join(STREAMS)}")
    default = _COLUMNS, partial(compare, with_peers=not arguments.no_peers)
    columns, lines_for = _TABLES.get(arguments.table, default)
    print("|", " | ".join(columns), "|\n" + "|---" * len(columns) + "|")
    for name in arguments.streams or STREAMS:
        try:
            events = [e for part in name.split("+") for e in read_stream(arguments.data, part)]
        except FileNotFoundError as missing:
            parser.error(f"{missing.filename} is missing; add it, or name the streams to run")
        for cells in lines_for(name, events):
            print("|", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
