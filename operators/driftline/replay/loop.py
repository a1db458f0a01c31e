"""Test-then-train over files, through the same scoring step and fold as the worker."""

import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import IO, TYPE_CHECKING, Any

import numpy as np
from msgspec.structs import asdict

from driftline.buffer.joiner import Joiner
from driftline.classifier.classifier import Classifier
from driftline.clock import Clock
from driftline.errors import SettingsError
from driftline.events.batch import Events, LabelRecord
from driftline.events.documents import sent_records
from driftline.events.fields import EventFormat
from driftline.events.labels import NO_LABEL, Labels
from driftline.events.limits import MAX_CLASSES
from driftline.events.reader import BatchReader
from driftline.events.records import Records
from driftline.events.verdicts import Verdicts, merge_verdicts
from driftline.fold.fold import Fold, Outcome
from driftline.fold.log import Join, Pause
from driftline.labels.examples import Examples
from driftline.labels.records import Origin, Place, late_label
from driftline.labels.sampling import draw_audits
from driftline.replay.evaluation import Evaluation
from driftline.replay.input_report import InputReport
from driftline.replay.label_delay import LabelDelay
from driftline.replay.labelling import labels_given, run_length
from driftline.rows import Integers, Mask
from driftline.scoring.decisions import Decisions
from driftline.scoring.predictions import as_lines
from driftline.scoring.step import Rules, Scorer
from driftline.scoring.traffic import TrafficCounter
from driftline.settings import benign_label
from driftline.signals.activity import Activity

if TYPE_CHECKING:
    from driftline.policy.policy import Policy


@dataclass(frozen=True)
class ReplayOptions:
    event_format: EventFormat
    learn: bool = True
    label_delay: int = 0
    predictions: IO[bytes] | None = None
    labels_for: str = "all"
    observe: Callable[[Events, Verdicts], None] | None = None
    """Called with each run of served events, which have all of their labels."""
    policy: "Policy | None" = None


