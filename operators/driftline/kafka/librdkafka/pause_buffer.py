"""Keeps the messages that librdkafka delivers for partitions that are paused or on hold.

The library's own pause throws away all that it has fetched ahead, and so does a seek. So it is
told to pause only once a partition has a fetch's worth of messages waiting here.
"""

from collections.abc import Collection
from typing import Any

from confluent_kafka import KafkaError, TopicPartition

_Partition = tuple[str, int]
_PARTITION_BYTES = 1 << 20
_MESSAGE_OVERHEAD = 200


class PauseBuffer:
    """The messages of each partition that were consumed and not yet handed out, in order."""

    def __init__(self, consumer: Any) -> None:
        self._consumer = consumer
        self._messages: dict[_Partition, list[Any]] = {}
        self._bytes: dict[_Partition, int] = {}
        self._paused_in_library: set[_Partition] = set()

    def keep(self, messages: list[Any], partitions: Collection[_Partition]) -> list[Any]:
        """Keep the messages of these partitions, and return the others and all failures."""
        others = []
        for message in messages:
            partition = message.topic(), message.partition()
            if partition not in partitions:
                others.append(message)
            elif (error := message.error()) is None or (
                error.code() == KafkaError._PARTITION_EOF and partition in self._messages
            ):
                self._messages.setdefault(partition, []).append(message)
                self._bytes[partition] = (
                    self._bytes.get(partition, 0) + len(message) + _MESSAGE_OVERHEAD
                )
            else:
                others.append(message)
        for partition, size in self._bytes.items():
            if size > _PARTITION_BYTES and partition not in self._paused_in_library:
                self._consumer.pause([TopicPartition(*partition)])
                self._paused_in_library.add(partition)
        return others

    def starts(self) -> dict[_Partition, int]:
        return {partition: messages[0].offset() for partition, messages in self._messages.items()}

    def has_any_but(self, paused: Collection[_Partition]) -> bool:
        return any(partition not in paused for partition in self._messages)

    def release(self, count: int, paused: Collection[_Partition]) -> list[Any]:
        """Hand out up to `count` messages of partitions that are not paused."""
        released: list[Any] = []
        for partition in [partition for partition in self._messages if partition not in paused]:
            taken = self._messages[partition][: count - len(released)]
            del self._messages[partition][: len(taken)]
            self._bytes[partition] -= sum(map(len, taken)) + len(taken) * _MESSAGE_OVERHEAD
            released += taken
            if not self._messages[partition]:
                self.drop(partition)
            elif self._bytes[partition] < _PARTITION_BYTES // 2:
                self._resume(partition)
        return released

    def drop(self, partition: _Partition) -> None:
        self._messages.pop(partition, None)
        self._bytes.pop(partition, None)
        self._resume(partition)

    def clear(self) -> None:
        for partition in list(self._messages):
            self.drop(partition)

    def _resume(self, partition: _Partition) -> None:
        if partition in self._paused_in_library:
            self._paused_in_library.remove(partition)
            self._consumer.resume([TopicPartition(*partition)])
