"""The fold: a pipeline's state as a function of its log and of nothing else."""

import hashlib
import zlib
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from msgspec.structs import replace

from driftline.errors import SettingsError
from driftline.events.labels import Labels
from driftline.events.limits import MAX_SNAPSHOT_BYTES
from driftline.fold.label_table import LabelTable, Match
from driftline.fold.log import (
    Change,
    Create,
    Join,
    LogRecord,
    Origin,
    Pause,
    Stage,
    Start,
    Switch,
    Update,
    decode_record,
)
from driftline.fold.model import LearnResult, Model
from driftline.fold.packing import unpack_rows
from driftline.fold.settings import NewerFormat, Settings
from driftline.fold.snapshots import DriftEvent, Progress, Snapshot, decode_snapshot
from driftline.fold.updates import open_update
from driftline.rows import Rows

_DRIFT_EVENTS_KEPT = 100
# Scoring a batch before learning any of it costs little once it is this small a part of the past.
_FRESHNESS = 500


@dataclass(slots=True)
class Outcome:
    """What one log record did, for those who act on it."""

    record: LogRecord | None = None
    refusal: str | None = None
    """Why the record changed nothing, if it was invalid."""
    newly_waiting: list[str] = field(default_factory=list)
    matches: list[Match] = field(default_factory=list)
    result: LearnResult = field(default_factory=LearnResult)


class _Invalid(Exception):
    """A log record is refused before it has changed anything."""


@contextmanager
def _validating() -> Iterator[None]:
    """Mark the checks on a record, so that a fault elsewhere cannot pass for a bad record."""
    try:
        yield
    except (ValueError, SettingsError) as error:
        raise _Invalid(str(error)) from None


