"""The topics of a pipeline: their names, the settings they need, and how they are set up."""

import logging
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from driftline.errors import SettingsError
from driftline.events.records import Partition
from driftline.kafka.client import Admin, Forbidden, SettingRefused, Topic, Unsupported

log = logging.getLogger(__name__)

_LEGAL_NAME = re.compile(r"[A-Za-z0-9._-]{1,249}")
_MESSAGE_BYTES = "max.message.bytes"
_MIN_MESSAGE_BYTES = 1_000_000
# The usual defaults, so a cluster that forbids setting them may well have them.
_DURABLE = {"unclean.leader.election.enable": "false", _MESSAGE_BYTES: "1048588"}
# Only closed segments are deleted or compacted, and by default one closes after a week.
_ROLLING = {"segment.ms": "600000", "segment.bytes": str(128 << 20)}
# A cluster's default may be to keep everything. Only closed segments expire.
EXPIRING = {"retention.ms": str(7 * 86_400_000), "segment.ms": str(86_400_000)}
"""The settings of a new topic that holds users' content."""
REVIEWERS = 12
"""The partitions of a new review topic, and so how many can share its queue at once."""
ROLES = (
    "predictions",
    "dead_letter",
    "drift",
    "updates",
    "snapshots",
    "review",
    "labels",
    "activity",
)


class TopicSpec(NamedTuple):
    """An existing topic must have the `required` settings; `advised` ones only go on a new one."""

    name: str
    partitions: int | None
    """None if any number will do."""
    required: Mapping[str, str]
    advised: Mapping[str, str]


@dataclass(frozen=True)
class Names:
    """A pipeline's name, its consumer group and the topics that it writes."""

    pipeline: str
    group: str
    predictions: str
    dead_letter: str
    drift: str
    updates: str
    snapshots: str
    review: str
    labels: str
    activity: str
    given: frozenset[str] = field(default=frozenset(), compare=False)
    """The roles that a flag named. The pipeline's log may name the others."""

    @classmethod
    def of(cls, pipeline: str, **overrides: str | None) -> "Names":
        names = {role: f"{pipeline}.{role.replace('_', '-')}" for role in ROLES}
        given = {role: name for role, name in overrides.items() if name}
        return cls(pipeline, **({"group": pipeline} | names | given), given=frozenset(given))

    def filled_from(self, stored: Mapping[str, str]) -> "Names":
        missing: dict[str, Any] = {r: name for r, name in stored.items() if r not in self.given}
        return replace(self, **missing)

    def __post_init__(self) -> None:
        check_topic_name(self.pipeline)
        _check_names(self.specs())

    @property
    def log(self) -> Partition:
        return Partition(self.updates, 0)

    def specs(self) -> list[TopicSpec]:
        """Return the topics that every pipeline needs."""
        # The workers trim the log themselves, once snapshots cover it.
        kept = {"cleanup.policy": "delete", "retention.ms": "-1", "retention.bytes": "-1"}
        compacted = _ROLLING | {"min.cleanable.dirty.ratio": "0.1"}
        return [
            TopicSpec(self.predictions, None, {}, EXPIRING),
            TopicSpec(self.dead_letter, None, {}, EXPIRING),
            TopicSpec(self.drift, None, {}, {}),
            TopicSpec(self.updates, 1, kept | _DURABLE, _ROLLING),
            TopicSpec(self.snapshots, 1, {"cleanup.policy": "compact"} | _DURABLE, compacted),
        ]

    def review_specs(self) -> list[TopicSpec]:
        """Return the further topics of a pipeline that asks for labels."""
        specs = [
            TopicSpec(self.review, None, {}, EXPIRING),
            TopicSpec(self.labels, None, {}, EXPIRING),
        ]
        _check_names(self.specs() + specs)
        return specs

    def activity_specs(self) -> list[TopicSpec]:
        """Return the further topic of a pipeline that has entities."""
        # Workers trim it behind their checkpoints, and write one at least daily.
        advised = EXPIRING | {"retention.bytes": "-1"} | _ROLLING
        specs = [TopicSpec(self.activity, 1, {"cleanup.policy": "delete"} | _DURABLE, advised)]
        _check_names(self.specs() + specs)
        return specs


