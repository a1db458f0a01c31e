"""The part of `Admin` that is the same for both libraries: retries, and what errors mean."""

import base64
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from typing import TypeVar
from uuid import UUID

from driftline.events.records import Partition
from driftline.kafka import tuning
from driftline.kafka.client import (
    Commit,
    KafkaError,
    Member,
    SettingRefused,
    Topic,
    Unavailable,
)
from driftline.kafka.failures import Code, Failure

Answer = TypeVar("Answer")

# What the protocol takes in place of a timestamp, and of a number of replicas.
LATEST, EARLIEST = -1, -2
_DEFAULT_REPLICAS = -1
_USUAL_REPLICAS = 3


class Declined(Exception):
    """An error that a library returns within its answer instead of raising it."""

    def __init__(self, code: int, detail: str) -> None:
        self.failure = Failure(code, detail)


def topic_id(identifier: UUID) -> str:
    """Spell an id as Kafka's own tools do. All zeros mean that the broker has none."""
    if not identifier.int:
        return ""
    return base64.urlsafe_b64encode(identifier.bytes).decode().rstrip("=")


class RetryingAdmin(ABC):
    """Each abstract method makes one attempt, and raises its library's errors or `Declined`."""

    def topic(self, name: str) -> Topic | None:
        return self._ask(
            f"describe topic {name!r}",
            lambda: self._topic(name),
            {Code.UNKNOWN_TOPIC_OR_PARTITION: None},
        )

    def topic_config(self, name: str) -> dict[str, str]:
        action = f"read the settings of topic {name!r}"
        return self._ask(action, lambda: self._config("topic", name))

    def create_topic(
        self, name: str, partitions: int, config: Mapping[str, str], *, replicas: int = 1
    ) -> None:
        action = f"create topic {name!r}"
        # A broker checks the right to create before it checks whether the topic exists.
        if self.topic(name) is None:
            factor = max(replicas, self._default_replicas()) if replicas > 1 else _DEFAULT_REPLICAS
            self._ask(
                action,
                lambda: self._create_topic(name, partitions, factor, dict(config)),
                {Code.TOPIC_ALREADY_EXISTS: None},
                refusals=(Code.POLICY_VIOLATION, Code.INVALID_CONFIG),
            )
        count = self._ask(action, lambda: self._topic(name)).partitions
        # Metadata names a leader a moment before it serves, so ask the leaders themselves.
        self.end_offsets([Partition(name, number) for number in range(count)])

    def start_offsets(self, partitions: Collection[Partition]) -> dict[Partition, int]:
        return self._list(partitions, EARLIEST)

    def end_offsets(self, partitions: Collection[Partition]) -> dict[Partition, int]:
        return self._list(partitions, LATEST)

    def high_watermarks(self, partitions: Collection[Partition]) -> dict[Partition, int]:
        return self._list(partitions, LATEST, committed=False)

    def offsets_at(
        self, partitions: Collection[Partition], timestamp_ms: int
    ) -> dict[Partition, int]:
        ends = self.end_offsets(partitions)  # first, or a record written meanwhile is passed over
        found = self._list(partitions, max(timestamp_ms, 0))
        return ends | {partition: offset for partition, offset in found.items() if offset >= 0}

    def delete_records(self, partition: Partition, before: int) -> None:
        if before > 0:  # The protocol reads -1 as "everything".
            action = f"delete records of topic {partition.topic!r}"
            self._ask_leaders(action, [partition], lambda: self._delete_records(partition, before))

    def group_members(self, group: str) -> list[Member]:
        return self._ask(
            f"describe group {group!r}",
            lambda: self._group_members(group),
            {Code.GROUP_ID_NOT_FOUND: []},
        )

    def group_commits(self, group: str) -> dict[Partition, Commit]:
        return self._ask(
            f"read the offsets of group {group!r}",
            lambda: self._group_commits(group),
            {Code.GROUP_ID_NOT_FOUND: {}},
        )

    def _default_replicas(self) -> int:
        """Read the cluster's default. Where that is hidden, assume the most that is usual."""
        nodes = self._ask("describe the cluster", self._nodes)
        with suppress(KafkaError, KeyError):
            config = self._ask("read its settings", lambda: self._config("broker", str(nodes[0])))
            return int(config["default.replication.factor"])
        return min(_USUAL_REPLICAS, len(nodes))

    def _list(
        self, partitions: Collection[Partition], timestamp: int, *, committed: bool = True
    ) -> dict[Partition, int]:
        if not partitions:
            return {}
        topics = ", ".join(sorted({repr(partition.topic) for partition in partitions}))
        action = f"list the offsets of {topics}"
        return self._ask_leaders(
            action, partitions, lambda: self._offsets(partitions, timestamp, committed)
        )

    def _ask_leaders(
        self, action: str, partitions: Collection[Partition], request: Callable[[], Answer]
    ) -> Answer:
        def attempt() -> Answer:
            # Of a forbidden or missing topic, both libraries would say only that it has no leader.
            for name in {partition.topic for partition in partitions}:
                self._topic(name)
            return request()

        return self._ask(action, attempt)

    def _ask(
        self,
        action: str,
        attempt: Callable[[], Answer],
        answers: Mapping[int, Answer] | None = None,
        refusals: Collection[int] = (),
    ) -> Answer:
        """Retry while leaders move. An error code in `answers` is an answer, not a failure."""
        deadline = time.monotonic() + tuning.REQUEST_TIMEOUT / 2
        pause = 0.01
        while True:
            try:
                return attempt()
            except Declined as declined:
                failure = declined.failure
            except Exception as error:
                failure = self._explain(error)
            if answers and failure.code in answers:
                return answers[failure.code]
            problem = failure.error(action)
            if failure.code in refusals:
                raise SettingRefused(str(problem))
            if not isinstance(problem, Unavailable) or time.monotonic() > deadline:
                raise problem
            time.sleep(pause)
            pause = min(2 * pause, 0.25)

    @abstractmethod
    def _explain(self, error: Exception) -> Failure:
        """Describe an error of the library and prepare for a retry. Raise any other again."""

    @abstractmethod
    def _topic(self, name: str) -> Topic: ...

    @abstractmethod
    def _nodes(self) -> list[int]: ...

    @abstractmethod
    def _config(self, kind: str, name: str) -> dict[str, str]: ...

    @abstractmethod
    def _create_topic(
        self, name: str, partitions: int, replicas: int, config: dict[str, str]
    ) -> None: ...

    @abstractmethod
    def _offsets(
        self, partitions: Collection[Partition], timestamp: int, committed: bool
    ) -> dict[Partition, int]: ...

    @abstractmethod
    def _delete_records(self, partition: Partition, before: int) -> None: ...

    @abstractmethod
    def _group_members(self, group: str) -> list[Member]: ...

    @abstractmethod
    def _group_commits(self, group: str) -> dict[Partition, Commit]: ...
