"""What a worker served and what its fold knows, as metrics."""

from collections.abc import Iterator, Sequence
from itertools import product

import numpy as np
from msgspec.structs import asdict

from driftline.events.batch import Batch, Events, Rejection
from driftline.events.labels import OTHER_LABELS
from driftline.events.limits import MAX_CLASSES
from driftline.events.parsing import Reason
from driftline.events.verdicts import Verdicts
from driftline.fold.fold import Fold
from driftline.fold.model import Model
from driftline.monitoring import metric_definitions as m
from driftline.monitoring.metrics import Metrics, Reading

_ROWS_SAMPLED = 32


class Counters:
    """Counts what was published. Label values stay bounded whatever labels arrive."""

    def __init__(self, metrics: Metrics) -> None:
        self._metrics = metrics
        self._classes: tuple[str, ...] = ()
        self._labels: set[str] = set()
        for outcome in ("predicted", "no_prediction", "late_label", "dead_letter"):
            metrics.add(m.EVENTS, 0, outcome)
        for kind in ("sample", "feedback", "unusable"):
            metrics.add(m.LABELS, 0, kind)
        for reason in Reason:
            metrics.add(m.DEAD_LETTERS, 0, reason.value)

    def start_series(self, classes: tuple[str, ...]) -> None:
        if classes != self._classes:
            self._classes = classes
            self._labels.update(classes)
            for label, prediction in product(classes, classes):
                self._metrics.add(m.LABELLED_PREDICTIONS, 0, label, prediction)
                self._metrics.add(m.PREDICTIONS, 0, prediction)

    def count_read(self, batch: Batch) -> None:
        self._metrics.add(m.LABELS, batch.unusable_labels, "unusable")

    def count_late_labels(self, feedback: Sequence[bool]) -> None:
        self._metrics.add(m.EVENTS, len(feedback), "late_label")
        self._count_labels(len(feedback), sum(feedback))

    def count_dead_letters(self, rejections: Sequence[Rejection]) -> None:
        self._metrics.add(m.EVENTS, len(rejections), "dead_letter")
        for rejection in rejections:
            self._metrics.add(m.DEAD_LETTERS, 1, rejection.reason.value)

    def count_features(self, events: Events, model: Model) -> None:
        sample = events.rows[:_ROWS_SAMPLED]
        self._metrics.add(m.SAMPLED_FEATURES, int(sample.starts[-1] - sample.starts[0]))
        self._metrics.add(m.UNSEEN_FEATURES, model.recovery.champion.unseen(sample))

    def count_predictions(self, events: Events, verdicts: Verdicts, now: float) -> None:
        metrics, labels, classes = self._metrics, events.labels, verdicts.classes
        present = labels.present
        self._count_labels(int(present.sum()), int((present & labels.feedback).sum()))
        stamps = np.array(events.records.timestamps, np.float64)
        metrics.observe(m.LATENCY_SECONDS, np.maximum(now - stamps[stamps > 0] / 1000, 0))
        metrics.add(m.EVENTS, len(events), "predicted" if classes else "no_prediction")
        if not classes:
            return
        metrics.observe(m.CONFIDENCE, verdicts.confidence)
        for name, count in zip(classes, np.bincount(verdicts.predicted).tolist(), strict=False):
            metrics.add(m.PREDICTIONS, count, name)
        judged = present & ~labels.feedback
        pairs = np.bincount(labels.codes[judged] * len(classes) + verdicts.predicted[judged])
        for pair in np.flatnonzero(pairs).tolist():
            label, predicted = divmod(pair, len(classes))
            self.count_judged(labels.names[label], classes[predicted], int(pairs[pair]))

    def count_judged(self, label: str, prediction: str, count: int = 1) -> None:
        # A label may be counted just before it becomes a class, hence the spare room.
        if len(self._classes) < MAX_CLASSES and len(self._labels) < 2 * MAX_CLASSES:
            self._labels.add(label)
        label = label if label in self._labels else OTHER_LABELS
        self._metrics.add(m.LABELLED_PREDICTIONS, count, label, prediction)

    def _count_labels(self, labels: int, feedback: int) -> None:
        self._metrics.add(m.LABELS, labels - feedback, "sample")
        self._metrics.add(m.LABELS, feedback, "feedback")


def read_fold(fold: Fold) -> Iterator[Reading]:
    model, counts = fold.model, fold.counts
    yield Reading(m.VERSION, fold.version)
    yield Reading(m.LEARNED, model.learned)
    yield Reading(m.DIGEST, fold.digest)
    yield Reading(m.CLASSES, len(model.classes))
    if (accuracy := model.recovery.recent_accuracy) is not None:
        yield Reading(m.RECENT_ACCURACY, accuracy)
    yield Reading(m.ALARMS, counts.alarms)
    yield Reading(m.PROMOTIONS, counts.promotions)
    yield Reading(m.CHALLENGER, model.recovery.challenger is not None)
    yield Reading(m.PAUSED, fold.paused)
    yield Reading(m.DEPLOYMENTS, counts.deployments)
    yield Reading(m.SKIPPED_LABELS, counts.repeated, ("repeated",))
    yield Reading(m.SKIPPED_LABELS, counts.paused, ("paused",))
    yield Reading(m.SKIPPED_LABELS, counts.past_class_limit, ("class_limit",))
    yield Reading(m.INVALID_RECORDS, counts.invalid_records)
    for state, count in asdict(fold.late_labels.counts).items():
        yield Reading(m.LATE_LABELS, count, (state,))
    yield Reading(m.LABEL_WINDOW, fold.settings.label_window)
    if budget := model.budget:
        yield Reading(m.MAX_FPR, budget.rate, (fold.settings.benign,))
        yield Reading(m.THRESHOLD, budget.threshold)
        yield Reading(m.THRESHOLD_READY, budget.is_ready)
        if (achieved := budget.achieved_rate) is not None:
            yield Reading(m.ACHIEVED_FPR, achieved)
