"""Takes records from a librdkafka consumer as columns, and knows how far it has got."""

import time
from collections.abc import Collection
from contextlib import suppress
from typing import Any

from confluent_kafka import Consumer, KafkaError, KafkaException, Message, TopicPartition

from driftline.kafka import tuning
from driftline.kafka.failures import Failure
from driftline.kafka.librdkafka.handles import Opener, describe
from driftline.pipeline.records import Headers, Partition, Records

_CONFIG = {
    "enable.auto.commit": False,
    "enable.auto.offset.store": False,
    "isolation.level": "read_committed",
    "check.crcs": True,
    "enable.partition.eof": True,  # gives the position in a partition that has nothing to read
    "fetch.max.bytes": tuning.FETCH_BYTES,
    "queued.min.messages": 20_000,
    "queued.max.messages.kbytes": tuning.FETCH_BYTES // 1024,
    "fetch.queue.backoff.ms": 10,  # the pause after the queue was full; by default a second
    "fetch.error.backoff.ms": 100,
}
_MESSAGE: Any = Message  # Its methods are typed for failed messages too, which never get this far.


class Fetching:
    """Sorts what a consumer gives into records, positions and `failures`."""

    def __init__(self, opener: Opener, config: dict[str, Any]) -> None:
        self.consumer = opener.open(Consumer, _CONFIG | config)
        self.failures: list[Failure] = []
        self.known: dict[Partition, int] = {}
        """Positions from seeks and partition ends. The library has one only after a record."""
        self._opener = opener
        self._restarts = 0

    def restart(self) -> None:
        """Forget the positions, and any record that `take` has in hand."""
        self._restarts += 1
        self.known.clear()

    def take(self, max_records: int, timeout: float) -> list[Any]:
        """Return the records that are there. Asked for many, the library would wait for all."""
        deadline = time.monotonic() + timeout
        restarts = self._restarts
        messages = self.consume(max_records, 0)
        while not messages and not self.failures and restarts == self._restarts:
            if (remaining := deadline - time.monotonic()) <= 0:
                break
            messages = self.consume(1, max(remaining, 0.001))
            if messages and max_records > 1:
                restarts = self._restarts
                rest = self.consume(max_records - 1, 0)
                messages = messages + rest if restarts == self._restarts else rest
        if not messages:
            self._opener.check_access()
        return messages

    def consume(self, count: int, timeout: float) -> list[Any]:
        try:
            messages: list[Any] = self.consumer.consume(count, timeout)
        except KafkaException as error:
            raise describe(error.args[0]).error("read from Kafka") from None
        errors = list(map(_MESSAGE.error, messages))
        if errors.count(None) == len(messages):
            return messages
        for message, failure in zip(messages, errors, strict=True):
            if failure is None:
                continue
            if failure.code() == KafkaError._PARTITION_EOF:
                self.known[Partition(message.topic(), message.partition())] = message.offset()
            else:
                self.failures.append(describe(failure))
        return [message for message in messages if message.error() is None]

    def positions(self, partitions: Collection[Partition]) -> dict[Partition, int]:
        found = {}
        for at in self.consumer.position([TopicPartition(*owned) for owned in partitions]):
            partition = Partition(at.topic, at.partition)
            if (offset := max(at.offset, self.known.get(partition, -1))) >= 0:
                found[partition] = offset
        return found

    def close(self) -> None:
        with suppress(KafkaException):
            self.consumer.close()


def columns(messages: list[Any], with_headers: bool) -> Records:
    return Records(
        list(map(_MESSAGE.topic, messages)),
        list(map(_MESSAGE.partition, messages)),
        list(map(_MESSAGE.offset, messages)),
        [timestamp for _kind, timestamp in map(_MESSAGE.timestamp, messages)],
        list(map(_MESSAGE.key, messages)),
        list(map(_MESSAGE.value, messages)),
        list(map(_headers, messages)) if with_headers else None,
    )


def _headers(message: Any) -> Headers:
    try:
        return message.headers() or ()
    except (SystemError, UnicodeDecodeError):  # The binding fails on a name that is not UTF-8.
        return ()
