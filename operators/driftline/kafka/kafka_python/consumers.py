"""`GroupConsumer` and `Reader` on kafka-python."""

import threading
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from kafka import OffsetAndMetadata, TopicPartition, errors
from kafka.util import ensure_valid_topic_name

from driftline.events.records import Partition, Records
from driftline.kafka import tuning
from driftline.kafka.client import Assignment, Commit, Unavailable
from driftline.kafka.failures import Code, Failure
from driftline.kafka.kafka_python import internals
from driftline.kafka.kafka_python.fetching import Fetching
from driftline.kafka.kafka_python.network import Network, describe
from driftline.kafka.tuning import milliseconds

_LEAVE_TIMEOUT_MS = 2000
# confluent-kafka stores commit metadata as a C string, and reads past the end of any other.
_NUL = "\0"


class KafkaPythonConsumer:
    """Joins on the library's I/O thread, but changes its `Assignment` only in `poll` and `hold`."""

    def __init__(
        self, consumer: Any, network: Network, topics: Sequence[str], headers: bool
    ) -> None:
        self._consumer = consumer
        self._manager = network.manager
        self._coordinator, self._subscription, _ = internals.parts(consumer)
        self._fetching = Fetching(consumer, network, headers, ahead=False)
        self._headers = headers
        self._name = f"group {self._coordinator.group_id!r}"
        self._reading = f"read {', '.join(map(repr, topics))} as {self._name}"
        self._assignment = Assignment(0, frozenset())
        self._paused: frozenset[Partition] = frozenset()
        self._patience_ms = milliseconds(tuning.REQUEST_TIMEOUT / 2)
        self._join: Any = None
        self._joined = threading.Event()
        _check_names(consumer, topics)
        consumer.subscribe(list(topics))

    def poll(self, max_records: int, timeout: float) -> Records:
        with _translated(self._reading):
            if self._is_settled(timeout):
                return self._fetching.take(max_records, timeout)
        return Records(headers=[] if self._headers else None)

    def hold(self) -> None:
        with _translated(self._reading):
            self._is_settled(0)

    def pause(self, partitions: Collection[Partition]) -> None:
        wanted = self._assignment.partitions.intersection(partitions)
        self._consumer.resume(*map(TopicPartition._make, self._paused - wanted))
        self._consumer.pause(*map(TopicPartition._make, wanted - self._paused))
        if wanted != self._paused:
            self._fetching.note_pause()
        self._paused = wanted

    def assignment(self) -> Assignment:
        return self._assignment

    def seek(self, offsets: Mapping[Partition, int]) -> None:
        for partition in offsets.keys() & self._assignment.partitions:
            self._consumer.seek(TopicPartition(*partition), offsets[partition])

    def positions(self) -> dict[Partition, int]:
        known = self._subscription.all_consumed_offsets()
        return {owned: known[owned].offset for owned in self._assignment.partitions & known.keys()}

    def committed(self, partitions: Collection[Partition]) -> dict[Partition, Commit]:
        wanted = [TopicPartition(*partition) for partition in partitions]
        with _translated(f"read the offsets of {self._name}"):
            return as_commits(self._manager.run(self._fetch_commits, wanted))

    def commit(self, commits: Mapping[Partition, Commit]) -> bool:
        if not commits.keys() <= self._assignment.partitions:
            return False
        offsets = {
            TopicPartition(*partition): OffsetAndMetadata(commit.offset, commit.metadata + _NUL, -1)
            for partition, commit in commits.items()
        }
        with suppress(Unavailable), _translated(f"commit as {self._name}"):
            self._consumer.commit(offsets, timeout_ms=self._patience_ms)
            return True
        return False

    def close(self) -> None:
        self._consumer.close(autocommit=False, timeout_ms=_LEAVE_TIMEOUT_MS)

    def _is_settled(self, timeout: float) -> bool:
        """Take the next step of a rebalance. Return True if there was none to take."""
        self._fetching.check_access()
        if self._join is None:
            if not self._coordinator.need_rejoin():
                self._coordinator.poll_heartbeat()
                return True
            if self._assignment.partitions:
                self._own(())
            self._joined.clear()
            self._join = self._manager.call_soon(self._rejoin)
            self._join.add_both(lambda _: self._joined.set())
        if self._joined.wait(timeout):
            join, self._join = self._join, None
            if join.failed():
                raise join.exception
            self._own(self._subscription.assigned_partitions())
        return False

    def _own(self, partitions: Collection[Any]) -> None:
        self.pause(())
        owned = frozenset(map(Partition._make, partitions))
        self._assignment = Assignment(self._assignment.epoch + 1, owned)

    async def _rejoin(self) -> None:
        """Join, however long it takes, and start every partition at the group's commit."""
        self._coordinator.request_rejoin()
        self._subscription.assign_from_subscribed([])
        while True:
            with suppress(errors.RetriableError):
                # As the leader we would otherwise share out the partitions that we last saw.
                await self._manager.cluster.request_update()
                if await self._coordinator.ensure_active_group_async():
                    commits = await self._fetch_commits(self._subscription.assigned_partitions())
                    break
            await self._manager.loop.sleep(0.1)
        for partition, commit in commits.items():
            self._subscription.seek(partition, commit.offset)
        self._subscription.reset_missing_positions()

    async def _fetch_commits(self, partitions: Collection[Any]) -> Any:
        internals.forget_offset_requests(self._coordinator)
        return await self._coordinator.fetch_committed_offsets_async(partitions, self._patience_ms)


class KafkaPythonReader:
    def __init__(
        self, consumer: Any, network: Network, topic: str, partition: int, headers: bool
    ) -> None:
        self._consumer = consumer
        self._partition = TopicPartition(topic, partition)
        self._subscription = internals.parts(consumer).subscription
        self._fetching = Fetching(consumer, network, headers, ahead=True)
        self._out_of_range = False
        _check_names(consumer, [topic])
        consumer.assign([self._partition])

    def seek(self, offset: int) -> None:
        self._consumer.seek(self._partition, offset)
        self._out_of_range = False

    def poll(self, timeout: float) -> Records:
        with _translated(f"read topic {self._partition.topic!r} at offset {self.position()}"):
            try:
                if not self._out_of_range:
                    return self._fetching.take(tuning.READER_RECORDS, timeout)
            except (errors.OffsetOutOfRangeError, errors.LogTruncationError):
                self._out_of_range = True  # The library would read on after a truncation.
            raise errors.OffsetOutOfRangeError

    def position(self) -> int:
        position = self._subscription.position(self._partition)
        return int(position.offset) if position else 0

    def close(self) -> None:
        self._consumer.close(autocommit=False)


def as_commits(offsets: Mapping[Any, Any]) -> dict[Partition, Commit]:
    return {
        Partition(*partition): Commit(commit.offset, (commit.metadata or "").removesuffix(_NUL))
        for partition, commit in offsets.items()
        if commit.offset >= 0
    }


def _check_names(consumer: Any, topics: Sequence[str]) -> None:
    for topic in topics:
        try:
            ensure_valid_topic_name(topic)
        except ValueError:
            consumer.close()
            raise Failure(Code.INVALID_TOPIC, "invalid name").error(f"read {topic!r}") from None


@contextmanager
def _translated(action: str) -> Iterator[None]:
    try:
        yield
    except errors.KafkaError as error:
        raise describe(error).error(action) from None
