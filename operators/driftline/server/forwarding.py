"""Puts scored events on the input topic, on a thread, so that Kafka never holds up an answer."""

import logging
import threading
from collections import deque
from contextlib import closing

from driftline.clock import Clock
from driftline.events.decoding import Unreadable
from driftline.events.fields import EventFormat
from driftline.events.records import SCORE_ONLY_HEADER
from driftline.kafka.client import KafkaError, Producer
from driftline.kafka.transfer import confirm_all
from driftline.monitoring.metrics import Metrics
from driftline.monitoring.throttle import ThrottledLog
from driftline.server import limits
from driftline.server import metric_definitions as m
from driftline.server.unlabelled import LabelRemover

log = logging.getLogger(__name__)

_LINGER_SECONDS = 0.02
_BATCH_BYTES = 2 << 20
# What Python spends on an event in the queue, beside its bytes.
_OVERHEAD = 200


class Forwarder:
    """A bounded queue before a producer. What finds no room is dropped and counted."""

    def __init__(
        self, producer: Producer, topic: str, event_format: EventFormat, metrics: Metrics
    ) -> None:
        self._producer = producer
        self._topic = topic
        self._remover = LabelRemover(event_format)
        self._metrics = metrics
        self._queue: deque[tuple[bytes, str, bytes | None]] = deque()
        # Each total, like each series of the metric, is written by one thread only.
        self._bytes_in = self._bytes_out = 0
        self._trouble = ThrottledLog(log, Clock())
        for outcome in ("written", "queue_full", "too_large", "unconfirmed"):
            metrics.add(m.FORWARDED, 0, outcome)

    @property
    def queued_bytes(self) -> int:
        return self._bytes_in - self._bytes_out

    def offer(self, value: bytes, event_id: str, traceparent: bytes | None) -> None:
        size = len(value) + len(traceparent or b"") + _OVERHEAD
        if self.queued_bytes + size > limits.MAX_QUEUED_BYTES:
            self._metrics.add(m.FORWARDED, 1, "queue_full")
        else:
            self._bytes_in += size
            self._queue.append((value, event_id, traceparent))

    def run(self, stop: threading.Event) -> None:
        """Write until `stop` is set and the queue is empty."""
        with closing(self._producer):
            while not stop.is_set() or self._queue:
                if self._queue:
                    self._write_some()
                if self.queued_bytes < _BATCH_BYTES:
                    stop.wait(_LINGER_SECONDS)

    def _write_some(self) -> None:
        taken = sent = 0
        while self._queue and taken < _BATCH_BYTES:
            value, event_id, traceparent = self._queue.popleft()
            taken += len(value) + len(traceparent or b"") + _OVERHEAD
            sent += self._send(value, event_id, traceparent)
        try:
            confirm_all(self._producer)
            self._metrics.add(m.FORWARDED, sent, "written")
        except KafkaError as error:
            self._metrics.add(m.FORWARDED, sent, "unconfirmed")
            self._trouble.warning(f"Scored events may be missing from {self._topic}: {error}")
        self._bytes_out += taken

    def _send(self, value: bytes, event_id: str, traceparent: bytes | None) -> bool:
        try:
            key, value = self._remover.record(value, event_id)
            fits = len(value) <= limits.MAX_FORWARDED_BYTES
        except (Unreadable, RecursionError):  # Nested to the very limit.
            fits = False
        if fits:
            trace = [("traceparent", traceparent)] if traceparent else []
            headers = [(SCORE_ONLY_HEADER, b"1"), *trace]
            self._producer.send(self._topic, value, key=key, headers=headers)
        else:
            self._metrics.add(m.FORWARDED, 1, "too_large")
        return fits
