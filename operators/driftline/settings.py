"""The settings of a pipeline. They are in its log, so that every replica folds alike."""

import math
from collections.abc import Mapping, Sequence
from typing import Annotated

import msgspec
from msgspec.structs import asdict, replace

from driftline.errors import NewerFormat
from driftline.events.fields import EVENT_FIELDS, FieldMapping, merge_mappings
from driftline.events.labels import Label
from driftline.events.limits import MAX_CLASSES
from driftline.features.spec import VERSIONS, FeatureSpec
from driftline.models.spec import ModelSpec

FORMAT = 3
"""The version of all that this release writes: log records, snapshots and model files."""

MIN_FPR = 0.0001
MAX_LABEL_CAPACITY = 5_000_000
REVIEW_WINDOW_SECONDS = 86_400.0

USUAL_BENIGN_NAMES = frozenset(
    ("ham", "benign", "legit", "legitimate", "good", "clean", "safe", "ok", "normal", "0", "false")
)
_MORE_BENIGN_NAMES = frozenset(
    {"accept", "accepted", "allow", "allowed", "approve", "approved", "genuine", "keep", "kept"}
)
_USUAL_BAD_NAMES = frozenset(
    {"abuse", "bad", "fraud", "junk", "malicious", "malware", "phish", "phishing", "scam", "spam"}
    | {"block", "blocked", "reject", "rejected", "remove", "removed", "toxic"}
)

LIVE = (
    *("max_fpr", "benign", "label_window", "label_capacity"),
    *("audit_rate", "review_rate", "history", "history_mb", "entity", "time", "labels"),
)
"""The settings that may change once a model exists."""

AuditKey = Annotated[bytes, msgspec.Meta(max_length=64)]


