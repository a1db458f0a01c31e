"""Feeds events to a topic."""

import json
import logging
from collections.abc import Iterable, Iterator
from contextlib import closing

from driftline.clock import Clock
from driftline.errors import SettingsError
from driftline.events.fields import EventFormat
from driftline.events.parsing import Unreadable, decode_object
from driftline.events.records import Records
from driftline.kafka.client import Cluster, Producer, RecordTooLarge
from driftline.kafka.topics import check_topic_name
from driftline.kafka.transfer import confirm_all

log = logging.getLogger(__name__)

_SURELY_FITS = 256 << 10
_PACING_SECONDS = 0.02


def ensure_topic(cluster: Cluster, topic: str, partitions: int | None) -> None:
    check_topic_name(topic)
    with closing(cluster.admin()) as admin:
        if admin.topic(topic):
            return
        if partitions is None:
            raise SettingsError(
                f"The topic {topic!r} does not exist. Check --topic, or add --create-topic 6 to "
                "make it with six partitions."
            )
        admin.create_topic(topic, partitions, {})


class Sender:
    """Counts what the broker has acknowledged, and what it refused for its size."""

    def __init__(self, producer: Producer, topic: str, event_format: EventFormat) -> None:
        self.sent = self.refused = 0
        self._producer = producer
        self._topic = topic
        self._format = event_format

    def send(self, records: Records) -> None:
        """A large record goes alone, so that a refusal is known to be its own."""
        values = [self._renamed(value or b"") for value in records.values]
        start = 0
        for at in [at for at, value in enumerate(values) if len(value) > _SURELY_FITS]:
            self._send(values[start:at])
            try:
                self._send(values[at : at + 1])
            except RecordTooLarge as error:
                self.refused += 1
                log.warning(
                    "Left out %s, line %d. %s", records.topics[at], records.offsets[at], error
                )
            start = at + 1
        self._send(values[start:])

    def _send(self, values: list[bytes]) -> None:
        self._producer.send_many(self._topic, [None] * len(values), values)
        confirm_all(self._producer)
        self.sent += len(values)

    def _renamed(self, value: bytes) -> bytes:
        """Apply `--field`, so that workers need no flag. Unreadable lines are theirs to reject."""
        if not self._format.fields:
            return value
        try:
            return json.dumps(self._format.renamed(decode_object(value))).encode()
        except (Unreadable, RecursionError):
            return value


def paced(batches: Iterable[Records], rate: float, clock: Clock) -> Iterator[Records]:
    """Yield the same records in small batches, at `rate` a second."""
    size, due_at = max(1, round(rate * _PACING_SECONDS)), clock.monotonic()
    for records in batches:
        for start in range(0, len(records), size):
            part = records[start : start + size]
            clock.sleep(max(0, due_at - clock.monotonic()))
            # After a stall it catches up by a second at most, rather than in one burst.
            due_at = max(due_at, clock.monotonic() - 1) + len(part) / rate
            yield part
