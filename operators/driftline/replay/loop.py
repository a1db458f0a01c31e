"""Test-then-train over files, through the same score step and fold as the worker."""

from dataclasses import dataclass
from itertools import pairwise
from typing import IO, Any

import numpy as np
from msgspec.structs import asdict

from driftline.clock import Clock
from driftline.errors import SettingsError
from driftline.events.batch import BatchReader, Events, LabelRecord
from driftline.events.fields import EventFormat
from driftline.events.labels import NO_LABEL, Labels
from driftline.events.limits import MAX_CLASSES
from driftline.events.predictions import as_lines, predictions_for
from driftline.events.records import Records
from driftline.events.verdicts import Verdicts, merge_verdicts
from driftline.fold.fold import Fold, Outcome
from driftline.fold.log import LateLabel, Origin
from driftline.fold.model import LearnResult, Model
from driftline.replay.evaluation import Evaluation
from driftline.replay.input_report import InputReport
from driftline.replay.label_delay import LabelDelay
from driftline.rows import Integers, Mask, Rows
from driftline.worker.joiner import Joiner


@dataclass(frozen=True)
class ReplayOptions:
    event_format: EventFormat
    learn: bool = True
    label_delay: int = 0
    predictions: IO[bytes] | None = None


class Replay:
    """Takes batches of records in order, and keeps the score."""

    def __init__(self, model: Model, options: ReplayOptions) -> None:
        self.evaluation = Evaluation()
        self.marks: list[tuple[int, str]] = []
        """Drift events and new classes, by position in the stream."""
        self._options = options
        self._fold = Fold(model)
        self._fold.paused = not options.learn
        self._reader = BatchReader(options.event_format, model.settings.features)
        self._delay = LabelDelay(options.label_delay) if options.label_delay else None
        self._joiner = Joiner(Clock()) if model.settings.label_window else None
        self._learned_before = model.learned
        self._report = InputReport(options.event_format)
        self._label_records = 0

    @property
    def model(self) -> Model:
        return self._fold.model

    def feed(self, records: Records) -> None:
        batch = self._reader.read(records, late_labels=self._joiner is not None)
        self._report.count(batch)
        if problem := self.model.recovery.champion.capacity_problem(batch.events.rows):
            raise SettingsError(problem)
        served = 0
        for record in batch.label_records:
            before = batch.events_before(record.position)
            self._serve(batch.events[served:before])
            self._offer(record, records)
            served = before
        self._serve(batch.events[served:])

    def finish(self) -> None:
        """Learn the labels that are still delayed, and say what looks wrong."""
        if self._delay:
            self._learn(*self._delay.rest())
        if self._joiner:
            self._joiner.close()
        self._report.conclude(self._fold, len(self.evaluation.confusion) > MAX_CLASSES)

    def summary(self) -> dict[str, Any]:
        fold, report, budget = self._fold, self._report, self.model.budget
        summary = {
            "events": report.events,
            "learned": self.model.learned - self._learned_before,
            "rejected": report.rejected.total(),
            "rejected_by_reason": dict(report.rejected),
            "unusable_labels": report.unusable_labels + fold.counts.past_class_limit,
            "drift_alarms": fold.counts.alarms,
            "drift_promotions": fold.counts.promotions,
            **self.evaluation.summary(self.model.classes),
        }
        if self._joiner:
            summary["late_labels"] = asdict(fold.late_labels.counts)
        if budget:
            overall = _missed(summary["classes"], fold.settings.benign)
            summary["budget"] = budget.summary() | {"false_positive_rate": overall}
        return summary

    def _serve(self, events: Events) -> None:
        """An event whose label is waiting ends a run, so that it is learned before the next."""
        is_waiting = self._fold.late_labels.is_waiting
        ids = events.ids if self._joiner else []
        cuts = [at + 1 for at, event_id in enumerate(ids) if is_waiting(event_id)]
        for start, stop in pairwise([0, *cuts, len(events)]):
            if start < stop:
                self._serve_run(events[start:stop])

    def _serve_run(self, events: Events) -> None:
        if self._delay:
            rows, labels, is_new = self._delay.weave(events.rows, events.labels)
        else:
            rows, labels, is_new = events.rows, events.labels, np.ones(len(events), np.bool_)
        versions = np.full(len(rows), self.model.learned)
        result = self._learn(rows, labels, is_new)
        if result.learned:
            taught = labels.targets(self.model.classes) >= 0
            versions += taught.cumsum() - taught
        row = served = 0
        for verdicts in merge_verdicts(result.verdicts):
            span, row = slice(row, row + len(verdicts)), row + len(verdicts)
            if self._delay:
                verdicts = verdicts[is_new[span]]
            run, served = events[served : served + len(verdicts)], served + len(verdicts)
            self._publish(run, verdicts, versions[span][is_new[span]])
        self._join()

    def _learn(self, rows: Rows, labels: Labels, is_new: Mask | None = None) -> LearnResult:
        result = self._fold.learn(rows, labels)
        self._mark(result, is_new)
        return result

    def _mark(self, result: LearnResult, is_new: Mask | None) -> None:
        happenings = [(drift.row, str(drift.kind)) for drift in result.drifts]
        for row, kind in sorted(happenings + [(row, "new class") for row in result.new_classes]):
            passed = 0 if is_new is None else int(is_new[:row].sum())
            self.marks.append((self.evaluation.seen + passed, kind))

    def _publish(self, events: Events, verdicts: Verdicts, versions: Integers) -> None:
        self.evaluation.add(
            self._targets(events.labels), verdicts.predicted, verdicts.probabilities
        )
        if output := self._options.predictions:
            predictions = predictions_for(events, verdicts, versions.tolist())
            output.write(as_lines(predictions, events, self._options.event_format.keep))
            output.flush()
        if self._joiner:
            names = {name: name for name in events.records.topics}
            self._joiner.hold(events, verdicts.predictions(), names, self._fold.late_labels)

    def _targets(self, labels: Labels) -> Integers:
        """Return what predictions are judged against. A label that is no class is always missed."""
        targets = labels.targets(self.model.classes)
        targets[labels.present & (targets == NO_LABEL)] = MAX_CLASSES
        targets[labels.feedback] = NO_LABEL
        return targets

    def _offer(self, record: LabelRecord, records: Records) -> None:
        # Files have no timestamps. Offsets that rise across all of them make the last label win.
        self._label_records += 1
        origin = Origin(records.topics[record.position], 0)
        label = LateLabel(record.id, record.label, record.feedback, 0, origin, self._label_records)
        if self._joiner and self._fold.late_labels.offer(label, self._fold.settings):
            self._joiner.want([record.id])
            self._join()

    def _join(self) -> None:
        while self._joiner and (join := self._joiner.next_join(self._fold.late_labels)):
            outcome = Outcome()
            self._fold.join(join, outcome)
            self._mark(outcome.result, None)
            for match in filter(lambda match: match.judges_a_prediction, outcome.matches):
                pair = Labels.of([match.label.label, match.event.served], [False, False])
                self.evaluation.add_late(*self._targets(pair).tolist())


def _missed(classes: dict[str, Any], label: str) -> float | None:
    recall = classes.get(label, {}).get("recall")
    return None if recall is None else 1 - float(recall)
