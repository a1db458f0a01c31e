"""A pipeline's input topics as its log knows them, for commands that are not given them."""

from collections.abc import Mapping

from driftline.events.records import Partition
from driftline.fold.fold import Fold
from driftline.kafka.client import Admin
from driftline.labels.records import Origin
from driftline.replication.commit_note import CommitNote
from driftline.replication.identity import input_id, is_alias


def input_topics(fold: Fold) -> list[str]:
    return [name for name in fold.starts if not is_alias(name)]


def input_origins(admin: Admin, fold: Fold) -> dict[Partition, Origin]:
    """Return the partitions of the inputs that exist, each as the log names it."""
    return {
        Partition(name, number): Origin(input_id(name, topic, fold), number)
        for name in input_topics(fold)
        if (topic := admin.topic(name))
        for number in range(topic.partitions)
    }


def committed(admin: Admin, group: str, origins: Mapping[Partition, Origin]) -> dict[Origin, int]:
    """Return the workers' commits. The log has every label below them."""
    return {
        origins[partition]: commit.offset
        for partition, commit in admin.group_commits(group).items()
        if partition in origins
        and CommitNote.of(commit).topic_id in (None, origins[partition].topic_id)
    }
