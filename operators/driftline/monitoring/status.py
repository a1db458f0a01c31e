"""A pipeline's state, read from Kafka alone."""

from datetime import UTC, datetime
from typing import Any

from msgspec.structs import asdict

from driftline.events.records import Partition
from driftline.kafka.client import Admin
from driftline.replication.replica import Replica
from driftline.replication.snapshot_store import Manifest


def describe_pipeline(admin: Admin, replica: Replica) -> dict[str, Any]:
    fold, model = replica.fold, replica.fold.model
    lags = _lags(admin, replica)
    snapshots = replica.store.whole()
    return {
        "pipeline": replica.names.pipeline,
        "workers": [
            {
                "client_id": member.client_id,
                "host": member.host,
                "partitions": [f"{topic}:{number}" for topic, number in sorted(member.partitions)],
                "lag": sum(lags.get(partition, 0) for partition in member.partitions),
            }
            for member in admin.group_members(replica.names.group)
        ],
        "lag": sum(lags.values()),
        "model_version": fold.version,
        "learned": model.learned,
        "classes": list(model.classes),
        "recent_accuracy": model.contest.recent_accuracy,
        "paused": fold.paused,
        "drift_alarms": fold.counts.alarms,
        "drift_promotions": fold.counts.promotions,
        "settings": fold.settings.options(),
        "late_labels": asdict(fold.late_labels.counts) if fold.settings.label_window else None,
        "budget": model.budget.summary() if model.budget else None,
        "last_snapshot": describe_snapshot(snapshots[-1]) if snapshots else None,
    }


def describe_snapshot(manifest: Manifest) -> dict[str, Any]:
    return {
        "model_version": manifest.model_version,
        "learned": manifest.learned,
        "written_at": datetime.fromtimestamp(manifest.written_at, UTC).isoformat("T", "seconds"),
        "size_bytes": manifest.size,
    }


def _lags(admin: Admin, replica: Replica) -> dict[Partition, int]:
    commits = admin.group_commits(replica.names.group)
    partitions = [
        Partition(name, number)
        for name in replica.fold.starts
        if (topic := admin.topic(name))
        for number in range(topic.partitions)
    ]
    if not partitions:
        return {}
    starts, lags = admin.start_offsets(partitions), {}
    for partition, end in admin.end_offsets(partitions).items():
        first = replica.fold.starts[partition.topic].offsets.get(partition.number, 0)
        position = commits[partition].offset if partition in commits else first
        lags[partition] = max(0, end - max(position, starts[partition]))
    return lags
