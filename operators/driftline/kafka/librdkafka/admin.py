"""`Admin` on librdkafka.

The library's admin calls to a group's coordinator can end the process. If one times out while the
coordinator is sought, and is answered later, it is freed twice (librdkafka issues 3663 and 4605,
pull request 5397). An answer of NOT_COORDINATOR has crashed it too (issue 5040). A rolling restart
brings about both. So kafka-python answers questions about groups, wherever it can sign in.
"""

import time
from collections.abc import Callable, Collection
from contextlib import suppress
from typing import Any
from uuid import UUID

from confluent_kafka import (
    OFFSET_INVALID,
    ConsumerGroupTopicPartitions,
    IsolationLevel,
    KafkaError,
    KafkaException,
    TopicCollection,
    TopicPartition,
    admin,
)

from driftline.events.records import Partition
from driftline.kafka import tuning
from driftline.kafka.admin import EARLIEST, LATEST, Declined, RetryingAdmin, topic_id
from driftline.kafka.client import Admin, Commit, Member, Topic
from driftline.kafka.failures import Code, Failure
from driftline.kafka.librdkafka.consumers import as_commits, as_partitions
from driftline.kafka.librdkafka.handles import Opener, describe

_API: Any = admin  # only partly typed
_LONGEST_TIMEOUT = 3600


class LibrdkafkaAdmin(RetryingAdmin):
    def __init__(self, opener: Opener, open_group_admin: Callable[[], Admin] | None) -> None:
        self._open_group_admin = open_group_admin
        self._group_admin: Admin | None = None
        self._opener = opener
        self._client = opener.open(_API.AdminClient, {})
        try:
            self._await_broker()
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._client = None  # The binding closes a client when its last reference goes.
        if self._group_admin:
            self._group_admin.close()

    def group_members(self, group: str) -> list[Member]:
        other = self._for_groups()
        return other.group_members(group) if other else super().group_members(group)

    def group_commits(self, group: str) -> dict[Partition, Commit]:
        other = self._for_groups()
        return other.group_commits(group) if other else super().group_commits(group)

    def _for_groups(self) -> Admin | None:
        if self._open_group_admin and not self._group_admin:
            self._group_admin = self._open_group_admin()
        return self._group_admin

    def _await_broker(self) -> None:
        deadline = time.monotonic() + tuning.CONNECT_TIMEOUT
        answer = self._client.describe_cluster(request_timeout=tuning.CONNECT_TIMEOUT)
        while not answer.done() and time.monotonic() < deadline:
            with suppress(TimeoutError):
                answer.exception(timeout=0.05)
            self._hear_errors()
        if not answer.done() or answer.exception():
            raise self._opener.access.unreachable()
        self._opener.access.note_success()

    def _hear_errors(self) -> None:
        self._client.poll(0)  # Log lines and errors pile up until they are polled.
        self._opener.access.check()

    def _explain(self, error: Exception) -> Failure:
        if not isinstance(error, KafkaException):
            raise error
        if error.args[0].code() == KafkaError._TIMED_OUT:
            self._reopen()
        return describe(error.args[0])

    def _call(self, method: Callable[..., Any], request: Any, **options: Any) -> dict[Any, Any]:
        try:
            futures = method(request, request_timeout=tuning.REQUEST_TIMEOUT, **options)
            return {key: future.result() for key, future in futures.items()}
        finally:
            self._hear_errors()

    def _call_coordinator(self, method: Callable[..., Any], request: Any) -> Any:
        """Keep the deadline here, so that the call never times out within the library."""
        try:
            [answer] = method([request], request_timeout=_LONGEST_TIMEOUT).values()
            return answer.result(tuning.REQUEST_TIMEOUT)
        except TimeoutError:
            self._reopen()
            raise Declined(Code.REQUEST_TIMED_OUT, "no answer from its coordinator") from None
        finally:
            self._hear_errors()

    def _reopen(self) -> None:
        # After a broker's restart, the library would go on waiting for its former coordinator.
        self._client = self._opener.open(_API.AdminClient, {})

    def _topic(self, name: str) -> Topic:
        topic = self._call(self._client.describe_topics, TopicCollection([name]))[name]
        # Its own spelling of an id uses another alphabet than Kafka's.
        halves = (
            topic.topic_id.get_most_significant_bits(),
            topic.topic_id.get_least_significant_bits(),
        )
        identifier = UUID(bytes=b"".join(half.to_bytes(8, signed=True) for half in halves))
        replicas = min((len(partition.replicas) for partition in topic.partitions), default=1)
        return Topic(topic_id(identifier), len(topic.partitions), replicas)

    def _nodes(self) -> list[int]:
        answer = self._client.describe_cluster(request_timeout=tuning.REQUEST_TIMEOUT)
        return [node.id for node in answer.result().nodes]

    def _config(self, kind: str, name: str) -> dict[str, str]:
        [config] = self._call(
            self._client.describe_configs, [_API.ConfigResource(kind, name)]
        ).values()
        return {key: entry.value or "" for key, entry in config.items()}

    def _create_topic(
        self, name: str, partitions: int, replicas: int, config: dict[str, str]
    ) -> None:
        topic = _API.NewTopic(name, partitions, replicas, config=config)
        self._call(self._client.create_topics, [topic], operation_timeout=tuning.REQUEST_TIMEOUT)

    def _offsets(
        self, partitions: Collection[Partition], timestamp: int, committed: bool
    ) -> dict[Partition, int]:
        edges = {LATEST: _API.OffsetSpec.latest(), EARLIEST: _API.OffsetSpec.earliest()}
        wanted = edges.get(timestamp) or _API.OffsetSpec.for_timestamp(timestamp)
        found = self._call(
            self._client.list_offsets,
            {TopicPartition(*partition): wanted for partition in partitions},
            isolation_level=IsolationLevel["READ_COMMITTED" if committed else "READ_UNCOMMITTED"],
        )
        # This is what the library answers, with no error, if its connection fails to sign in again.
        if any(answer.offset == OFFSET_INVALID for answer in found.values()):
            raise Declined(Code.REQUEST_TIMED_OUT, "the broker gave no offset")
        return {Partition(at.topic, at.partition): answer.offset for at, answer in found.items()}

    def _delete_records(self, partition: Partition, before: int) -> None:
        request = [TopicPartition(*partition, before)]
        self._call(self._client.delete_records, request, operation_timeout=tuning.REQUEST_TIMEOUT)

    def _group_members(self, group: str) -> list[Member]:
        members = self._call_coordinator(self._client.describe_consumer_groups, group).members
        return [
            Member(
                member.client_id,
                member.host.lstrip("/"),
                as_partitions(member.assignment.topic_partitions),
            )
            for member in members
        ]

    def _group_commits(self, group: str) -> dict[Partition, Commit]:
        request = ConsumerGroupTopicPartitions(group)
        answer = self._call_coordinator(self._client.list_consumer_group_offsets, request)
        return as_commits(answer.topic_partitions)
