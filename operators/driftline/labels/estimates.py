"""Recall, false positives and precision from few labels: true, with an interval, or absent."""

from collections.abc import Sequence
from dataclasses import dataclass

from driftline.labels.intervals import Interval, weighted, wilson
from driftline.labels.tally import Seen, Tally
from driftline.settings import Settings, benign_label

LEAST_ANSWERED = 0.5
_NEARLY_ALL = 0.9
_OF_MODEL = ("recall", "false_positive_rate", "precision")
_OF_ACTION = ("action_recall", "action_false_positive_rate")


@dataclass(frozen=True)
class Estimates:
    """Each figure treats every class but the benign one as bad."""

    recall: Interval | None = None
    false_positive_rate: Interval | None = None
    precision: Interval | None = None
    benign: str | None = None
    problem: str | None = None
    """Why recall and false positives are absent, with the remedy."""
    action_recall: Interval | None = None
    action_false_positive_rate: Interval | None = None
    """With a policy: the shares of bad and of good events whose final action was not allow."""

    def figures(self) -> dict[str, Interval | None]:
        of_action = [name for name in _OF_ACTION if getattr(self, name)]
        return {name: getattr(self, name) for name in (*_OF_MODEL, *of_action)}

    def summary(self) -> dict[str, object]:
        figures = {name: found and found._asdict() for name, found in self.figures().items()}
        return figures | {"benign": self.benign, "problem": self.problem}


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


def flagged_weight(tally: Tally, benign: str, classes: Sequence[str]) -> float:
    """Return how many events a flagged sample stands for, where an unflagged one stands for one."""
    flagged = tally.answered_share(name for name in classes if name != benign)
    unflagged = tally.answered_share([benign])
    return unflagged / flagged if flagged and unflagged else 1.0


def estimate(tally: Tally, settings: Settings, classes: Sequence[str], now: int) -> Estimates:
    """Judge the served predictions. `now` is in milliseconds, on the clock of the log's records."""
    benign = benign_label(settings, classes)
    if benign is None:
        return Estimates(problem="Name the label of good events with --benign.")
    good, bad = [benign], [name for name in classes if name != benign]
    from_flags = _precision_from_flags(tally, good, bad, now)
    if problem := _sample_problem(tally, settings, good, bad, now):
        return Estimates(precision=from_flags, benign=benign, problem=problem)
    weight = flagged_weight(tally, benign, classes)

    def share_flagged(labels: list[str]) -> Interval | None:
        flagged, passed = (tally.count(Seen.SAMPLE, served, labels) for served in (bad, good))
        return weighted(wilson(flagged, flagged + passed), weight) if flagged + passed else None

    right, wrong = (tally.count(Seen.SAMPLE, bad, labels) for labels in (bad, good))
    from_samples = wilson(right, right + wrong) if right + wrong else None
    of_model = share_flagged(bad), share_flagged(good), from_flags or from_samples
    of_action = (_share_stopped(tally, labels, good, bad, weight) for labels in (bad, good))
    return Estimates(*of_model, benign, None, *of_action)


def _share_stopped(
    tally: Tally, labels: list[str], good: list[str], bad: list[str], flagged_weight: float
) -> Interval | None:
    """A rule cuts across the predictions, so take Kish's effective size of the weighted sample."""
    stopped = total = squares = 0.0
    for served, weight in (good, 1.0), (bad, flagged_weight):
        hits, misses = (tally.count(seen, served, labels) for seen in (Seen.STOPPED, Seen.ALLOWED))
        stopped += weight * hits
        total += weight * (hits + misses)
        squares += weight * weight * (hits + misses)
    return wilson(stopped * total / squares, total * total / squares) if total else None


def _sample_problem(
    tally: Tally, settings: Settings, good: list[str], bad: list[str], now: int
) -> str | None:
    if tally.bias:
        return describe_bias(*tally.bias, settings)
    lacks_samples = settings.review_rules and not tally.has_recent(Seen.SAMPLE, now)
    if (settings.review_rate or lacks_samples) and not settings.audit_rate:
        return "There is no audit, so no label is a fair sample. Set --audit-rate 0.02."
    if not tally.has_recent(Seen.SAMPLE, now):
        return "No sample has come for this model in the last two days."
    for name, predictions in (("flagged", bad), ("unflagged", good)):
        share = tally.answered_share(predictions)
        if settings.audit_rate and share is not None and share < LEAST_ANSWERED:
            return f"Only {share:.0%} of the {name} audits are answered. Answer most of them."
    return None


def _precision_from_flags(
    tally: Tally, good: list[str], bad: list[str], now: int
) -> Interval | None:
    right, wrong = (
        tally.count(Seen.SAMPLE, bad, labels) + tally.count(Seen.REVIEW, bad, labels)
        for labels in (bad, good)
    )
    unanswered = max(0, tally.count(Seen.EVENT, bad) - right - wrong)
    answered = right + wrong
    is_recent = tally.has_recent(Seen.SAMPLE, now) or tally.has_recent(Seen.REVIEW, now)
    if not is_recent or answered <= _NEARLY_ALL * (answered + unanswered):
        return None
    # The few without a label may have been passed over for a reason, so allow for either answer.
    low, high = (wilson(hits, answered + unanswered) for hits in (right, right + unanswered))
    return Interval(right / answered, low.low, high.high)
