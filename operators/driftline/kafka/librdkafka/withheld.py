"""Keeps the messages that librdkafka delivers for partitions that are paused or on hold.

The library's own pause throws away all that it has fetched ahead, and so does a seek. So it is
told to pause only once a partition has a fetch's worth of messages waiting here.
"""

from collections.abc import Collection
from typing import Any

from confluent_kafka import KafkaError, TopicPartition

_Place = tuple[str, int]
_PARTITION_BYTES = 1 << 20
_MESSAGE_OVERHEAD = 200


class Withheld:
    """The messages of each partition that were consumed and not yet handed out, in order."""

    def __init__(self, consumer: Any) -> None:
        self._consumer = consumer
        self._messages: dict[_Place, list[Any]] = {}
        self._bytes: dict[_Place, int] = {}
        self._stopped: set[_Place] = set()

    def keep(self, messages: list[Any], places: Collection[_Place]) -> list[Any]:
        """Keep the messages of these partitions, and return the others and all failures."""
        others = []
        for message in messages:
            place = message.topic(), message.partition()
            if place not in places:
                others.append(message)
            elif (error := message.error()) is None or (
                error.code() == KafkaError._PARTITION_EOF and place in self._messages
            ):
                self._messages.setdefault(place, []).append(message)
                self._bytes[place] = self._bytes.get(place, 0) + len(message) + _MESSAGE_OVERHEAD
            else:
                others.append(message)
        for place, size in self._bytes.items():
            if size > _PARTITION_BYTES and place not in self._stopped:
                self._consumer.pause([TopicPartition(*place)])
                self._stopped.add(place)
        return others

    def starts(self) -> dict[_Place, int]:
        return {place: messages[0].offset() for place, messages in self._messages.items()}

    def has_any_but(self, paused: Collection[_Place]) -> bool:
        return any(place not in paused for place in self._messages)

    def release(self, count: int, paused: Collection[_Place]) -> list[Any]:
        """Hand out up to `count` messages of partitions that are not paused."""
        released: list[Any] = []
        for place in [place for place in self._messages if place not in paused]:
            taken = self._messages[place][: count - len(released)]
            del self._messages[place][: len(taken)]
            self._bytes[place] -= sum(map(len, taken)) + len(taken) * _MESSAGE_OVERHEAD
            released += taken
            if not self._messages[place]:
                self.drop(place)
            elif self._bytes[place] < _PARTITION_BYTES // 2:
                self._resume(place)
        return released

    def drop(self, place: _Place) -> None:
        self._messages.pop(place, None)
        self._bytes.pop(place, None)
        self._resume(place)

    def clear(self) -> None:
        for place in list(self._messages):
            self.drop(place)

    def _resume(self, place: _Place) -> None:
        if place in self._stopped:
            self._stopped.remove(place)
            self._consumer.resume([TopicPartition(*place)])