def _check_names(specs: Sequence[TopicSpec]) -> None:
    topics = [spec.name for spec in specs]
    for name in topics:
        check_topic_name(name)
    if len(set(topics)) < len(topics):
        raise SettingsError(f"Each of a pipeline's topics needs a name of its own: {topics}.")


def check_topic_name(name: str) -> None:
    if not _LEGAL_NAME.fullmatch(name) or name in (".", ".."):
        raise SettingsError(
            f"{name!r} cannot name a topic. Use up to 249 letters, digits, '.', '_' and '-'."
        )


def find_inputs(admin: Admin, names: Names, inputs: Sequence[str]) -> dict[str, Topic]:
    """Describe the input topics, which must exist."""
    found = {}
    for name in inputs:
        check_topic_name(name)
        if any(name == spec.name for spec in names.specs()):
            raise SettingsError(
                f"--input {name} is an output of this pipeline. Name another topic."
            )
        if (topic := admin.topic(name)) is None:
            raise SettingsError(
                f"The input topic {name!r} does not exist. Check --input, or create the topic, "
                f"as `driftline send --topic {name} --create-topic 6` does."
            )
        found[name] = topic
    return found


def set_up(
    admin: Admin,
    names: Names,
    specs: Sequence[TopicSpec],
    partitions: int = 1,
    *,
    replicas: int = 1,
) -> None:
    """Create the missing topics, and check those that exist without altering them.

    New predictions get `partitions`. A new log and new snapshots get at least `replicas`.
    """
    counts = {names.review: REVIEWERS} | {spec.name: 1 for spec in names.specs()}
    counts[names.predictions] = partitions
    for spec in specs:
        if topic := admin.topic(spec.name):
            _check(admin, spec, topic)
            continue
        count = counts.get(spec.name, 1)
        try:
            create(admin, spec, count, replicas if spec.required else 1)
        except Forbidden as error:
            raise Forbidden(
                f"The topic {spec.name!r} is missing and cannot be created. {error} "
                f"`driftline topics --name {names.pipeline}` lists what an administrator must make."
            ) from None


def create(admin: Admin, spec: TopicSpec, partitions: int, replicas: int = 1) -> None:
    """Create a topic, without those settings that the cluster refuses and the model can spare."""
    wanted = {**spec.required, **spec.advised}
    config, refusal = wanted, None
    while True:
        try:
            admin.create_topic(spec.name, partitions, config, replicas=replicas)
            break
        except SettingRefused as error:
            spare = [key for key in config if key in spec.advised or key in _DURABLE]
            named = [key for key in spare if key in str(error)]
            if not (dropped := named or [key for key in spare if key in spec.advised] or spare):
                raise
            config, refusal = {key: config[key] for key in config if key not in dropped}, error
    if refusal:
        missing = ", ".join(key for key in wanted if key not in config)
        log.warning("The topic %s was made without %s. %s", spec.name, missing, refusal)
        _check(admin, spec, Topic("", partitions))


def _check(admin: Admin, spec: TopicSpec, topic: Topic) -> None:
    if spec.partitions not in (None, topic.partitions):
        raise SettingsError(
            f"The topic {spec.name!r} has {topic.partitions} partitions, but its order matters, so "
            f"it needs {spec.partitions}. Make it again with {spec.partitions}, or name another."
        )
    try:
        config = admin.topic_config(spec.name) if spec.required else {}
    except (Forbidden, Unsupported) as error:
        log.warning("The settings of %s were not checked. %s", spec.name, error)
        return
    wrong = {
        key: needed
        for key, needed in spec.required.items()
        if key in config and not _satisfies(key, config[key], needed)
    }
    if wrong:
        found = ", ".join(f"{key}={config[key]}" for key in wrong)
        fix = ",".join(f"{key}={needed}" for key, needed in wrong.items())
        raise SettingsError(
            f"The topic {spec.name!r} has {found}, with which the model could be lost. Change it: "
            f"kafka-configs --alter --topic {spec.name} --add-config {fix}"
        )


def _satisfies(key: str, found: str, needed: str) -> bool:
    return int(found) >= _MIN_MESSAGE_BYTES if key == _MESSAGE_BYTES else found == needed
