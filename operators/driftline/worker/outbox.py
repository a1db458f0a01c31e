"""A worker's writes. Each is resent until acknowledged, so offsets never pass a lost record."""

import logging
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from driftline.clock import Clock, Result, Steps, Timer
from driftline.events.batch import Rejection
from driftline.events.limits import MAX_KEY_BYTES
from driftline.events.records import Headers, Records
from driftline.fold.log import LogRecord
from driftline.fold.log_format import encode_record
from driftline.kafka.client import DeliveryError, Producer, RecordTooLarge
from driftline.kafka.topics import Names
from driftline.monitoring import metric_definitions as m
from driftline.monitoring.metrics import Metrics
from driftline.monitoring.throttle import ThrottledLog
from driftline.replication.stored_names import names_key
from driftline.scoring.predictions import OutputRecords

log = logging.getLogger(__name__)

_WAIT_SECONDS = 0.1
# Each attempt may repeat the records that did arrive, so the pause between attempts grows.
_FIRST_PAUSE_SECONDS = 0.25
_LONGEST_PAUSE_SECONDS = 8.0
_SURELY_FITS = 64 << 10


class _Letter(NamedTuple):
    key: bytes | None
    value: bytes | None
    headers: Headers

    @property
    def size(self) -> int:
        return len(self.key or b"") + len(self.value or b"")


class Outbox:
    """Has one write in flight at a time."""

    def __init__(self, producer: Producer, names: Names, metrics: Metrics, clock: Clock) -> None:
        self._producer = producer
        self._names = names
        self._log_key = names_key(names)
        self._metrics = metrics
        self._clock = clock
        self._log = ThrottledLog(log, clock)
        for spec in names.specs():
            metrics.add(m.WRITE_FAILURES, 0, spec.name)

    def publish(self, predictions: OutputRecords, reviews: OutputRecords) -> Steps[None]:
        # Reviews go first: after a crash in between, other events may be picked.
        for topic, records in (self._names.review, reviews), (self._names.predictions, predictions):
            if records.values:
                yield from self._deliver(topic, partial(self._producer.send_many, topic, *records))

    def append(self, record: LogRecord) -> Steps[int]:
        """Write to the log, and return the record's offset."""
        return self.append_to(self._names.updates, encode_record(record), self._log_key)

    def append_to(self, topic: str, value: bytes, key: bytes | None = None) -> Steps[int]:
        receipt = yield from self._deliver(
            topic, lambda: self._producer.append(topic, value, key=key)
        )
        return receipt.offset

    def reject(self, records: Records, rejections: Sequence[Rejection]) -> Steps[None]:
        """Write dead letters. Large ones go alone, so that a refusal repeats no other."""
        letters = [_letter(records, rejection) for rejection in rejections]
        alone = [letter for letter in letters if letter.size > _SURELY_FITS]
        together = [letter for letter in letters if letter.size <= _SURELY_FITS]
        try:
            yield from self._post(together, may_shrink=True)
        except RecordTooLarge:
            alone += together
        for letter in alone:
            yield from self._post_cut_to_fit(letter)

    def _post_cut_to_fit(self, whole: _Letter) -> Steps[None]:
        letter, room = whole, whole.size
        while True:
            try:
                yield from self._post([letter], may_shrink=letter.size > 0)
                return
            except RecordTooLarge:
                room //= 2
                letter = _Letter(
                    whole.key and whole.key[: min(room, MAX_KEY_BYTES)],
                    whole.value and whole.value[:room],
                    [*whole.headers, ("cut", str(len(whole.value or b"")).encode())],
                )

    def _post(self, letters: list[_Letter], *, may_shrink: bool) -> Steps[None]:
        topic = self._names.dead_letter

        def send() -> None:
            for key, value, headers in letters:
                self._producer.send(topic, value, key=key, headers=headers)

        yield from self._deliver(topic, send, may_shrink=may_shrink)

    def _deliver(
        self, topic: str, send: Callable[[], Result], *, may_shrink: bool = False
    ) -> Steps[Result]:
        pause = _FIRST_PAUSE_SECONDS
        while True:
            result = send()
            try:
                while not self._producer.confirm(_WAIT_SECONDS):
                    yield
                return result
            except DeliveryError as error:
                if may_shrink and isinstance(error, RecordTooLarge):
                    raise
                self._metrics.add(m.WRITE_FAILURES, 1, topic)
                self._log.warning(f"Retrying a write; input waits meanwhile. {error}")
            retry = Timer(self._clock, pause, due=False)
            pause = min(2 * pause, _LONGEST_PAUSE_SECONDS)
            while not retry.fires():
                self._clock.sleep(_WAIT_SECONDS)
                yield


def _letter(records: Records, rejection: Rejection) -> _Letter:
    at = rejection.position
    source = f"{records.topics[at]}:{records.partitions[at]}:{records.offsets[at]}"
    about = {"reason": rejection.reason.value, "detail": rejection.detail, "source": source}
    headers = [(name, text.encode()) for name, text in about.items()]
    return _Letter(records.keys[at], records.values[at], headers)