class Fold:
    """Applies log records in order. A record takes effect wholly or not at all."""

    def __init__(self, model: Model, version: int = 0, progress: Progress | None = None) -> None:
        progress = progress or Progress(model.settings)
        self.model = model
        self.version = version
        """The offset of the next log record."""
        self.created_with = progress.created_with
        self.paused = progress.paused
        self.digest = progress.digest
        """A running checksum of every score that the fold has computed."""
        self.watermarks = dict(progress.watermarks)
        self.starts = {start.topic: start for start in progress.starts}
        self.counts = replace(progress.counts)
        self.drift_events = deque(progress.drift_events, _DRIFT_EVENTS_KEPT)
        self.late_labels = LabelTable(progress.late_labels)
        self._deployment = progress.deployment
        self._staged = list(progress.staged)

    @classmethod
    def create(cls, data: bytes | None, offset: int) -> "Fold | None":
        """Start a fold from this log record, if it is a valid one that creates a pipeline."""
        try:
            record = decode_record(data)
            if not isinstance(record, Create):
                return None
            record.settings.check()
        except ValueError:
            return None
        return cls(Model(record.settings), offset + 1)

    @classmethod
    def restore(cls, snapshot: Snapshot) -> "Fold":
        return cls(Model.restore(snapshot.model), snapshot.model_version, snapshot.progress)

    def snapshot(self, log_id: str) -> Snapshot:
        """Return a copy of the state that later records leave untouched."""
        progress = Progress(
            created_with=self.created_with,
            paused=self.paused,
            digest=self.digest,
            watermarks=list(self.watermarks.items()),
            starts=list(self.starts.values()),
            counts=replace(self.counts),
            drift_events=list(self.drift_events),
            late_labels=self.late_labels.state(),
            deployment=self._deployment,
            staged=list(self._staged),
        )
        return Snapshot(self.model.state(), self.version, log_id, progress)

    @property
    def settings(self) -> Settings:
        return self.model.settings

    @property
    def labels_per_batch(self) -> int:
        """How many labelled rows a worker may score before it waits for them to be learned."""
        return 2**31 if self.paused else max(1, self.model.recovery.age // _FRESHNESS)

    def apply(self, data: bytes | None, offset: int) -> Outcome:
        """Apply the log record at this offset. Only a newer format raises."""
        outcome = Outcome()
        previous, self.version = self.version, offset + 1
        try:
            with _validating():
                outcome.record = decode_record(data)
            self._dispatch(outcome.record, outcome)
        except _Invalid as error:
            self.counts.invalid_records += 1
            outcome.refusal = str(error)
        except NewerFormat:
            self.version = previous
            raise
        return outcome

    def learn(self, rows: Rows, labels: Labels) -> LearnResult:
        """Test, then train, row by row."""
        if self.paused:
            self.counts.paused += int(labels.present.sum())
            return LearnResult([self.model.score(rows)], rows=len(rows))
        result = self.model.learn(rows, labels)
        self.counts.past_class_limit += int(labels.present.sum()) - result.learned
        for verdicts in result.verdicts:
            self.digest = zlib.crc32(verdicts.logits.tobytes(), self.digest)
        for kind, _, learned, figures in result.drifts:
            self.counts.alarms += kind == "alarm"
            self.counts.promotions += kind == "promotion"
            sequence = self.drift_events[-1].sequence + 1 if self.drift_events else 1
            self.drift_events.append(DriftEvent(sequence, kind, self.version, learned, figures))
        return result

    def join(self, record: Join, outcome: Outcome) -> None:
        """Learn those of the events that a label is waiting for."""
        with _validating():
            if any(len(unpack_rows(e.row, self.settings.n_features)) != 1 for e in record.events):
                raise ValueError("a joined event is not one row")
        matches = (self.late_labels.match(event, self.settings) for event in record.events)
        outcome.matches = [match for match in matches if match]
        packed = b"".join(match.event.row for match in outcome.matches)
        # The model has learned a corrected event before, so its score is no fair sample either.
        labels = Labels.of(
            [match.label.label for match in outcome.matches],
            [match.label.feedback or match.is_correction for match in outcome.matches],
        )
        outcome.result = self.learn(unpack_rows(packed, self.settings.n_features), labels)

    def _dispatch(self, record: LogRecord, outcome: Outcome) -> None:
        match record:
            case Update():
                self._update(record, outcome)
            case Join():
                self.join(record, outcome)
            case Start():
                self.starts.setdefault(record.topic, record)
            case Pause():
                self.paused = record.paused
                if self.paused:
                    # They may be the very labels that the pause is meant to keep out.
                    self.counts.paused += self.late_labels.abandon_waiting()
            case Change():
                with _validating():
                    settings = record.overrides.live().applied_to(self.settings)
                self.model.change_settings(settings)
            case Stage():
                self._stage(record)
            case Switch():
                with _validating():
                    self._switch(record)
            case Create():
                pass

    def _update(self, update: Update, outcome: Outcome) -> None:
        floors = [self._watermark(origin) for origin in update.origins]
        with _validating():
            rows, labels, repeated = open_update(update, floors, self.settings.n_features)
        late = [late for late in update.late_labels if late.offset >= self._watermark(late.origin)]
        self.counts.repeated += repeated + len(update.late_labels) - len(late)
        for origin, floor, reached in zip(update.origins, floors, update.reached, strict=True):
            self.watermarks[origin] = max(floor, reached)
        if self.paused:
            self.counts.paused += len(late)
        else:
            waiting = (label for label in late if self.late_labels.offer(label, self.settings))
            outcome.newly_waiting = [label.id for label in waiting]
        outcome.result = self.learn(rows, labels)

    def _watermark(self, origin: Origin) -> int:
        return self.watermarks.get(origin, 0)

    def _stage(self, chunk: Stage) -> None:
        if chunk.index == 0 and chunk.deployment != self._deployment:
            self._deployment, self._staged = chunk.deployment, []
        # A resent chunk is ignored, and a missing one fails the checksum at the switch.
        if chunk.deployment == self._deployment and chunk.index == len(self._staged):
            if sum(map(len, self._staged)) + len(chunk.data) > MAX_SNAPSHOT_BYTES:
                raise _Invalid("the staged model is too large")
            self._staged.append(chunk.data)

    def _switch(self, switch: Switch) -> None:
        if switch.deployment != self._deployment:
            raise ValueError("another deployment came in between")
        data = b"".join(self._staged)
        if hashlib.sha256(data).hexdigest() != switch.checksum:
            raise ValueError("the staged model is incomplete")
        model = Model.restore(decode_snapshot(data).model)
        if model.settings.features != self.settings.features:
            raise ValueError("the model has other feature settings than the pipeline")
        model.change_settings(replace(self.settings, model=model.settings.model))
        model.inherit_budget(self.model)
        self.model, self._deployment, self._staged = model, "", []
        self.counts.deployments += 1