class Behaviour(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """What the fold does that older releases did not. An old log is folded as it was served,
    and its migration record turns all of this on.
    """

    bookkeeping: bool = True
    """Count samples, labellers and commands, distrust biased samples, and drop stalled deploys."""
    corrected_budget: bool = True
    """Correct the threshold after each benign sample, and so rescore the kept rows less often."""
    prompt_budget: bool = True
    """After a change of model, set the threshold anew at each check until its rows are fresh."""
    feature_changes: bool = True
    """Accept a deployment whose features differ from the pipeline's."""
    label_disorder: bool = True
    """Tolerate late labels that are stamped in the future, or come out of their events' order."""
    quarantine: bool = True
    """Hold back suspect labels, and those of a pause, until they are released."""
    answers_after_feedback: bool = True
    """Count an event's first label that is not feedback as a sample, though feedback came first."""
    exact_joins: bool = True
    """Hold or name a late label whose id came with two contents."""
    repeat_filter: bool = True
    """Learn a labelled event once, however often its producer sends it."""
    resendable_labels: bool = True
    """Learn the labels that a rollback or a deployment discarded, if they are sent again."""


class Settings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """All that the fold needs besides the log. A rate or a window of 0 means off."""

    model: ModelSpec = ModelSpec()
    features: FeatureSpec = FeatureSpec()
    level: int = msgspec.field(default=FORMAT, name="fold_version")
    """The format that the pipeline was last migrated to. Only `fold.migrations` compares it."""
    behaviour: Behaviour = Behaviour()
    max_fpr: float = 0.0
    benign: str = ""
    label_window: float = 0.0
    label_capacity: int = 200_000
    audit_rate: float = 0.0
    review_rate: float = 0.0
    audit_key: AuditKey = b""
    history: float = 0.0
    history_mb: int = 4096
    labels: tuple[Label, ...] = ()
    """The declared classes. With none, labels make their own."""
    fields: FieldMapping = ()
    """The `--field` flags that the model is trained with. The fold only keeps them."""
    review_rules: bool = False
    """Whether a rule of the pipeline's policy sends events to review."""

    @property
    def n_features(self) -> int:
        return 1 << self.features.bits

    @property
    def entity(self) -> tuple[str, ...]:
        return tuple(map("=".join, self.features.entities))

    @property
    def time(self) -> str:
        return self.features.time

    @property
    def asks_for_labels(self) -> bool:
        """Whether Driftline chooses what is labelled, so that only its audits are samples."""
        return self.audit_rate > 0 or self.review_rate > 0

    @property
    def has_review_queue(self) -> bool:
        """Whether late labels may be answers, which are samples only if an audit drew them."""
        return self.asks_for_labels or self.review_rules

    def options(self) -> dict[str, object]:
        """Return the settings that have a flag, under the names of `Overrides`."""
        return asdict(self.model) | {name: getattr(self, name) for name in LIVE}

    def with_fields(self, flags: FieldMapping) -> "Settings":
        """Return these settings with the flags in place of the stored sources, field by field."""
        return replace(self, fields=merge_mappings(flags, self.fields))

    def for_live_traffic(self) -> "Settings":
        """Return these settings with a label window, if answers to reviews would lack one."""
        if self.has_review_queue and not self.label_window:
            return replace(self, label_window=REVIEW_WINDOW_SECONDS)
        return self

    def check(self) -> None:
        """Raise `ValueError` for a value out of range, or `NewerFormat`."""
        if self.features.version > VERSIONS[-1]:
            raise NewerFormat.of("The featurizer", self.features.version, VERSIONS[-1])
        self.model.check()
        self.features.check()
        self._check_ranges()
        self._check_labels()
        if not all(name in EVENT_FIELDS and source for name, source in self.fields):
            raise ValueError("its field mapping is not FIELD=SOURCE")

    def _check_labels(self) -> None:
        if self.labels and not 2 <= len(set(self.labels)) == len(self.labels) <= MAX_CLASSES:
            raise ValueError(
                f"--labels takes from 2 to {MAX_CLASSES} different labels, as in ham,spam; "
                f"got {','.join(self.labels)}"
            )
        if self.labels and self.benign and self.benign not in self.labels:
            raise ValueError(f"--benign {self.benign} is not among --labels. Add it there")

    def _check_ranges(self) -> None:
        if self.max_fpr and not MIN_FPR <= self.max_fpr <= 0.5:
            raise ValueError(
                f"--max-fpr is a share from {MIN_FPR} to 0.5, such as 0.005, or 0 for no budget; "
                f"got {self.max_fpr}"
            )
        if self.max_fpr and not self.benign:
            raise ValueError("--max-fpr needs --benign LABEL, the label of the good events")
        for name in ("label_window", "history"):
            if not 0 <= (seconds := getattr(self, name)) < math.inf:
                raise ValueError(f"{flag_of(name)} is 0 or more seconds; got {seconds}")
        for name in ("audit_rate", "review_rate"):
            if not 0 <= (rate := getattr(self, name)) <= 1:
                raise ValueError(
                    f"{flag_of(name)} is a share from 0 to 1, such as 0.02; got {rate}"
                )
        if not 1 <= self.label_capacity <= MAX_LABEL_CAPACITY:
            raise ValueError(
                f"--label-capacity is from 1 to {MAX_LABEL_CAPACITY:,}; got {self.label_capacity}"
            )
        if not 1 <= self.history_mb < 2**40:
            raise ValueError(f"--history-mb is 1 or more megabytes; got {self.history_mb}")


def benign_label(settings: Settings, classes: Sequence[str]) -> str | None:
    """Return `--benign`, or else the one class that has a usual name for good events."""
    usual = USUAL_BENIGN_NAMES.intersection(classes)
    if not usual and settings.features.version >= 3:  # Older models must score as they did.
        usual = _MORE_BENIGN_NAMES.intersection(classes)
        if not usual and len(classes) == 2:
            usual = frozenset(classes) - _USUAL_BAD_NAMES
    return settings.benign or (min(usual) if len(usual) == 1 else None)


def flag_of(name: str) -> str:
    return "--" + name.replace("_", "-")


def describe_options(values: Mapping[str, object]) -> str:
    return ", ".join(f"{name}={value!r}" for name, value in values.items())
