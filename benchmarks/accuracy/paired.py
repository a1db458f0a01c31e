"""The blend against LSLDA on the same events, by McNemar's exact test."""

from collections.abc import Iterator

from scipy.stats import binomtest

from benchmarks.accuracy.runs import judged_events, replay, targets_of
from benchmarks.accuracy.streams import Event

COLUMNS = ["stream", "label delay", "blend", "lslda", "only the blend errs", "only lslda", "p"]


def compare(name: str, events: list[Event]) -> Iterator[list[str]]:
    targets = targets_of(events)
    for delay in (0, 1000):
        judged = judged_events(targets)
        blend, lslda = (
            replay(events, "--model", model, "--label-delay", str(delay)).scores.argmax(axis=1)
            != targets
            for model in ("blend", "lslda")
        )
        blend, lslda = blend[judged], lslda[judged]
        losses, wins = int((blend & ~lslda).sum()), int((lslda & ~blend).sum())
        chance = binomtest(losses, losses + wins).pvalue if losses + wins else 1.0
        errors = f"{blend.mean():.2%}", f"{lslda.mean():.2%}"
        yield [name, str(delay), *errors, str(losses), str(wins), f"{chance:.2g}"]
