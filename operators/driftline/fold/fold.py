"""The fold: a pipeline's state as a function of its log and of nothing else."""

import dataclasses
import zlib
from collections import deque
from itertools import pairwise

import numpy as np
from msgspec.structs import replace

from driftline.classifier.classifier import Classifier, LearnResult
from driftline.classifier.replacement import replacement_model
from driftline.errors import NewerFormat
from driftline.fold import log
from driftline.fold.admission import Admission
from driftline.fold.erasures import Erasures
from driftline.fold.forgetting import Forgetting
from driftline.fold.history.commands import Action, CommandHistory, exclusions_of
from driftline.fold.history.excluded_events import ExcludedEvents
from driftline.fold.history.label_stats import LabelStats
from driftline.fold.log_format import decode_record
from driftline.fold.migrations import after_upgrade
from driftline.fold.outcome import InvalidRecord, Outcome, validating
from driftline.fold.policy_commands import apply_policy_command
from driftline.fold.record_examples import (
    check_join,
    examples_of_answers,
    examples_of_join,
    examples_of_update,
    judged,
)
from driftline.fold.releases import PAUSED, Releases, check_resend
from driftline.fold.snapshots import decode_snapshot
from driftline.fold.staging import Staging
from driftline.fold.state import DriftEvent, Progress, Snapshot
from driftline.fold.tail import Tail
from driftline.labels.estimates import LEAST_ANSWERED, Estimates, estimate
from driftline.labels.examples import Examples
from driftline.labels.held import HeldLabel
from driftline.labels.label_entries import Match
from driftline.labels.label_table import LabelTable
from driftline.labels.quarantine import Quarantine
from driftline.labels.records import LateLabel, Origin
from driftline.labels.repeats import RecentLabels
from driftline.labels.sampling import add_to_tally, count_answers, sample_weights
from driftline.labels.tally import Seen, Tally
from driftline.labels.unclaimed import Unclaimed
from driftline.overrides import DEFAULT_HISTORY_SECONDS
from driftline.rows import Mask
from driftline.settings import Settings

__all__ = ["Fold", "Outcome"]

_DRIFT_EVENTS_KEPT = 100
# What Kafka adds to a record that travels alone.
_FRAMING_BYTES = 72


