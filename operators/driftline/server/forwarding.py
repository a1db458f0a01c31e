"""Puts scored events on the input topic, on a thread, so that Kafka never holds up an answer."""

import logging
import threading
from collections import deque
from collections.abc import Callable
from contextlib import closing

from driftline.clock import Clock
from driftline.events import served_signals
from driftline.events.decoding import Unreadable
from driftline.events.fields import EventFormat
from driftline.events.records import SCORE_ONLY_HEADER, Headers
from driftline.kafka.client import Forbidden, KafkaError, Producer, RecordTooLarge
from driftline.kafka.transfer import confirm_all
from driftline.monitoring.metrics import Metrics
from driftline.monitoring.throttle import ThrottledLog
from driftline.server import limits
from driftline.server import metric_definitions as m
from driftline.server.unlabelled import LabelRemover

log = logging.getLogger(__name__)

_LINGER_SECONDS = 0.02
_RETRY_SECONDS = 0.5
_BATCH_BYTES = 2 << 20
# What Python spends on an event in the queue, beside its bytes.
_OVERHEAD = 200

_Record = tuple[bytes | None, bytes, Headers]


class Forwarder:
    """A bounded queue before a producer. What finds no room is dropped and counted."""

    def __init__(
        self,
        producer: Producer,
        topic: str,
        event_format: EventFormat,
        metrics: Metrics,
        key: Callable[[], bytes] = bytes,
    ) -> None:
        """`key` gives the pipeline's, which signs the signals that go with an event."""
        self._key = key
        self._producer = producer
        self._topic = topic
        self.use_format(event_format)
        self._metrics = metrics
        self._queue: deque[tuple[bytes, str, bytes | None, bytes]] = deque()
        # Each total, like each series of the metric, is written by one thread only.
        self._bytes_in = self._bytes_out = 0
        self._trouble = ThrottledLog(log, Clock())
        for outcome in ("written", "queue_full", "too_large", "refused"):
            metrics.add(m.FORWARDED, 0, outcome)

    def use_format(self, event_format: EventFormat) -> None:
        self._remover = LabelRemover(event_format)

    @property
    def queued_bytes(self) -> int:
        return self._bytes_in - self._bytes_out

    def offer(
        self, value: bytes, event_id: str, traceparent: bytes | None, signals: bytes = b""
    ) -> None:
        size = _size(value, traceparent) + len(signals)
        if self.queued_bytes + size > limits.MAX_QUEUED_BYTES:
            self._metrics.add(m.FORWARDED, 1, "queue_full")
        else:
            self._bytes_in += size
            self._queue.append((value, event_id, traceparent, signals))

    def run(self, stop: threading.Event) -> None:
        """Write until `stop` is set and the queue is empty."""
        with closing(self._producer):
            while not stop.is_set() or self._queue:
                records, taken = self._take()
                while records and not self._settle(records):
                    if stop.wait(_RETRY_SECONDS):
                        return
                self._bytes_out += taken
                if self.queued_bytes < _BATCH_BYTES:
                    stop.wait(_LINGER_SECONDS)

    def _take(self) -> tuple[list[_Record], int]:
        """Return the next records to write, and how many of the queue's bytes they stand for."""
        records: list[_Record] = []
        taken = 0
        while self._queue and taken < _BATCH_BYTES:
            value, event_id, traceparent, signals = self._queue.popleft()
            taken += _size(value, traceparent) + len(signals)
            try:
                key, value = self._remover.record(value, event_id)
                fits = len(value) + len(signals) <= limits.MAX_FORWARDED_BYTES
            except (Unreadable, RecursionError):  # Nested to the very limit.
                fits = False
            if fits:
                headers = [(SCORE_ONLY_HEADER, b"1")]
                if traceparent:
                    headers.append(("traceparent", traceparent))
                if signals:
                    signed = served_signals.sign(signals, value, self._key())
                    headers.append((served_signals.HEADER, signed))
                records.append((key, value, headers))
            else:
                self._metrics.add(m.FORWARDED, 1, "too_large")
        return records, taken

    def _settle(self, records: list[_Record]) -> bool:
        """Write the records, and return False if they are to be written again."""
        try:
            keys, values, headers = zip(*records, strict=True)
            self._producer.send_many(self._topic, keys, values, headers)
            confirm_all(self._producer)
        except (RecordTooLarge, Forbidden) as error:
            self._trouble.warning(f"Dropping scored events: {error}")
            self._metrics.add(m.FORWARDED, len(records), "refused")
        except KafkaError as error:
            self._trouble.warning(f"Scored events wait in the queue: {error}")
            return False
        else:
            self._metrics.add(m.FORWARDED, len(records), "written")
        return True


def _size(value: bytes, traceparent: bytes | None) -> int:
    return len(value) + len(traceparent or b"") + _OVERHEAD
