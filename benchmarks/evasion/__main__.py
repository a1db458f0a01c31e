"""Print recall and false positives under each trick: `python -m benchmarks.evasion DATA_FOLDER`."""

import argparse
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
import vowpalwabbit

import driftline
from benchmarks.accuracy.peers import VW_SETTINGS, vw_example
from benchmarks.accuracy.streams import Event
from benchmarks.evasion.trials import TRIALS, Trial, read_trial

Flags = Callable[[list[Event]], list[bool]]


def train_driftline(trial: Trial, kind: str) -> Flags:
    events, bad = zip(*trial.plain(), strict=True)
    model = driftline.Model(model=kind)
    model.learn_many(pd.DataFrame(events), pd.Series(bad).map({True: "bad", False: "good"}))
    return lambda probes: list(model.predict_many(pd.DataFrame(probes)) == "bad")


def train_vowpal_wabbit(trial: Trial) -> Flags:
    """It gets the setting that makes the fewest errors on the plain form."""
    examples = [(vw_example(event), is_bad) for event, is_bad in trial.plain()]
    trained = []
    for setting in VW_SETTINGS:
        model, errors = vowpalwabbit.Workspace(f"--quiet -b 22 {setting}"), 0
        for features, is_bad in examples:
            example = model.parse(f"{2 * is_bad - 1} {features}")
            errors += (model.predict(example) > 0) != is_bad
            model.learn(example)
            model.finish_example(example)
        trained.append((errors, model))
    _, best = min(trained, key=lambda pair: pair[0])
    return lambda probes: [best.predict(vw_example(event) or "|") > 0 for event in probes]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.evasion", description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that docs/accuracy.md describes")
    parser.add_argument("trials", nargs="*", help=f"any of {', '.join(TRIALS)} (default: all)")
    parser.add_argument("--model", default="blend", help="Driftline's --model")
    parser.add_argument("--no-peers", action="store_true", help="run Driftline alone")
    arguments = parser.parse_args()
    if unknown := set(arguments.trials) - set(TRIALS):
        parser.error(f"there is no trial {min(unknown)!r}; choose from {', '.join(TRIALS)}")
    columns = ["trial", "trick", "Driftline", *["Vowpal Wabbit"] * (not arguments.no_peers)]
    print("Recall / false positives, in percent.\n")
    print("|", " | ".join(columns), "|\n" + "|---" * len(columns) + "|")
    for name in arguments.trials or TRIALS:
        try:
            trial = read_trial(arguments.data, name)
        except FileNotFoundError as missing:
            parser.error(f"{missing.filename} is missing; add it, or name the trials to run")
        models = [train_driftline(trial, arguments.model)]
        models += [] if arguments.no_peers else [train_vowpal_wabbit(trial)]
        for trick in trial.table:
            probes = [trial.probes(trick, bad=bad) for bad in (True, False)]
            cells = [" / ".join(f"{100 * np.mean(f(p)):.1f}" for p in probes) for f in models]
            print("|", " | ".join([name, trick, *cells]), "|", flush=True)


if __name__ == "__main__":
    main()
