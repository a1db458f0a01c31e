"""What Kafka still holds after an erasure, and for how long."""

from typing import NamedTuple

from driftline.fold.fold import Fold
from driftline.kafka.client import Admin, Forbidden, Unsupported
from driftline.kafka.topics import Names
from driftline.replication.inputs import input_topics
from driftline.replication.times import iso_time

# Without a history, the oldest snapshot that is kept is that of the seventh day with labels.
_OLDEST_SNAPSHOT_SECONDS = 7 * 86_400


class Remains(NamedTuple):
    topic: str
    holds: str
    until: str


def remains(admin: Admin, names: Names, fold: Fold, now: float) -> list[Remains]:
    held = dict.fromkeys(input_topics(fold), "the events") | {
        names.predictions: "ids, keys, signals and kept fields",
        names.dead_letter: "unreadable records",
        names.review: "the content of reviewed events",
        names.labels: "ids and labels, some with content",
        names.activity: "hashed values and counts",
    }
    found = [Remains(t, held[t], until) for t in held if (until := _expiry(admin, t, now))]
    span = fold.settings.history * 25 / 24 or _OLDEST_SNAPSHOT_SECONDS
    trimmed = f"about {iso_time(now + span)}, if labels keep coming"
    return [
        *found,
        Remains(names.updates, "ids, labels and hashed features", trimmed),
        Remains(names.snapshots, "earlier models", trimmed),
    ]


def _expiry(admin: Admin, topic: str, now: float) -> str | None:
    """Kafka deletes a segment once its last record has expired. None if there is no such topic."""
    try:
        if admin.topic(topic) is None:
            return None
        config = admin.topic_config(topic)
        retention, segment = int(config["retention.ms"]), int(config.get("segment.ms", 0))
    except (Forbidden, Unsupported, KeyError):
        return "unknown, as its settings cannot be read"
    if "delete" not in config.get("cleanup.policy", "delete"):
        return "their keys are deleted or written again"
    # Some write the largest number for "never".
    never = retention < 0 or retention + segment > 1e14
    return "for ever" if never else iso_time(now + (retention + segment) / 1000)
