"""A pipeline's state, read from Kafka alone."""

import time
from collections.abc import Sequence
from typing import Any

from msgspec.structs import asdict

from driftline.events.records import Partition
from driftline.fold.fold import Fold
from driftline.fold.migrations import needs_migration
from driftline.kafka.client import CLIENT_ID, Admin, Member
from driftline.kafka.topics import Names


def describe_pipeline(
    admin: Admin, names: Names, fold: Fold, members: Sequence[Member]
) -> dict[str, Any]:
    now = round(time.time() * 1000)
    model, (lags, blocked) = fold.model, _lags(admin, names, fold)
    return {
        "pipeline": names.pipeline,
        "shadow_of": fold.following.pipeline if fold.following else None,
        "workers": [
            {
                "client_id": member.client_id if member.note is None else CLIENT_ID,
                "host": member.host,
                "partitions": [f"{topic}:{number}" for topic, number in sorted(member.partitions)],
                "lag": sum(lags.get(partition, 0) for partition in member.partitions),
            }
            for member in members
        ],
        "lag": sum(lags.values()),
        "behind_open_transactions": blocked,
        "level": fold.settings.level,
        "upgrade_available": needs_migration(fold.settings),
        "model_version": fold.version,
        "learned": model.learned,
        "classes": list(model.classes),
        "recent_accuracy": model.recent_accuracy if fold.has_samples(now) else None,
        "estimates": fold.estimates(now).summary(),
        "labels_are_biased": fold.tally.bias is not None,
        "paused": fold.paused,
        "quarantined": len(fold.quarantine),
        "quarantine": fold.quarantine.summary(),
        "drift_alarms": fold.counts.alarms,
        "drift_promotions": fold.counts.promotions,
        "settings": fold.settings.options(),
        "fields": list(map("=".join, fold.settings.fields)),
        "policy_version": fold.policy.current.version if fold.policy.current else None,
        "late_labels": asdict(fold.late_labels.counts) if fold.settings.label_window else None,
        "contested_ids": list(fold.late_labels.contested),
        "budget": _budget(fold, now),
    }


def _budget(fold: Fold, now: int) -> dict[str, float | None] | None:
    if fold.model.budget is None:
        return None
    summary = fold.model.budget.summary()
    return summary if fold.has_samples(now) else summary | {"false_positive_rate": None}


def _lags(admin: Admin, names: Names, fold: Fold) -> tuple[dict[Partition, int], int]:
    """Return each partition's lag, and how much of it all lies behind open transactions."""
    commits = admin.group_commits(names.group)
    partitions = [
        Partition(name, number)
        for name in fold.starts
        if (topic := admin.topic(name))
        for number in range(topic.partitions)
    ]
    if not partitions:
        return {}, 0
    starts, highs, lags = admin.start_offsets(partitions), admin.high_watermarks(partitions), {}
    for partition, end in highs.items():
        first = fold.starts[partition.topic].offsets.get(partition.number, 0)
        position = commits[partition].offset if partition in commits else first
        lags[partition] = max(0, end - max(position, starts[partition]))
    ends = admin.end_offsets(partitions)
    return lags, sum(max(0, highs[partition] - end) for partition, end in ends.items())
