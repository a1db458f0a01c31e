"""What a worker served, as counters."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from driftline.clock import Clock
from driftline.events.batch import Batch, Rejection
from driftline.events.changes import Skip
from driftline.events.labels import OTHER_LABELS
from driftline.events.limits import MAX_CLASSES
from driftline.events.parsing import Reason
from driftline.fold.fold import Fold, Outcome
from driftline.labels.records import LateLabel, Origin
from driftline.labels.sampling import draw_audits
from driftline.monitoring import metric_definitions as m
from driftline.monitoring.campaign_watch import CampaignWatch
from driftline.monitoring.metrics import Metrics
from driftline.monitoring.rule_counters import RuleCounters
from driftline.rows import Mask
from driftline.scoring.decisions import Decisions
from driftline.settings import Settings, benign_label

_ROWS_SAMPLED = 32


@dataclass(frozen=True, slots=True)
class Delivery:
    """A scored sub-batch, with what is to be counted of the model that scored it."""

    decisions: Decisions
    late_labels: Sequence[LateLabel]
    rejections: Sequence[Rejection]
    finishes: Batch | None
    """The whole batch, if this is its last part."""
    settings: Settings
    trusts_samples: bool
    sampled_features: int
    unseen_features: int

    @classmethod
    def of(
        cls,
        decisions: Decisions,
        late_labels: Sequence[LateLabel],
        rejections: Sequence[Rejection],
        finishes: Batch | None,
        fold: Fold,
    ) -> "Delivery":
        sample = decisions.events.rows[:_ROWS_SAMPLED]
        features = int(sample.starts[-1] - sample.starts[0]), fold.model.unseen(sample)
        served = decisions, late_labels, rejections, finishes
        return cls(*served, fold.settings, not fold.tally.bias, *features)


class Counters:
    """Counts what was delivered. Label values stay bounded whatever labels arrive."""

    def __init__(self, metrics: Metrics, clock: Clock) -> None:
        self.campaigns = CampaignWatch(clock)
        self.rules = RuleCounters(m.RULE_MATCHES, m.RULE_ERRORS)
        self._metrics = metrics
        self._classes: tuple[str, ...] = ()
        self._labels: set[str] = set()
        for outcome in ("predicted", "no_prediction", "late_label", "dead_letter"):
            metrics.add(m.EVENTS, 0, outcome)
        for kind in ("sample", "review", "feedback", "unusable"):
            metrics.add(m.LABELS, 0, kind)
        for reason in Reason:
            metrics.add(m.DEAD_LETTERS, 0, reason.value)
        for skip in Skip:
            metrics.add(m.SKIPPED_RECORDS, 0, skip.value)
        for why in ("audit", "rule", "uncertain", "campaign"):
            metrics.add(m.REVIEWS, 0, why)

    def start_series(self, classes: tuple[str, ...]) -> None:
        if classes != self._classes:
            self._classes = classes
            self._labels.update(classes)
            for label, prediction in product(classes, classes):
                self._metrics.add(m.LABELLED_PREDICTIONS, 0, label, prediction)
                self._metrics.add(m.PREDICTIONS, 0, prediction)

    def count(self, delivery: Delivery, published_at: float, seconds: float) -> None:
        metrics = self._metrics
        metrics.observe(m.BATCH_SECONDS, np.array([seconds]))
        if batch := delivery.finishes:
            metrics.add(m.LABELS, batch.unusable_labels, "unusable")
            for skip, count in batch.skipped.items():
                metrics.add(m.SKIPPED_RECORDS, count, skip.value)
        metrics.add(m.EVENTS, len(delivery.rejections), "dead_letter")
        for rejection in delivery.rejections:
            metrics.add(m.DEAD_LETTERS, 1, rejection.reason.value)
        if late := delivery.late_labels:
            metrics.add(m.EVENTS, len(late), "late_label")
            audited = draw_audits([label.id for label in late], delivery.settings)
            self._count_labels(np.array([label.feedback for label in late]), audited)
        if delivery.decisions.events:
            self._count_predictions(delivery, published_at)

    def count_outcome(self, outcome: Outcome, fold: Fold, owned: Collection[Origin]) -> None:
        """Judge served predictions by late samples. All replicas see these, so owners count."""
        examples, classes = outcome.examples, fold.model.classes
        self.start_series(classes)
        self.campaigns.note_labels(examples, benign_label(fold.settings, classes))
        for origin, label, served in () if fold.tally.bias else outcome.judged:
            if origin in owned:
                self._count_judged(label, served, 1)

    def _count_predictions(self, delivery: Delivery, now: float) -> None:
        metrics, decisions = self._metrics, delivery.decisions
        events, verdicts, picks = decisions.events, decisions.verdicts, decisions.picks
        labels, classes, present = events.labels, verdicts.classes, events.labels.present
        metrics.add(m.SAMPLED_FEATURES, delivery.sampled_features)
        metrics.add(m.UNSEEN_FEATURES, delivery.unseen_features)
        drawn = picks.audited if picks else np.ones(len(events), np.bool_)
        drawn = drawn if (wholesale := events.wholesale()) is None else drawn & ~wholesale
        self._count_labels(labels.feedback[present], drawn[present])
        stamps = np.array(events.records.timestamps, np.float64)
        metrics.observe(m.LATENCY_SECONDS, np.maximum(now - stamps[stamps > 0] / 1000, 0))
        metrics.add(m.EVENTS, len(events), "predicted" if classes else "no_prediction")
        for why, count in Counter(filter(None, decisions.reviews or ())).items():
            metrics.add(m.REVIEWS, count, why)
        if decisions.ruling and decisions.actions:
            self.rules.count(decisions.ruling.matches)
            for action in ("allow", "block", "review"):
                metrics.add(m.ACTIONS, decisions.actions.count(action), action)
        members = self.campaigns.count(decisions, benign_label(delivery.settings, classes))
        metrics.add(m.CAMPAIGN_EVENTS, members)
        if not classes:
            return
        metrics.observe(m.CONFIDENCE, verdicts.confidence)
        for name, count in zip(classes, np.bincount(verdicts.predicted).tolist(), strict=False):
            metrics.add(m.PREDICTIONS, count, name)
        judged = present & ~labels.feedback & drawn
        judged &= delivery.trusts_samples
        pairs = np.bincount(labels.codes[judged] * len(classes) + verdicts.predicted[judged])
        for pair in np.flatnonzero(pairs).tolist():
            label, predicted = divmod(pair, len(classes))
            self._count_judged(labels.names[label], classes[predicted], int(pairs[pair]))

    def _count_judged(self, label: str, prediction: str, count: int) -> None:
        # A label may be counted just before it becomes a class, hence the spare room.
        if len(self._classes) < MAX_CLASSES and len(self._labels) < 2 * MAX_CLASSES:
            self._labels.add(label)
        label = label if label in self._labels else OTHER_LABELS
        self._metrics.add(m.LABELLED_PREDICTIONS, count, label, prediction)

    def _count_labels(self, feedback: Mask, audited: Mask | None) -> None:
        others = len(feedback) - int(feedback.sum())
        samples = others if audited is None else int((audited & ~feedback).sum())
        self._metrics.add(m.LABELS, samples, "sample")
        self._metrics.add(m.LABELS, others - samples, "review")
        self._metrics.add(m.LABELS, len(feedback) - others, "feedback")
