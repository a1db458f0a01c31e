"""Recall, false positives and precision from few labels: true, with an interval, or absent."""

from collections.abc import Sequence
from dataclasses import dataclass

from driftline.fold.evidence import Evidence, Seen
from driftline.fold.intervals import Interval, weighted, wilson
from driftline.fold.settings import Settings

USUAL_BENIGN_NAMES = frozenset(
    ("ham", "benign", "legit", "legitimate", "good", "clean", "safe", "ok", "normal", "0", "false")
)
LEAST_ANSWERED = 0.5
_NEARLY_ALL = 0.9


@dataclass(frozen=True)
class Estimates:
    """Each figure treats every class but the benign one as bad."""

    recall: Interval | None = None
    false_positive_rate: Interval | None = None
    precision: Interval | None = None
    benign: str | None = None
    problem: str | None = None
    """Why recall and false positives are absent, with the remedy."""

    def figures(self) -> dict[str, Interval | None]:
        return {
            name: getattr(self, name) for name in ("recall", "false_positive_rate", "precision")
        }

    def summary(self) -> dict[str, object]:
        figures = {name: found and found._asdict() for name, found in self.figures().items()}
        return figures | {"benign": self.benign, "problem": self.problem}


def benign_label(settings: Settings, classes: Sequence[str]) -> str | None:
    """Return `--benign`, or else the one class that has a usual name for good events."""
    usual = USUAL_BENIGN_NAMES.intersection(classes)
    return settings.benign or (min(usual) if len(usual) == 1 else None)


def describe_bias(most: str, least: str, settings: Settings) -> str:
    remedy = (
        "Answer audits whatever their prediction"
        if settings.asks_for_labels
        else "Set --audit-rate 0.02, and label the events that it draws"
    )
    return (
        f"The labels are no fair sample: events predicted {most!r} get one far more often than "
        f"those predicted {least!r}. They are learned, but kept out of the figures, the budget "
        f"and the drift test. {remedy}."
    )


def flagged_weight(evidence: Evidence, benign: str, classes: Sequence[str]) -> float:
    """Return how many events a flagged sample stands for, where an unflagged one stands for one."""
    flagged = evidence.answered_share(name for name in classes if name != benign)
    unflagged = evidence.answered_share([benign])
    return unflagged / flagged if flagged and unflagged else 1.0


def estimate(evidence: Evidence, settings: Settings, classes: Sequence[str], now: int) -> Estimates:
    """Judge the served predictions. `now` is in milliseconds, on the clock of the log's records."""
    if settings.level < 2:
        return Estimates(problem="Estimates need format level 2. Run `driftline upgrade`.")
    benign = benign_label(settings, classes)
    if benign is None:
        return Estimates(problem="Name the label of good events with --benign.")
    good, bad = [benign], [name for name in classes if name != benign]
    from_flags = _precision_from_flags(evidence, good, bad, now)
    if problem := _sample_problem(evidence, settings, good, bad, now):
        return Estimates(precision=from_flags, benign=benign, problem=problem)
    weight = flagged_weight(evidence, benign, classes)

    def share_flagged(labels: list[str]) -> Interval | None:
        flagged, passed = (evidence.count(Seen.SAMPLE, served, labels) for served in (bad, good))
        return weighted(wilson(flagged, flagged + passed), weight) if flagged + passed else None

    right, wrong = (evidence.count(Seen.SAMPLE, bad, labels) for labels in (bad, good))
    from_samples = wilson(right, right + wrong) if right + wrong else None
    return Estimates(share_flagged(bad), share_flagged(good), from_flags or from_samples, benign)


def _sample_problem(
    evidence: Evidence, settings: Settings, good: list[str], bad: list[str], now: int
) -> str | None:
    if evidence.bias:
        return describe_bias(*evidence.bias, settings)
    if settings.review_rate and not settings.audit_rate:
        return "There is no audit, so no label is a fair sample. Set --audit-rate 0.02."
    if not evidence.has_recent(Seen.SAMPLE, now):
        return "No sample has come for this model in the last two days."
    for name, predictions in (("flagged", bad), ("unflagged", good)):
        share = evidence.answered_share(predictions)
        if settings.audit_rate and share is not None and share < LEAST_ANSWERED:
            return f"Only {share:.0%} of the {name} audits are answered. Answer most of them."
    return None


def _precision_from_flags(
    evidence: Evidence, good: list[str], bad: list[str], now: int
) -> Interval | None:
    right, wrong = (
        evidence.count(Seen.SAMPLE, bad, labels) + evidence.count(Seen.REVIEW, bad, labels)
        for labels in (bad, good)
    )
    unanswered = max(0, evidence.count(Seen.EVENT, bad) - right - wrong)
    answered = right + wrong
    is_recent = evidence.has_recent(Seen.SAMPLE, now) or evidence.has_recent(Seen.REVIEW, now)
    if not is_recent or answered <= _NEARLY_ALL * (answered + unanswered):
        return None
    # The few without a label may have been passed over for a reason, so allow for either answer.
    low, high = (wilson(hits, answered + unanswered) for hits in (right, right + unanswered))
    return Interval(right / answered, low.low, high.high)
