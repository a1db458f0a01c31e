"""Whether the estimates' intervals hold the truth, where a team labels flags and a 2% audit."""

from statistics import fmean

from benchmarks.accuracy.streams import STREAMS
from benchmarks.speed.measure import print_table
from harness.labelling import flagged_share, play, with_lazy_auditors

SEEDS = range(20)
SETTINGS = {"audit_rate": 0.02, "max_fpr": 0.005, "benign": "benign"}
FIGURES = {"recall": False, "false_positive_rate": True}


def judge(events, given, seed):
    """Return the predictions, and for each figure its truth and whether the interval holds it."""
    run, predictions = play(given, "flagged", seed, **SETTINGS)
    estimates, results = run.summary()["estimates"], {}
    for figure, of_benign in FIGURES.items():
        truth = flagged_share(events, predictions, "benign", of_benign=of_benign)
        found = estimates[figure]
        results[figure] = truth, bool(found) and found["low"] <= truth <= found["high"]
    return predictions, results


def report(data):
    events, runs = STREAMS["urls_ebbu2017"](data), {"all": [], "two thirds": []}
    for seed in SEEDS:
        predictions, results = judge(events, events, seed)
        lazy = with_lazy_auditors(events, predictions, seed, **SETTINGS)
        runs["all"].append(results)
        runs["two thirds"].append(judge(events, lazy, seed)[1])
    rows = [
        [
            answered,
            figure,
            f"{fmean(run[figure][0] for run in results):.2%}",
            f"{sum(run[figure][1] for run in results)} of {len(results)}",
        ]
        for answered, results in runs.items()
        for figure in FIGURES
    ]
    print_table(
        ["unflagged audits answered", "figure", "mean truth", "intervals that hold it"], rows
    )
