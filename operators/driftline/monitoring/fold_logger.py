"""What an operator should hear about the log: drift, commands, bad records, replicas apart."""

import logging
from collections import OrderedDict

from driftline.classifier.results import LearnResult
from driftline.clock import Clock
from driftline.events.fields import describe_mapping
from driftline.events.limits import MAX_CLASSES
from driftline.fold.fold import Fold, Outcome
from driftline.fold.log import (
    ApplyPolicy,
    Change,
    Pause,
    Resolve,
    Rollback,
    Switch,
    TakeBack,
    Unblock,
    Undo,
    Update,
    Upgrade,
)
from driftline.fold.policy_state import NO_BENIGN_LABEL
from driftline.labels.estimates import describe_bias
from driftline.labels.held import Reason
from driftline.monitoring import metric_definitions as m
from driftline.monitoring.metrics import Metrics
from driftline.monitoring.throttle import ThrottledLog
from driftline.settings import benign_label, describe_options

log = logging.getLogger(__name__)

_DIGESTS_KEPT = 1024
_ONE_CLASS_TOO_LONG = 100


class FoldLogger:
    """Logs what each record did. Troubles that repeat are logged now and then."""

    def __init__(self, metrics: Metrics, clock: Clock) -> None:
        self._metrics = metrics
        self._digests: OrderedDict[int, int] = OrderedDict()
        self._records, self._replicas, self._classes = (ThrottledLog(log, clock) for _ in range(3))
        self._held = ThrottledLog(log, clock)
        self._contested: int | None = None
        self._bias: tuple[str, str] | None = None

    def follow(self, fold: Fold, outcome: Outcome) -> None:
        self._digests[fold.version] = fold.digest
        if len(self._digests) > _DIGESTS_KEPT:
            self._digests.popitem(last=False)
        if outcome.refusal:
            self._records.warning(f"Skipped log record {fold.version - 1}: {outcome.refusal}.")
            return
        for kind, _, learned, figures in outcome.result.drifts:
            log.info(
                "Drift %s after %d learned events: %s.", kind, learned, describe_options(figures)
            )
        self._check_classes(fold, outcome.result)
        self._check_bias(fold)
        self._check_contested(fold)
        if reasons := sorted(set(outcome.result.held.values()) - {Reason.PAUSED}):
            self._held.warning(f"Labels held: {', '.join(reasons)}. See `driftline quarantine`.")
        match outcome.record:
            case Update(writer_version=version, writer_digest=digest):
                self._compare(version, digest)
            case Pause(paused):
                log.info("Learning is %s.", "paused" if paused else "resumed")
            case Resolve(discard=discard, labels=labels):
                log.info("%s %d held labels.", "Discarded" if discard else "Released", labels)
            case Change(_, fields) if fields:
                log.info("The stored --field is %r.", describe_mapping(fold.settings.fields))
            case Change(overrides):
                log.info("Settings changed: %s.", describe_options(overrides.given()))
            case Upgrade():
                settings = fold.settings
                log.info("Format level %d, with --model %s.", settings.level, settings.model.model)
            case Switch():
                log.info("Switched to a model that has learned %d events.", fold.model.learned)
            case Rollback(version=version):
                log.info("Rolled back to the model of version %d.", version)
            case Undo(labels=labels):
                log.info("Undid %d labels; the model has learned %d.", labels, fold.model.learned)
            case TakeBack(version=version):
                log.info("Took back the undo of version %d.", version)
            case ApplyPolicy():
                log.info("A new policy decides from version %d.", fold.version)
            case Unblock(labeller):
                log.info("Labels by %r are accepted again.", labeller)

    def _check_bias(self, fold: Fold) -> None:
        before, self._bias = self._bias, fold.tally.bias
        if self._bias and not before:
            log.warning("%s", describe_bias(*self._bias, fold.settings))
        elif before and not self._bias:
            log.info("The labels pass for a fair sample again.")

    def _check_contested(self, fold: Fold) -> None:
        before, self._contested = self._contested, fold.late_labels.counts.contested
        if before is not None and self._contested > before:
            self._records.warning(
                f"The id {fold.late_labels.contested[-1]!r} came with other content after its "
                "label was learned. If the label was for that content, `driftline undo --id` takes "
                "it out. Give labels the prediction's source; `driftline status` lists such ids."
            )

    def _check_classes(self, fold: Fold, result: LearnResult) -> None:
        classes = fold.model.classes
        if fold.policy.current and len(classes) > 1 and not benign_label(fold.settings, classes):
            self._classes.warning(NO_BENIGN_LABEL)
        if not fold.paused and result.taken < result.rows:
            self._classes.warning(f"Not learning labels past the first {MAX_CLASSES} classes.")
        elif len(classes) == 1 and fold.model.learned >= _ONE_CLASS_TOO_LONG:
            self._classes.warning(
                "Predictions are null until two classes were seen, and every label so far is "
                f"{classes[0]!r}. Send labelled events of another class.",
            )

    def _compare(self, version: int, digest: int) -> None:
        if self._digests.get(version, digest) != digest:
            self._metrics.add(m.DIGEST_MISMATCHES, 1)
            self._replicas.warning(
                f"Another replica differs from this one at version {version}. Run one build on "
                "one type of CPU, and restart the odd worker.",
            )
