"""/v1/events: events and labels from a trusted caller, who waits until Kafka has them."""

import asyncio
import threading
from concurrent.futures import Future
from contextlib import closing
from queue import Empty, SimpleQueue
from typing import NamedTuple

from driftline.events.batch import Rejection
from driftline.events.decoding import Reason, Unreadable
from driftline.events.fields import EventFormat
from driftline.events.labels import spell_label
from driftline.events.limits import MAX_ID_LENGTH, MAX_LABEL_LENGTH
from driftline.events.parsing import EventParser
from driftline.events.records import Headers, Records
from driftline.kafka.client import KafkaError, Producer
from driftline.kafka.transfer import confirm_all
from driftline.server import limits
from driftline.web.refusal import Refusal

_WAIT_SECONDS = 0.1


class _Submission(NamedTuple):
    keys: list[bytes | None]
    values: list[bytes]
    headers: Headers
    written: "Future[None]"


class Submitter:
    """Writes all requests that wait, and confirms them together."""

    def __init__(self, producer: Producer, topic: str, event_format: EventFormat) -> None:
        self._producer = producer
        self._topic = topic
        self._queue: SimpleQueue[_Submission] = SimpleQueue()
        self.use_format(event_format)

    def use_format(self, event_format: EventFormat) -> None:
        self._parser = EventParser(event_format)
        self._label_is_key = "@key" in event_format.sources()["label"]

    def keys_of(self, values: list[bytes], *, late_labels: bool) -> list[bytes | None] | Rejection:
        """Return each record's key, or the first that a worker could not use."""
        records = Records(keys=[None] * len(values), values=list(values))
        keys: list[bytes | None] = []
        for position, value in enumerate(values):
            if len(value) > limits.MAX_FORWARDED_BYTES:
                detail = f"larger than the {limits.MAX_FORWARDED_BYTES:,} bytes that Kafka takes"
                return Rejection(position, Reason.TOO_LARGE, f"{detail}; cut its content")
            try:
                event = self._parser.parse(records, position, late_labels=late_labels)
            except Unreadable as error:
                return Rejection(position, error.reason, str(error))
            if spell_label(event.label) is None:
                detail = f"a label is a text of at most {MAX_LABEL_LENGTH} characters, or a number"
                return Rejection(position, Reason.INVALID_BODY, detail)
            has_key = event.id not in (None, "") and not self._label_is_key
            keys.append(str(event.id)[:MAX_ID_LENGTH].encode() if has_key else None)
        return keys

    async def submit(self, keys: list[bytes | None], values: list[bytes], headers: Headers) -> None:
        """Return once Kafka has the records, or refuse."""
        # A list that can be emptied, so that a request which gave up holds no memory.
        submission = _Submission(keys, list(values), headers, Future())
        self._queue.put(submission)
        try:
            await asyncio.wait_for(asyncio.wrap_future(submission.written), limits.CONFIRM_SECONDS)
        except (TimeoutError, KafkaError) as error:
            cause = str(error) or f"No answer in {limits.CONFIRM_SECONDS} s."
            detail = f"Kafka did not confirm the events, though it may have some. {cause}"
            raise Refusal(503, "unconfirmed", detail, {"Retry-After": "5"}) from None
        finally:
            if submission.written.cancel():
                submission.values.clear()
                keys.clear()

    def run(self, stop: threading.Event) -> None:
        with closing(self._producer):
            while not stop.is_set():
                try:
                    waiting = [self._queue.get(timeout=_WAIT_SECONDS)]
                except Empty:
                    continue
                waiting += [self._queue.get() for _ in range(self._queue.qsize())]
                self._write([one for one in waiting if one.written.set_running_or_notify_cancel()])

    def _write(self, submissions: list[_Submission]) -> None:
        try:
            for keys, values, headers, _ in submissions:
                self._producer.send_many(self._topic, keys, values, [headers] * len(values))
            confirm_all(self._producer)
        except KafkaError as error:
            for submission in submissions:
                submission.written.set_exception(error)
        else:
            for submission in submissions:
                submission.written.set_result(None)
