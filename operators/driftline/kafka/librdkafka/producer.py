"""`Producer` on librdkafka."""

import time
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from itertools import repeat
from typing import Any

from confluent_kafka import KafkaError, KafkaException, Producer

from driftline.events.records import Headers
from driftline.kafka import tuning
from driftline.kafka.client import DeliveryError, Forbidden, Receipt
from driftline.kafka.failures import Failure, undelivered
from driftline.kafka.librdkafka.handles import Opener, describe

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
        # Opened now, since a client takes half a second to get its producer id.
        self._clients = {receipts: self._open(receipts) for receipts in (False, True)}
        self._failures: dict[tuple[str, int], Failure] = {}
        self._unconfirmed: set[str] = set()

    def send(
        self, topic: str, value: bytes | None, *, key: bytes | None = None, headers: Headers = ()
    ) -> None:
        try:
            self._client(topic, receipts=False).produce(topic, value, key, headers=list(headers))
        except KafkaException as error:
            self._fail(topic, error.args[0])

    def send_many(
        self,
        topic: str,
        keys: Sequence[bytes | None],
        values: Sequence[bytes],
        headers: Sequence[Headers] | None = None,
    ) -> None:
        try:
            produce = self._client(topic, receipts=False).produce
            if headers is None:
                deque(map(produce, repeat(topic), values, keys), maxlen=0)
                return
            for key, value, pairs in zip(keys, values, headers, strict=True):
                produce(topic, value, key, headers=list(pairs))
        except KafkaException as error:
            self._fail(topic, error.args[0])

    def append(self, topic: str, value: bytes | None, *, key: bytes | None = None) -> Receipt:
        receipt = Receipt()
        report = partial(self._on_delivery, receipt=receipt)
        try:
            self._client(topic, receipts=True).produce(topic, value, key, 0, on_delivery=report)
        except KafkaException as error:
            self._fail(topic, error.args[0])
        return receipt

    def confirm(self, timeout: float) -> bool:
        if not self._unconfirmed:
            return True
        deadline = time.monotonic() + timeout
        try:
            if not all(self._flush(client, deadline) for client in self._clients.values()):
                return False
        except Forbidden as refusal:
            self.close()
            raise DeliveryError(str(refusal)) from None
        except KafkaException as fatal:
            for topic in sorted(self._unconfirmed):
                self._fail(topic, fatal.args[0])
        self._unconfirmed.clear()
        if failures := [(topic, failure) for (topic, _), failure in self._failures.items()]:
            self.close()  # A client remembers a refused topic, even once it is allowed.
            raise undelivered(failures)
        return True

    def close(self) -> None:
        while self._clients:
            _, client = self._clients.popitem()
            with suppress(KafkaException):
                client.purge()  # or `close` would wait for all of it
                client.close()
        self._failures.clear()
        self._unconfirmed.clear()

    def _client(self, topic: str, receipts: bool) -> Any:
        self._unconfirmed.add(topic)
        if receipts not in self._clients:
            self._clients[receipts] = self._open(receipts)
        return self._clients[receipts]

    def _open(self, receipts: bool) -> Any:
        reports = {"on_delivery": self._on_delivery, "delivery.report.only.error": not receipts}
        return self._opener.open(Producer, _CONFIG | reports)

    def _flush(self, client: Any, deadline: float) -> bool:
        while client.flush(min(max(deadline - time.monotonic(), 0), _ACCESS_CHECK_INTERVAL)):
            self._opener.access.check()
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
