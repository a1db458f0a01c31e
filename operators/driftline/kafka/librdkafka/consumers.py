"""`GroupConsumer` and `Reader` on librdkafka."""

import time
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any

from confluent_kafka import KafkaException, TopicPartition

from driftline.events.records import Partition, Records
from driftline.kafka import tuning
from driftline.kafka.client import Assignment, Commit, OutOfRange, Unavailable
from driftline.kafka.failures import Code
from driftline.kafka.librdkafka.fetching import Fetching
from driftline.kafka.librdkafka.handles import Opener, describe
from driftline.kafka.tuning import milliseconds

_SEEK_RETRY_PAUSE = 0.005
_LOOKUP_TIMEOUT = 2.0


class LibrdkafkaConsumer:
    def __init__(
        self,
        opener: Opener,
        group: str,
        topics: Sequence[str],
        session_timeout: float,
        headers: bool,
    ) -> None:
        config = {
            "group.id": group,
            "group.protocol": "classic",
            "partition.assignment.strategy": "roundrobin",
            "auto.offset.reset": "earliest",
            "fetch.wait.max.ms": 100,  # A partition that is resumed awaits the fetch under way.
            "on_commit": self._on_commit,
            "session.timeout.ms": milliseconds(session_timeout),
            "heartbeat.interval.ms": milliseconds(session_timeout / tuning.HEARTBEATS_PER_SESSION),
        }
        self._fetching = Fetching(opener, config, headers)
        self._consumer = self._fetching.consumer
        self._headers = headers
        self._name = f"group {group!r}"
        self._reading = f"read {', '.join(map(repr, topics))} as {self._name}"
        self._assignment = Assignment(0, frozenset())
        self._seeks: dict[Partition, int] = {}
        self._consumer.subscribe(
            list(topics),
            on_assign=lambda _, granted: self._own(granted),
            on_revoke=lambda _, _revoked: self._own(()),
        )

    def poll(self, max_records: int, timeout: float) -> Records:
        deadline = time.monotonic() + timeout
        while self._seeks and time.monotonic() < deadline:
            time.sleep(_SEEK_RETRY_PAUSE)
            self.hold()
        if self._seeks:
            self.hold()
            return Records(headers=[] if self._headers else None)
        records = self._fetching.take(max_records, deadline - time.monotonic())
        self._raise_lasting_failure()
        return records

    def hold(self) -> None:
        self._fetching.serve()
        self._try_seeks()
        self._raise_lasting_failure()

    def pause(self, partitions: Collection[Partition]) -> None:
        self._fetching.paused = self._assignment.partitions.intersection(partitions)

    def assignment(self) -> Assignment:
        return self._assignment

    def seek(self, offsets: Mapping[Partition, int]) -> None:
        self._seeks |= {at: offsets[at] for at in offsets.keys() & self._assignment.partitions}
        self._try_seeks()

    def positions(self) -> dict[Partition, int]:
        reached = self._fetching.positions
        return {
            at: reached[at] for at in self._assignment.partitions if at in reached
        } | self._seeks

    def committed(self, partitions: Collection[Partition]) -> dict[Partition, Commit]:
        if not partitions:
            return {}
        wanted = [TopicPartition(*partition) for partition in partitions]
        try:
            return as_commits(self._consumer.committed(wanted, tuning.REQUEST_TIMEOUT / 2))
        except KafkaException as error:
            raise describe(error.args[0]).error(f"read the offsets of {self._name}") from None

    def commit(self, commits: Mapping[Partition, Commit]) -> bool:
        if not commits.keys() <= self._assignment.partitions:
            return False
        offsets = [TopicPartition(*partition, *commit) for partition, commit in commits.items()]
        # A synchronous commit has no deadline, and waits as long as a broker hangs. So send it
        # and read it back: one connection carries both, in order.
        try:
            if offsets:
                self._consumer.commit(offsets=offsets, asynchronous=True)
            return self.committed(commits) == commits
        except (KafkaException, Unavailable):
            return False

    def close(self) -> None:
        self._fetching.close()

    def _own(self, partitions: Iterable[Any]) -> None:
        self._assignment = Assignment(self._assignment.epoch + 1, as_partitions(partitions))
        self._seeks.clear()
        self._fetching.restart()

    def _on_commit(self, error: Any, _offsets: object) -> None:
        if error is not None:
            self._fetching.failures.append(describe(error))

    def _try_seeks(self) -> None:
        """Seek where possible. A new partition refuses until the library has fetched its commit."""
        for partition, offset in list(self._seeks.items()):
            try:
                self._fetching.buffer.drop(partition)
                self._consumer.seek(TopicPartition(*partition, offset))
            except KafkaException:
                continue
            self._fetching.positions[partition] = self._seeks.pop(partition)

    def _raise_lasting_failure(self) -> None:
        while self._fetching.failures:
            problem = self._fetching.failures.pop().error(self._reading)
            if not isinstance(problem, Unavailable | OutOfRange):
                raise problem


class LibrdkafkaReader:
    def __init__(self, opener: Opener, topic: str, partition: int, headers: bool) -> None:
        # The binding insists on a group. It is never joined, and needs no ACL.
        config = {"group.id": "driftline-reader", "auto.offset.reset": "error"}
        self._fetching = Fetching(opener, config, headers)
        self._partition = Partition(topic, partition)
        # For a topic that it may not see, the library would just keep waiting.
        with suppress(KafkaException):
            if (
                error := self._fetching.consumer.list_topics(topic, _LOOKUP_TIMEOUT)
                .topics[topic]
                .error
            ):
                problem = describe(error).error(f"read topic {topic!r}")
                if not isinstance(problem, Unavailable):
                    self.close()
                    raise problem

    def seek(self, offset: int) -> None:
        self._fetching.consumer.assign([TopicPartition(*self._partition, offset)])
        self._fetching.failures.clear()
        self._fetching.positions[self._partition] = offset

    def poll(self, timeout: float) -> Records:
        self._raise_lasting_failure()
        records = self._fetching.take(tuning.READER_RECORDS, timeout)
        if not records:
            self._raise_lasting_failure()
        return records

    def position(self) -> int:
        return self._fetching.positions.get(self._partition, 0)

    def close(self) -> None:
        self._fetching.close()

    def _raise_lasting_failure(self) -> None:
        """Raise until the next seek, since the library reports once and then stays silent."""
        for failure in self._fetching.failures:
            action = f"read topic {self._partition.topic!r} at offset {self.position()}"
            problem = failure.error(action)
            about_group = failure.code == Code.GROUP_AUTHORIZATION_FAILED
            if not isinstance(problem, Unavailable) and not about_group:
                raise problem
        self._fetching.failures.clear()


def as_partitions(partitions: Iterable[Any]) -> frozenset[Partition]:
    return frozenset(Partition(at.topic, at.partition) for at in partitions)


def as_commits(partitions: Sequence[Any]) -> dict[Partition, Commit]:
    _check_each(partitions)
    return {
        Partition(at.topic, at.partition): Commit(at.offset, _metadata(at))
        for at in partitions
        if at.offset >= 0
    }


def _metadata(partition: Any) -> str:
    try:
        return partition.metadata or ""
    except UnicodeDecodeError:  # The binding reads past another program's text, which has no NUL.
        return ""


def _check_each(partitions: Sequence[Any]) -> None:
    """Raise for a single partition's error: the library raises only if all of them failed."""
    for partition in partitions:
        if partition.error is not None:
            raise KafkaException(partition.error)
