"""What one worker does for the whole pipeline: snapshots, trimming the log, drift events."""

import logging
import re
from collections.abc import Mapping, Sequence
from contextlib import closing

import msgspec

from driftline.events.records import Partition
from driftline.fold.log import Origin
from driftline.fold.snapshots import DriftEvent, Snapshot
from driftline.kafka.client import Admin, Cluster, Forbidden, Producer
from driftline.kafka.topics import Names
from driftline.kafka.transfer import confirm_all, read_until
from driftline.replication.commit_note import CommitNote
from driftline.replication.retention import RECENT
from driftline.replication.snapshot_store import Manifest, SnapshotStore

log = logging.getLogger(__name__)


class Maintenance:
    """Writes snapshots and bookmarks, trims the log and publishes drift events.

    Its calls block, and may raise `KafkaError`. Two at once only repeat each other.
    """

    def __init__(
        self, cluster: Cluster, admin: Admin, producer: Producer, names: Names, log_id: str
    ) -> None:
        self.newest: Manifest | None = None
        self._cluster = cluster
        self._admin = admin
        self._producer = producer
        self._names = names
        self._log_id = log_id
        self._store = SnapshotStore(cluster, admin, names.snapshots)
        self._may_trim = True

    def refresh(self) -> list[Manifest]:
        """Read what any worker has written, and return this log's whole snapshots."""
        self._store.refresh()
        whole = [manifest for manifest in self._store.whole() if manifest.log_id == self._log_id]
        self.newest = whole[-1] if whole else None
        return whole

    def save(self, snapshot: Snapshot, now: float) -> bool:
        """Write a snapshot unless one as new exists, then drop what it makes needless."""
        self.refresh()
        if self.newest and self.newest.model_version >= snapshot.model_version:
            return False
        manifest = self._store.write(self._producer, snapshot, now)
        log.debug("Wrote snapshot %d, of %d bytes.", manifest.model_version, manifest.size)
        whole = self.refresh()
        self._store.prune(self._producer, now)
        if len(whole) >= RECENT and self._may_trim:
            self._trim(whole[-RECENT].model_version)
        return True

    def save_bookmark(self, topic_ids: Mapping[str, str]) -> None:
        self.refresh()
        offsets = {
            Origin(topic_id, partition.number): commit.offset
            for partition, commit in self._admin.group_commits(self._names.group).items()
            if (topic_id := topic_ids.get(partition.topic))
            and CommitNote.of(commit).topic_id == topic_id
        }
        self._store.write_bookmark(self._producer, offsets)

    def announce(self, events: Sequence[DriftEvent]) -> None:
        """Publish those of the fold's drift events that no worker has published yet."""
        self.refresh()
        # The topic forgets old events, and the store's note is missing after a crash.
        last = max(self._store.announced.get(self._log_id, 0), self._last_on_topic())
        for event in events:
            if event.sequence > last:
                key = f"{self._log_id}/{event.sequence}".encode()
                self._producer.append(self._names.drift, msgspec.json.encode(event), key=key)
                confirm_all(self._producer)
                last = event.sequence
        self._store.write_announced(self._producer, self._log_id, last)

    def _last_on_topic(self) -> int:
        partition = Partition(self._names.drift, 0)
        end = self._admin.end_offsets([partition])[partition]
        if self._admin.start_offsets([partition])[partition] == end:
            return 0
        with closing(self._cluster.reader(partition.topic)) as reader:
            reader.seek(end - 1)
            keys = [key for batch in read_until(reader, end, partition.topic) for key in batch.keys]
        own = re.compile(re.escape(self._log_id.encode()) + rb"/(\d{1,18})")
        return max(
            (int(found[1]) for key in keys if (found := own.fullmatch(key or b""))), default=0
        )

    def _trim(self, before: int) -> None:
        try:
            self._admin.delete_records(self._names.log, before)
        except Forbidden as error:
            self._may_trim = False
            log.warning("The log will grow without bound, as it may not be trimmed. %s", error)
