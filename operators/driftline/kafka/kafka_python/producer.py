"""`Producer` on kafka-python."""

import time
from collections import deque
from collections.abc import Callable, Sequence
from typing import Any

from kafka import errors

from driftline.events.records import Headers
from driftline.kafka.client import DeliveryError, Forbidden, Receipt
from driftline.kafka.failures import Code, Failure, undelivered
from driftline.kafka.kafka_python import internals
from driftline.kafka.kafka_python.batches import Batcher, PendingWrite
from driftline.kafka.kafka_python.network import Network, describe
from driftline.kafka.tuning import RECORD_BYTES

_ACCESS_CHECK_INTERVAL = 0.25


class KafkaPythonProducer:
    """Keeps records until `confirm`, so that no other call waits for a topic's metadata."""

    def __init__(
        self, open_producer: Callable[[], tuple[Any, Network]], delivery_timeout: float
    ) -> None:
        self._open_producer = open_producer
        self._delivery_timeout = delivery_timeout
        self._current: Batcher | None = Batcher(*open_producer())
        self._pending: deque[PendingWrite] = deque()
        self._expiry: float | None = None

    def send(
        self, topic: str, value: bytes | None, *, key: bytes | None = None, headers: Headers = ()
    ) -> None:
        self._queue(PendingWrite(topic, [key], [value], [tuple(headers)]))

    def send_many(
        self,
        topic: str,
        keys: Sequence[bytes | None],
        values: Sequence[bytes],
        headers: Sequence[Headers] | None = None,
    ) -> None:
        if values:
            self._queue(PendingWrite(topic, tuple(keys), tuple(values), headers and tuple(headers)))

    def append(self, topic: str, value: bytes | None, *, key: bytes | None = None) -> Receipt:
        receipt = Receipt()
        self._queue(PendingWrite(topic, [key], [value], receipt=receipt))
        return receipt

    def confirm(self, timeout: float) -> bool:
        if self._expiry is None:
            self._expiry = time.monotonic() + self._delivery_timeout
        try:
            waiting = self._deliver(min(time.monotonic() + timeout, self._expiry))
        except Forbidden as refusal:
            self.close()
            raise DeliveryError(str(refusal)) from None
        if waiting and time.monotonic() < self._expiry:
            return False
        late = Failure(Code.REQUEST_TIMED_OUT, f"no answer in {self._delivery_timeout:g} s")
        failures = self._batcher.failures + [(topic, late) for topic in waiting]
        if failures:
            # A failed batch leaves a gap in the sequence numbers, so the next would be refused.
            self.close()
            raise undelivered(failures)
        return True

    def close(self) -> None:
        self._pending.clear()
        if self._current:
            producer, self._current = self._current.producer, None
            internals.abandon(producer)

    @property
    def _batcher(self) -> Batcher:
        self._current = self._current or Batcher(*self._open_producer())
        return self._current

    def _queue(self, write: PendingWrite) -> None:
        self._expiry = None
        if max(map(len, filter(None, write.values)), default=0) > RECORD_BYTES:
            self._fail(write, Failure(Code.MESSAGE_TOO_LARGE, f"over {RECORD_BYTES} bytes"))
        else:
            self._pending.append(write)

    def _deliver(self, deadline: float) -> list[str]:
        """Work until the deadline, and return the topics whose records have not settled."""
        while True:
            self._pack()
            remaining = deadline - time.monotonic()
            patience = 0 if self._pending else min(remaining, _ACCESS_CHECK_INTERVAL)
            waiting = self._batcher.await_settled(patience)
            if self._pending:
                waiting.append(self._pending[0].topic)
            if waiting:
                self._batcher.network.access.check()
            if not waiting or time.monotonic() >= deadline:
                return waiting

    def _pack(self) -> None:
        """Send pending writes in order, up to the first whose topic is not yet known."""
        if not self._pending:
            return
        while self._pending:
            write = self._pending[0]
            try:
                count = len(self._batcher.producer.partitions_for(write.topic))
            except errors.RetriableError:
                break
            except errors.KafkaError as error:
                self._fail(write, describe(error))
            except ValueError:
                self._fail(write, Failure(Code.INVALID_TOPIC, "invalid name"))
            else:
                self._batcher.pack(write, count)
            self._pending.popleft()
        self._batcher.dispatch()

    def _fail(self, write: PendingWrite, failure: Failure) -> None:
        self._batcher.failures.append((write.topic, failure))