class Fold:
    """Applies records in order. A record takes effect wholly or not at all.

    `apply` is the only way in which a model learns. To score, use `model`, which changes nothing.
    """

    def __init__(
        self, model: Classifier, version: int = 0, progress: Progress | None = None
    ) -> None:
        progress = progress or Progress(model.settings)
        self.model = model
        self.version = version
        """The offset of the next log record."""
        self.created_with = progress.created_with
        self.paused = progress.paused
        self.holds_when_paused = True
        """A fold that is paused only to score, and never resumes, turns this off."""
        self.quarantine = Quarantine(progress.quarantine)
        self._paused_at = dict(progress.paused_at)
        """The watermarks when the pause began."""
        self.digest = progress.digest
        """A running checksum of every score that the fold has computed."""
        self.watermarks = dict(progress.watermarks)
        self.starts = {start.topic: start for start in progress.starts}
        self.counts = replace(progress.counts)
        self.drift_events = deque(progress.drift_events, _DRIFT_EVENTS_KEPT)
        self.late_labels = LabelTable(progress.late_labels)
        self.tally = Tally(progress.tally)
        self.commands = CommandHistory(progress.commands)
        self.exclusions = exclusions_of(self.commands.actions)
        self.erasures = Erasures(progress.erasures, model.settings.audit_key)
        self.label_stats = LabelStats(progress.label_stats)
        self.policy = progress.policy
        self.following = progress.following
        """None unless the pipeline is a shadow."""
        self.tail = Tail(progress.tail)
        self.unclaimed = Unclaimed(progress.unclaimed)
        self._recent_labels = RecentLabels(progress.recent_labels)
        self._excluded_events = ExcludedEvents(progress.excluded_events, progress.discarded_spans)
        self._staging = Staging(progress.deployment, progress.staged, progress.staging_idle_since)

    @classmethod
    def create(cls, data: bytes | None, offset: int) -> "Fold | None":
        """Start a fold from this log record, if it is a valid one that creates a pipeline."""
        try:
            record = decode_record(data)
            if not isinstance(record, log.Create):
                return None
            record.settings.check()
        except ValueError:
            return None
        return cls(Classifier(record.settings), offset + 1)

    @classmethod
    def restore(cls, snapshot: Snapshot) -> "Fold":
        return cls(Classifier.restore(snapshot.model), snapshot.model_version, snapshot.progress)

    def snapshot(self, log_id: str) -> Snapshot:
        """Return a copy of the state that later records leave untouched."""
        progress = replace(
            self._label_memory(),
            paused=self.paused,
            quarantine=self.quarantine.state(),
            paused_at=list(self._paused_at.items()),
            digest=self.digest,
            starts=list(self.starts.values()),
            counts=replace(self.counts),
            drift_events=list(self.drift_events),
            deployment=self._staging.deployment,
            staged=list(self._staging.chunks),
            staging_idle_since=self._staging.idle_since,
            tally=self.tally.state(),
            commands=self.commands.state(),
            erasures=self.erasures.state(),
            label_stats=self.label_stats.state(),
            tail=self.tail.state(),
            policy=self.policy,
            following=self.following,
            unclaimed=self.unclaimed.state(),
        )
        return Snapshot(self.model.state(), self.version, log_id, progress)

    def rollback_point(self) -> Snapshot:
        """Return what a later rollback to this version needs."""
        return Snapshot(self.model.state(), self.version, progress=self._label_memory())

    def _label_memory(self) -> Progress:
        """Return the state that tells a new label from one that the model has had."""
        excluded_events, discarded_spans = self._excluded_events.state()
        return Progress(
            self.created_with,
            watermarks=list(self.watermarks.items()),
            late_labels=self.late_labels.state(),
            excluded_events=excluded_events,
            discarded_spans=discarded_spans,
            recent_labels=self._recent_labels.state(),
        )

    @property
    def settings(self) -> Settings:
        return self.model.settings

    @property
    def drops_labels(self) -> bool:
        return self.paused and not (self.settings.behaviour.quarantine and self.holds_when_paused)

    def estimates(self, now: int) -> Estimates:
        """Return the served predictions' figures, as far as they hold at this time in ms."""
        return estimate(self.tally, self.settings, self.model.classes, now)

    def has_samples(self, now: int) -> bool:
        """Tell whether recent, fair samples back the model's own figures."""
        is_backed = self.tally.has_recent(Seen.SAMPLE, now) and not self.tally.bias
        if self.settings.audit_rate:
            is_backed &= (self.tally.answered_share(self.model.classes) or 0) >= LEAST_ANSWERED
        return is_backed

    def apply_encoded(self, data: bytes | None, offset: int, timestamp: int = 0) -> Outcome:
        """Apply the log's record at this offset. Only a newer format raises."""
        previous, self.version = self.version, offset + 1
        if self._keeps_books:
            self.counts.log_bytes += len(data or b"") + _FRAMING_BYTES
        try:
            try:
                record = decode_record(data)
            except ValueError as error:
                return self._refuse(Outcome(), error)
            return self.apply(record, timestamp)
        except NewerFormat:
            self.version = previous
            raise

    def apply(self, record: log.LogRecord | Examples, timestamp: int = 0) -> Outcome:
        """Apply a record. Its timestamp, in milliseconds, is the only time that the fold knows."""
        outcome = Outcome(record)
        try:
            self._dispatch(record, timestamp, outcome)
        except InvalidRecord as error:
            return self._refuse(outcome, error)
        if self._keeps_books and not isinstance(record, Examples):
            self._remember(record, timestamp)
        return outcome

    def admit(self, update: log.Update, now: int) -> Examples | None:
        """Move the watermarks, and return the labels that are new. Raises `InvalidRecord`."""
        if self._is_outdated(update):
            return None
        with validating():
            examples, repeated = examples_of_update(
                update, self._watermark, self.settings.n_features
            )
        self.counts.repeated += repeated
        floors = list(map(self._watermark, update.origins))
        self.watermarks.update(zip(update.origins, map(max, floors, update.reached), strict=True))
        return self.erasures.filter(update, examples, now) if self.erasures else examples

    def new_labels(self, examples: Examples) -> tuple[Examples, Mask | None]:
        """Note these labelled events, and mark corrections. Say which are new, unless all are."""
        if self.drops_labels or not (examples.ids and self.settings.behaviour.repeat_filter):
            return examples, None
        dropped = self.quarantine.counts.discarded + self.quarantine.counts.expired
        repeats, changes = self._recent_labels.enter(
            examples, self.settings.label_capacity, dropped
        )
        self.counts.repeated += (count := int(np.count_nonzero(repeats)))
        if changes.any():
            corrections = changes & ~examples.labels.feedback
            examples = dataclasses.replace(examples, corrections=corrections)
        return examples, ~repeats if count else None

    def replace_model(self, staged: Snapshot, *, is_rollback: bool) -> None:
        """Serve another model under the pipeline's settings. Raises `ValueError` if it cannot."""
        features = self.settings.features
        self.model = replacement_model(self.model, staged.model, is_rollback=is_rollback)
        if self.settings.behaviour.resendable_labels:
            # Nothing is known of the labels that a deployed file has learned.
            past = staged.progress or Progress(self.created_with)
            self.late_labels = self.late_labels.after_replacement(past.late_labels)
            self._recent_labels = RecentLabels(past.recent_labels)
            self._excluded_events = ExcludedEvents(past.excluded_events, past.discarded_spans)
            self._excluded_events.note_discarded(dict(past.watermarks), self.watermarks)
        if is_rollback and (later := self.erasures.since(staged.model_version)):
            self._forgetting.clear_model(later)
        self.quarantine.end_trial(is_promotion=False)
        if self.settings.features != features:
            self.quarantine.expire_all()  # Their rows mean nothing under other features.
        if self._keeps_books:
            self.tally.forget()
        self._staging.clear()
        self.counts.deployments += 1

    @property
    def _keeps_books(self) -> bool:
        return self.settings.behaviour.bookkeeping

    def _refuse(self, outcome: Outcome, error: Exception) -> Outcome:
        self.counts.invalid_records += 1
        outcome.refusal = str(error)
        return outcome

    def _dispatch(self, record: log.LogRecord | Examples, now: int, outcome: Outcome) -> None:
        match record:
            case log.Update():
                self._update(record, now, outcome)
            case log.Join():
                self._join(record, now, outcome)
            case Examples():
                record, is_new = self.new_labels(record)
                if is_new is not None:
                    record = record.labelled_only(is_new)
                self._learn(record, now, outcome)
            case log.Start():
                self.starts.setdefault(record.topic, record)
            case log.Pause():
                self._pause(record)
            case log.Resolve(selection, discard):
                fate = log.Fate.DISCARD if discard else log.Fate.RELEASE
                self._note_released(self._releases.resolve(selection, fate))
            case log.Resend() if record.features == self.settings.features:
                with validating():
                    check_resend(record, self.settings.n_features)
                if not (self.paused and record.fate == log.Fate.RESUME):
                    self._note_released(self._releases.resend(record))
            case log.Change():
                self._change(record)
            case log.Follow(audit_key=key, review_rules=has_rules):
                self._change(log.Change(record.rates))
                has_rules |= self.settings.review_rules
                self.model.settings = replace(self.settings, audit_key=key, review_rules=has_rules)
                self.following = record
            case log.Upgrade():
                self._upgrade(record)
            case log.Stage():
                with validating():
                    self._staging.add(record)
            case log.Switch() | log.Rollback():
                with validating():
                    staged = self._staged(record)
                    self.replace_model(staged, is_rollback=isinstance(record, log.Rollback))
            case log.Erase():
                self.erasures = self.erasures.plus(self.version, record, self.settings.audit_key)
                self._forgetting.erase(record)
            case log.BeginUndo():
                self.tail.open(record.deployment)
            case log.Undo() | log.TakeBack():
                self._adopt_rebuilt(record, now, outcome)
            case _ if isinstance(record, log.PolicyCommand):
                with validating():
                    self.policy, settings = apply_policy_command(
                        self.policy, self.settings, record, self.version, now
                    )
                if settings != self.settings:
                    self.model.change_settings(settings)

    def _remember(self, record: log.LogRecord, now: int) -> None:
        """Keep what a later undo, or the one under way, needs of a record that took effect."""
        self.tail.add(record, self.version - 1, now)
        if isinstance(record, log.Command):
            self.commands.add(Action(self.version, now, record))
        if isinstance(record, log.Unblock):
            self.exclusions = exclusions_of(self.commands.actions)

    def _is_outdated(self, record: log.Update | log.Join) -> bool:
        """Count a record that a deployment overtook. Its writer will make the rows again."""
        is_outdated = (record.features or self.created_with.features) != self.settings.features
        self.counts.outdated_records += is_outdated
        return is_outdated

    def _watermark(self, origin: Origin) -> int:
        return self.watermarks.get(origin, 0)

    def _update(self, update: log.Update, now: int, outcome: Outcome) -> None:
        if (given := self.admit(update, now)) is None:
            return
        examples, outcome.excluded = self.exclusions.filter(given, self.version - 1, now)
        if self.settings.label_window and given.ids:
            self._excluded_events.note(given.ids, examples.ids or (), self.settings.label_capacity)
        self.counts.blocked += len(outcome.excluded)
        examples, is_new = self.new_labels(examples)
        if is_new is not None:
            examples = examples.take(np.flatnonzero(is_new))
        self._learn(examples, now, outcome)
        self._count_labels(outcome, now)

    def _join(self, join: log.Join, now: int, outcome: Outcome) -> None:
        """Learn those of the events that a label is waiting for."""
        if self._is_outdated(join):
            return
        with validating():
            check_join(join, self.settings.n_features)
        self.unclaimed.remove(join.rejected)
        self.unclaimed.claim(event.id for event in join.events)
        kept = self._forgetting.unerased(join.events, self.erasures)
        events = map(self._excluded_events.without_label, kept)
        matches = [*filter(None, (self.late_labels.match(e, self.settings) for e in events))]
        # An answer is counted apart from what is learned, yet in its turn, as the drift test needs.
        cuts = [at + 1 for at, match in enumerate(matches[:-1]) if match.answer]
        positions = {event.place: at for at, event in enumerate(join.events)}
        parts = []
        for start, stop in pairwise([0, *cuts, len(matches)]):
            new = [match for match in matches[start:stop] if not match.is_repeat]
            examples = examples_of_join(new, positions, self.tally, self.settings)
            parts.append(examples if start else dataclasses.replace(examples, traffic=join.traffic))
            self._learn_matches(matches[start:stop], parts[-1], now, outcome)
        outcome.examples = Examples.concatenate(parts) if cuts else parts[0]

    def _learn_matches(
        self, matches: list[Match], examples: Examples, now: int, outcome: Outcome
    ) -> None:
        part = Outcome(matches=[match for match in matches if not match.is_repeat])
        self._learn(examples, now, part)
        self._count_labels(part, now)
        outcome.matches += part.matches
        outcome.judged += judged(part.matches, examples)
        outcome.result.extend(part.result)
        for match in matches if self.quarantine.ids else ():
            if match.is_repeat and not match.is_ambiguous:
                self._note_released(self._releases.confirm(match.label, is_paused=self.paused))
        if answered := [match for match in matches[-1:] if match.answer]:
            answers = examples_of_answers(answered, self.tally, self.settings)
            outcome.judged += judged(answered, answers)
            count_answers(answers, self.tally, self.model, now, is_paused=self.paused)

    def _count_labels(self, outcome: Outcome, now: int) -> None:
        if self.drops_labels or not self._keeps_books:
            return
        if isinstance(outcome.record, log.Update):
            self.label_stats.count_given(outcome.examples, self.version - 1, now)
        verdicts, classes = outcome.result.verdicts, self.model.classes
        compared, disagreed = self.label_stats.count_compared(
            outcome.examples, verdicts, classes, now
        )
        self.counts.compared += compared
        self.counts.disagreed += disagreed

    def _learn(self, examples: Examples, now: int, outcome: Outcome) -> None:
        """Test, then train, row by row."""
        outcome.examples, rows, labels = examples, examples.rows, examples.labels
        if self.drops_labels:
            self.counts.paused += int(labels.present.sum()) + len(examples.late_labels)
            outcome.result = LearnResult([self.model.score(rows)], rows=len(rows))
        else:
            for label in examples.late_labels:
                self._offer(label, now, outcome)
            outcome.result = self._learn_or_hold(examples, now)
            self.counts.past_class_limit += int(labels.present.sum()) - outcome.result.taken
            if self._keeps_books:
                self.counts.add_kinds(examples)
            self._note(outcome.result)
        if self._keeps_books:
            self._staging.drop_if_abandoned(now)
            self._add_to_tally(outcome, now)

    def _offer(self, label: LateLabel, now: int, outcome: Outcome) -> None:
        table, settings = self.late_labels, self.settings
        is_news = table.offer(label, settings, now)
        may_answer = settings.behaviour.answers_after_feedback and table.is_waiting(label.id)
        if is_news or may_answer:
            outcome.newly_waiting.append(label.id)
            if label.has_other_fields:
                self.unclaimed.add(label, settings, now)
        if not is_news and label.id in self.quarantine.ids:
            self._note_released(self._releases.confirm(label, is_paused=self.paused))

    def _learn_or_hold(self, examples: Examples, now: int) -> LearnResult:
        weights, quarantine = sample_weights(examples, self.tally, self.model), self.quarantine
        if not self.settings.behaviour.quarantine:
            return self.model.learn(examples.rows, examples.labels, weights)
        quarantine.expire(now, round(1000 * (self.settings.history or DEFAULT_HISTORY_SECONDS)))

        def place(row: int) -> tuple[int, int]:
            position = row if examples.positions is None else int(examples.positions[row])
            return quarantine.new_key(self.version - 1, position), now

        admission = Admission(quarantine, self.model, examples, weights, place)
        return admission.hold_all() if self.paused else admission.learn()

    def _pause(self, record: log.Pause) -> None:
        was_paused, self.paused = self.paused, record.paused
        if self.drops_labels:
            # They may be the very labels that the pause is meant to keep out.
            self.counts.paused += self.late_labels.abandon_waiting()
        elif self.paused and not was_paused:
            self._paused_at = dict(self.watermarks)
        if was_paused and record.discard:
            self.quarantine.counts.discarded += self.late_labels.abandon_waiting(
                lambda label: label.offset >= self._paused_at.get(label.origin, 0)
            )
        if not self.paused:
            fate = log.Fate.DISCARD if record.discard else log.Fate.RESUME
            self._note_released(self._releases.resolve(PAUSED, fate))

    @property
    def _forgetting(self) -> Forgetting:
        return Forgetting(self.model, self.late_labels, self.quarantine, self.tally, self.unclaimed)

    @property
    def _releases(self) -> Releases:
        return Releases(self.quarantine, self.model, self._forget_label)

    def _forget_label(self, held: HeldLabel) -> None:
        """A discarded label is no repeat if it comes again."""
        self.late_labels.unlearn(held.id, held.group.label)
        if self.settings.label_window:
            self._excluded_events.note([held.id], (), self.settings.label_capacity)

    def _note_released(self, result: LearnResult) -> None:
        self.counts.past_class_limit += result.rows - result.taken
        self._note(result)

    def _note(self, result: LearnResult) -> None:
        for verdicts in result.verdicts:
            self.digest = zlib.crc32(verdicts.logits.tobytes(), self.digest)
        for kind, _, learned, figures in result.drifts:
            self.counts.alarms += kind == "alarm"
            self.counts.promotions += kind == "promotion"
            sequence = self.drift_events[-1].sequence + 1 if self.drift_events else 1
            self.drift_events.append(DriftEvent(sequence, kind, self.version, learned, figures))

    def _add_to_tally(self, outcome: Outcome, now: int) -> None:
        was_biased, are_late = self.tally.bias, bool(outcome.matches)
        verdicts = outcome.result.verdicts
        add_to_tally(self.tally, outcome.examples, verdicts, self.model, now, are_late=are_late)
        if self.tally.bias and not was_biased:
            self.model.drop_biased_budget()

    def _change(self, change: log.Change) -> None:
        with validating():
            settings = change.overrides.live().applied_to(self.settings).for_live_traffic()
            settings = settings.with_fields(change.fields)
            settings.check()
        if settings.asks_for_labels != self.settings.asks_for_labels:
            self.tally.forget()  # It counted other events as drawn.
        self.model.change_settings(settings)

    def _upgrade(self, upgrade: log.Upgrade) -> None:
        upgraded = after_upgrade(self.settings, upgrade)
        if upgrade.to_blend and self.settings.model.model != "blend":
            with validating():
                self.model = self.model.as_blend()
        if not self._keeps_books:
            self.commands.complete_from = self.version
        self.model.change_settings(replace(upgraded, model=self.settings.model))

    def _staged(self, record: log.Switch | log.Rollback | log.Rebuilt) -> Snapshot:
        return decode_snapshot(self._staging.whole(record.deployment, record.checksum))

    def _adopt_rebuilt(self, record: log.Undo | log.TakeBack, now: int, outcome: Outcome) -> None:
        """Swap in the rebuilt model and label table. Keep watermarks, counters and commands."""
        with validating():
            if record.based_on != self.commands.last_change:
                raise ValueError("another command changed the model in between")
            tail = self.tail.records(record.deployment)
            rebuilt = Fold.restore(self._staged(record))
        exclusions = exclusions_of([*self.commands.actions, Action(self.version, now, record)])
        rebuilt.exclusions = exclusions
        for data, offset, timestamp in tail:
            rebuilt.apply_encoded(data, offset, timestamp)
        if (rebuilt.settings, rebuilt.watermarks) != (self.settings, self.watermarks):
            raise InvalidRecord("the rebuilt model has not followed this log")
        self.label_stats.follow_undo(record, self.exclusions)
        self.model, self.tally, self.exclusions = rebuilt.model, rebuilt.tally, exclusions
        self.late_labels, self._excluded_events = rebuilt.late_labels, rebuilt._excluded_events
        self.quarantine, self._recent_labels = rebuilt.quarantine, rebuilt._recent_labels
        outcome.newly_waiting = self.late_labels.waiting_ids()
        self.tail.close()
        self._staging.clear()
