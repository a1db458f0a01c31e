"""`Producer` on librdkafka."""

import time
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from itertools import repeat
from typing import Any

from confluent_kafka import KafkaError, KafkaException, Producer

from driftline.kafka import tuning
from driftline.kafka.client import DeliveryError, Forbidden, Receipt
from driftline.kafka.failures import Failure, undelivered
from driftline.kafka.librdkafka.handles import Opener, describe
from driftline.pipeline.records import Headers

_ACCESS_CHECK_INTERVAL = 0.15
_CONFIG = {
    "acks": "all",
    "enable.idempotence": True,
    "partitioner": "murmur2_random",
    "message.timeout.ms": tuning.milliseconds(tuning.DELIVERY_TIMEOUT),
    "message.max.bytes": tuning.RECORD_BYTES,
    "batch.size": tuning.BATCH_BYTES,
    "linger.ms": 50,  # fills batches while records are queued; `flush` ends it at once
    # The caller bounds the queue by confirming, and `send` must not fail for want of room.
    "queue.buffering.max.messages": 0,
    "queue.buffering.max.kbytes": 2**31 - 1,
}


class LibrdkafkaProducer:
    """Uses two clients: one that calls back on failure only, and one that reports offsets."""

    def __init__(self, opener: Opener) -> None:
        self._opener = opener
        self._clients: dict[bool, Any] = {}
        self._failures: dict[tuple[str, int], Failure] = {}

    def send(
        self, topic: str, value: bytes | None, *, key: bytes | None = None, headers: Headers = ()
    ) -> None:
        try:
            self._client(receipts=False).produce(topic, value, key, headers=list(headers))
        except KafkaException as error:
            self._fail(topic, error.args[0])

    def send_many(self, topic: str, keys: Sequence[bytes | None], values: Sequence[bytes]) -> None:
        try:
            produce = self._client(receipts=False).produce
            deque(map(produce, repeat(topic), values, keys), maxlen=0)
        except KafkaException as error:
            self._fail(topic, error.args[0])

    def append(self, topic: str, value: bytes | None, *, key: bytes | None = None) -> Receipt:
        receipt = Receipt()
        report = partial(self._on_delivery, receipt=receipt)
        try:
            self._client(receipts=True).produce(topic, value, key, 0, on_delivery=report)
        except KafkaException as error:
            self._fail(topic, error.args[0])
        return receipt

    def confirm(self, timeout: float) -> bool:
        deadline = time.monotonic() + timeout
        try:
            if not all(self._flush(client, deadline) for client in self._clients.values()):
                return False
        except (Forbidden, KafkaException) as error:  # The latter is a fatal error of a client.
            self.close()
            reason = error if isinstance(error, Forbidden) else error.args[0].str()
            raise DeliveryError(f"Cannot write to Kafka: {reason}") from None
        if failures := [(topic, failure) for (topic, _), failure in self._failures.items()]:
            self.close()  # A client remembers a refused topic, even once it is allowed.
            raise undelivered(failures)
        return True

    def close(self) -> None:
        while self._clients:
            _, client = self._clients.popitem()
            client.purge()  # or `close` would wait for all of it
            with suppress(KafkaException):
                client.close()
        self._failures.clear()

    def _client(self, receipts: bool) -> Any:
        if receipts not in self._clients:
            reports = {"on_delivery": self._on_delivery, "delivery.report.only.error": not receipts}
            self._clients[receipts] = self._opener.open(Producer, _CONFIG | reports)
        return self._clients[receipts]

    def _flush(self, client: Any, deadline: float) -> bool:
        while client.flush(min(max(deadline - time.monotonic(), 0), _ACCESS_CHECK_INTERVAL)):
            self._opener.check_access()
            if time.monotonic() >= deadline:
                return False
        return True

    def _on_delivery(
        self, error: KafkaError | None, message: Any, receipt: Receipt | None = None
    ) -> None:
        if error is not None:
            self._fail(message.topic(), error)
        elif receipt:
            receipt.offset = message.offset()

    def _fail(self, topic: str, error: KafkaError) -> None:
        self._failures[topic, error.code()] = describe(error)