class Replay:
    """Takes batches of records in order, and keeps the score."""

    def __init__(self, model: Classifier, options: ReplayOptions) -> None:
        if options.labels_for == "review" and not model.settings.asks_for_labels:
            raise SettingsError(
                "--labels-for review needs a rate: add --review-rate 0.08 --audit-rate 0.02."
            )
        self.evaluation = Evaluation()
        self.input_report = InputReport(options.event_format)
        self.marks: list[tuple[int, str]] = []
        """Drift events and new classes, by position in the stream."""
        self._options = options
        self._fold = Fold(model)
        self._fold.holds_when_paused = False
        self._fold.apply(Pause(not options.learn))
        features, key = model.settings.features, model.settings.audit_key
        self._reader = BatchReader(options.event_format, features, key=key)
        self._activity = Activity(features.entity_names) if features.entities else None
        self._scorer = Scorer()
        self._rules = self._backtest = None
        if policy := options.policy:
            from driftline.policy.backtest import Backtest

            self._rules = Rules(policy, sent_records(options.event_format), now=0)
            self._backtest = Backtest(policy.file.rules)
        self._traffic = TrafficCounter()
        self._delay = LabelDelay(options.label_delay) if options.label_delay else None
        self._joiner = Joiner(Clock()) if model.settings.label_window else None
        # A delayed label goes with the reputation of its event, which is scored in an earlier run.
        self._longest_run = (self._activity and options.label_delay) or sys.maxsize
        self._learned_before = model.learned
        self._late_labels = 0
        self._files: dict[str, str] = {}
        """The names of the files so far, each as its own topic id."""

    @property
    def model(self) -> Classifier:
        return self._fold.model

    def feed(self, records: Records) -> None:
        batch = self._reader.read(records, late_labels=self._joiner is not None)
        self.input_report.count(batch)
        if problem := self.model.capacity_problem(batch.events.rows):
            raise SettingsError(problem)
        mentions, times = batch.events.rows.mentions, batch.events.times
        if self._activity and mentions and times is not None:
            self._activity.count(mentions, times)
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
            self._apply(self._delay.rest())
        if self._joiner:
            self._joiner.close()
            self._reject_unclaimed(stray.place for stray in self._fold.unclaimed.state())
        self.input_report.conclude(self._fold, len(self.evaluation.confusion) > MAX_CLASSES)

    def summary(self) -> dict[str, Any]:
        fold, report, budget = self._fold, self.input_report, self.model.budget
        summary = {
            "events": report.events,
            "learned": self.model.learned - self._learned_before,
            "rejected": report.rejected.total(),
            "rejected_by_reason": dict(report.rejected),
            "skipped": report.skipped,
            "unusable_labels": report.unusable_labels + fold.counts.past_class_limit,
            "quarantined": len(fold.quarantine),
            "quarantine": fold.quarantine.summary(),
            "repeated_labels": fold.counts.repeated,
            "drift_alarms": fold.counts.alarms,
            "drift_promotions": fold.counts.promotions,
            **self.evaluation.summary(self.model.classes),
            "estimates": fold.estimates(now=0).summary(),
        }
        if report.forms.caveat:
            summary["caveat"] = report.forms.caveat
        if self._joiner:
            summary["late_labels"] = asdict(fold.late_labels.counts)
            summary["contested_ids"] = list(fold.late_labels.contested)
        if self._backtest:
            summary |= self._backtest.summary(benign_label(fold.settings, self.model.classes))
        if budget:
            overall = _missed(summary["classes"], fold.settings.benign)
            summary["budget"] = budget.summary() | {"false_positive_rate": overall}
        return summary

    def _serve(self, events: Events) -> None:
        """An event whose label is waiting ends a run, so that it is learned before the next."""
        is_waiting = self._fold.late_labels.is_waiting
        ids = events.ids if self._joiner else []
        cuts = [at + 1 for at, event_id in enumerate(ids) if is_waiting(event_id)]
        takes_all = self._options.labels_for == "all"
        for start, stop in pairwise([0, *cuts, len(events)]):
            while start < stop:
                past = self._learned_before + self.evaluation.seen
                longest = self._longest_run if takes_all else run_length(past)
                run = events[start : min(stop, start + longest)]
                (self._learn_all if takes_all else self._learn_chosen)(run)
                self._join()
                start += len(run)

    def _learn_all(self, events: Events) -> None:
        """The fold scores each row just before it learns it, so one pass gives the predictions."""
        audited = draw_audits(events.ids, self.model.settings)
        examples = Examples(
            events.rows, events.labels, _given_ids(events), events.labellers, audited
        )
        is_new = np.ones(len(events), np.bool_)
        if self._delay:
            examples, is_new = self._delay.weave(examples)
        versions = np.full(len(examples.rows), self.model.learned)
        outcome = self._apply(examples, is_new)
        result, examples = outcome.result, outcome.examples
        if self._delay and events.rows.mentions and examples.rows.mentions:
            served_with = examples.rows.mentions.take(np.flatnonzero(is_new))
            events.rows.mentions.own_items[:] = served_with.items
        if result.learned:
            taught = (examples.labels.targets(self.model.classes) >= 0).astype(np.int64)
            taught[list(result.held)] = 0
            taught[list(result.released)] += np.array([*result.released.values()], np.int64)
            versions += taught.cumsum() - taught
        row = served = 0
        for verdicts in merge_verdicts(result.verdicts):
            span, row = slice(row, row + len(verdicts)), row + len(verdicts)
            if self._delay:
                verdicts = verdicts[is_new[span]]
            run, served = events[served : served + len(verdicts)], served + len(verdicts)
            at = versions[span][is_new[span]].tolist()
            decisions = self._scorer.score(run, self.model, at, verdicts, self._rules)
            self._publish(decisions, run.labels)

    def _learn_chosen(self, events: Events) -> None:
        """Score a run as a worker would, and then learn the labels that its verdicts earn."""
        decisions = self._scorer.score(events, self.model, self.model.learned, rules=self._rules)
        is_given = labels_given(decisions, self.model, self._options.labels_for)
        labels = replace(events.labels, codes=np.where(is_given, events.labels.codes, NO_LABEL))
        audited = decisions.picks.audited if decisions.picks else None
        served = decisions.verdicts.predictions()
        examples = Examples(
            events.rows, labels, _given_ids(events), events.labellers, audited, served
        )
        if self._delay:
            examples = self._delay.weave(examples)[0]
        if len(given := np.flatnonzero(examples.labels.present)):
            self._apply(examples.take(given))
        self._publish(decisions, labels)

    def _apply(self, record: Examples | Join, is_new: Mask | None = None) -> Outcome:
        outcome = self._fold.apply(record)
        happenings = [(drift.row, str(drift.kind)) for drift in outcome.result.drifts]
        happenings += [(row, "new class") for row in outcome.result.new_classes]
        for row, kind in sorted(happenings):
            passed = 0 if is_new is None else int(is_new[:row].sum())
            self.marks.append((self.evaluation.seen + passed, kind))
        return outcome

    def _publish(self, decisions: Decisions, given: Labels) -> None:
        """Judge predictions by all labels, of which the model got only those `given`."""
        events, verdicts, options = decisions.events, decisions.verdicts, self._options
        self.evaluation.add(
            self._targets(events.labels), verdicts.predicted, verdicts.probabilities
        )
        if options.observe:
            options.observe(events, verdicts)
        if self._backtest and (ruling := decisions.ruling):
            labels = events.labels.spelled()
            self._backtest.add(
                ruling.matches, ruling.model_actions, events.ids, events.contents, labels
            )
        if options.predictions:
            options.predictions.write(as_lines(decisions, options.event_format))
            options.predictions.flush()
        self._traffic.add(decisions, ~given.present)
        while traffic := self._traffic.take():
            self._fold.apply(Examples(traffic=traffic))
        if self._joiner:
            self._files |= {name: name for name in events.records.topics}
            held, table = replace(events, labels=given), self._fold.late_labels
            self._joiner.hold(
                held, verdicts.predictions(), self._files, table, bool(decisions.picks)
            )

    def _targets(self, labels: Labels) -> Integers:
        """Return what predictions are judged against. A label that is no class is always missed."""
        targets = labels.targets(self.model.classes)
        targets[labels.present & (targets == NO_LABEL)] = MAX_CLASSES
        targets[labels.feedback] = NO_LABEL
        return targets

    def _offer(self, record: LabelRecord, records: Records) -> None:
        # Files have no timestamps. Offsets that rise across all of them make the last label win.
        self._late_labels += 1
        origin = Origin(records.topics[record.position], 0)
        label = late_label(record, 0, origin, self._late_labels, self._files)
        if self._joiner:
            self._joiner.want(self._fold.apply(Examples(late_labels=[label])).newly_waiting)
            self._join()

    def _join(self) -> None:
        fold = self._fold
        while self._joiner and (join := self._joiner.next_join(fold.late_labels, fold.settings)):
            for _, label, served in self._apply(join).judged:
                classes = self.model.classes
                target = classes.index(label) if label in classes else MAX_CLASSES
                self.evaluation.add_late(target, classes.index(served))
        self._reject_unclaimed(fold.unclaimed.due(fold.settings, now=0))

    def _reject_unclaimed(self, due: Iterable[Place]) -> None:
        if places := list(due):
            self.input_report.count_unclaimed(places)
            self._fold.apply(Join([], self.model.settings.features, rejected=places))


def _given_ids(events: Events) -> list[str]:
    """Leave out ids that were made from a line number: such a file may be learned twice."""
    contents: Any = events.contents
    if None not in (given := [content.id for content in contents]):
        return events.ids
    return ["" if one is None else made for one, made in zip(given, events.ids, strict=True)]


def _missed(classes: dict[str, Any], label: str) -> float | None:
    recall = classes.get(label, {}).get("recall")
    return None if recall is None else 1 - float(recall)
