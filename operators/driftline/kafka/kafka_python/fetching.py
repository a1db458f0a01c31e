"""Drives a consumer's fetcher, in place of `KafkaConsumer.poll`.

That one drops a join that ends between two polls, and leaves a busy partition out of a fetch,
which then waits half a second on the idle ones.
"""

import threading
import time
from collections.abc import Mapping
from typing import Any

from kafka import errors

from driftline.events.records import Records
from driftline.kafka.kafka_python import internals
from driftline.kafka.kafka_python.decoding import PartitionRecords
from driftline.kafka.kafka_python.network import Network, describe

_RETRY_PAUSE = 0.1
_CHECK_INTERVAL = 0.25
_BRIEF_FETCH_MS = 20


class Fetching:
    """Keeps a fetch in flight and hands out what has arrived. It raises the library's errors.

    The library fetches no more for a partition until its last answer is taken. So an answer fetched
    ahead at light load holds only the first record of a busy spell, and the rest wait out another.
    With `ahead` off, a consumer that has caught up therefore fetches only once it is polled again.
    """

    def __init__(self, consumer: Any, network: Network, headers: bool, *, ahead: bool) -> None:
        self._ahead = ahead
        self._consumer = consumer
        self._manager = network.manager
        self._access = network.access
        self._fetcher = internals.parts(consumer).fetcher
        self._fetcher.PartitionRecords = PartitionRecords
        self._headers = headers
        self._news = threading.Event()
        self._usual_fetch_ms: int = self._fetcher.config["fetch_max_wait_ms"]

    def take(self, max_records: int, timeout: float) -> Records:
        deadline = time.monotonic() + timeout
        while True:
            self.check_access()
            had_news = self._news.is_set()
            self._news.clear()
            fetched = self._fetched(max_records)
            if not internals.has_unread(self._fetcher):
                self._settle_positions()
                if fetched and not self._ahead and self._has_caught_up(fetched):
                    self._news.set()
                elif fetched or had_news or not self._fetcher.in_flight_fetches():
                    self._manager.run(self._fetch)
            remaining = deadline - time.monotonic()
            if fetched or remaining <= 0:
                return _columns(fetched, self._headers)
            pause = _CHECK_INTERVAL if self._fetcher.in_flight_fetches() else _RETRY_PAUSE
            self._news.wait(min(remaining, pause))

    def note_pause(self) -> None:
        """Look again at what may be fetched, now that other partitions are paused."""
        # A partition that is resumed has to wait for the fetch that is under way.
        wait_ms = _BRIEF_FETCH_MS if self._consumer.paused() else self._usual_fetch_ms
        self._fetcher.config["fetch_max_wait_ms"] = wait_ms
        self._news.set()

    def check_access(self) -> None:
        self._access.check()
        if self._manager.cluster.unauthorized_topics:
            raise errors.TopicAuthorizationFailedError

    def _fetched(self, max_records: int) -> Any:
        try:
            return self._fetcher.fetched_records(max_records)[0]
        except errors.BrokerResponseError as error:
            if not describe(error).is_transient:  # The library does not know all that are.
                raise
            return {}

    def _has_caught_up(self, fetched: Mapping[Any, list[Any]]) -> bool:
        highwater = self._consumer.highwater
        return all(rows[-1].offset + 1 >= (highwater(at) or 0) for at, rows in fetched.items())

    def _settle_positions(self) -> None:
        """Look up offsets that aged out, and check the others after a change of leader."""
        self._fetcher.maybe_validate_positions()
        self._fetcher.validate_offsets_if_needed()
        if lookup := self._fetcher.reset_offsets_if_needed():
            lookup.add_both(self._wake)

    async def _fetch(self) -> None:
        # An answer may have come since the caller looked.
        if not internals.has_unread(self._fetcher):
            for fetch in await internals.send_fetches(self._fetcher):
                if not fetch.failed():
                    fetch.add_both(self._wake)

    def _wake(self, _outcome: object) -> None:
        self._news.set()


def _columns(fetched: Mapping[Any, list[Any]], with_headers: bool) -> Records:
    records = Records(headers=[] if with_headers else None)
    for (topic, number), rows in fetched.items():
        records.topics += [topic] * len(rows)
        records.partitions += [number] * len(rows)
        records.offsets += [row.offset for row in rows]
        records.timestamps += [row.timestamp or 0 for row in rows]  # None before Kafka 0.10
        records.keys += [row.key for row in rows]
        records.values += [row.value for row in rows]
        if records.headers is not None:
            records.headers += [row.headers or () for row in rows]
    return records
