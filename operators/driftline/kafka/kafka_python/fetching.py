"""Drives a consumer's fetcher, in place of `KafkaConsumer.poll`.

That one drops a join that ends between two polls, crosses to the I/O thread three times a call,
and leaves a busy partition out of a fetch, which then waits half a second on the idle ones.
"""

import threading
import time
from collections.abc import Mapping
from typing import Any

from kafka import errors

from driftline.events.records import Records
from driftline.kafka import tuning
from driftline.kafka.kafka_python import internals
from driftline.kafka.kafka_python.decoding import FetchedRows, Row
from driftline.kafka.kafka_python.network import Network, describe
from driftline.kafka.tuning import milliseconds

_RETRY_PAUSE = 0.1
_CHECK_INTERVAL = 0.25
_BRIEF_FETCH_MS = 20
_IDLE_AFTER, _IDLE_STRETCH = 2.0, 3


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
        self._fetcher.PartitionRecords = FetchedRows
        self._headers = headers
        self._news = threading.Event()
        self._usual_fetch_ms: int = self._fetcher.config["fetch_max_wait_ms"]
        self._any_paused = False
        self._busy_at = time.monotonic()

    def take(self, max_records: int, timeout: float) -> Records:
        deadline = time.monotonic() + timeout
        while True:
            self.check_access()
            had_news = self._news.is_set()
            self._news.clear()
            fetched = self._fetched(max_records)
            if fetched:
                self._busy_at = time.monotonic()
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
        self._any_paused = bool(self._consumer.paused())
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

    def _has_caught_up(self, fetched: Mapping[Any, list[Row]]) -> bool:
        highwater = self._consumer.highwater
        return all(rows[-1][0] + 1 >= (highwater(at) or 0) for at, rows in fetched.items())

    def _settle_positions(self) -> None:
        """Look up offsets that aged out, and check the others after a change of leader."""
        self._fetcher.maybe_validate_positions()
        self._fetcher.validate_offsets_if_needed()
        if lookup := self._fetcher.reset_offsets_if_needed():
            lookup.add_both(self._wake)

    def _fetch_wait_ms(self) -> int:
        """Return how long a broker may keep a fetch that finds nothing. No other can pass it."""
        if self._any_paused:
            return _BRIEF_FETCH_MS
        is_idle = time.monotonic() > self._busy_at + _IDLE_AFTER
        stretched = min(
            self._usual_fetch_ms * _IDLE_STRETCH, milliseconds(tuning.REQUEST_TIMEOUT / 2)
        )
        return max(stretched if is_idle else 0, self._usual_fetch_ms)

    async def _fetch(self) -> None:
        self._fetcher.config["fetch_max_wait_ms"] = self._fetch_wait_ms()
        if not internals.has_unread(
            self._fetcher
        ):  # An answer may have come since the caller looked.
            for fetch in await internals.send_fetches(self._fetcher):
                if not fetch.failed():
                    fetch.add_both(self._wake)

    def _wake(self, _outcome: object) -> None:
        self._news.set()


def _columns(fetched: Mapping[Any, list[Row]], with_headers: bool) -> Records:
    records = Records(headers=[] if with_headers else None)
    for (topic, number), rows in fetched.items():
        offsets, timestamps, keys, values, headers = zip(*rows, strict=True)
        records.topics += [topic] * len(rows)
        records.partitions += [number] * len(rows)
        records.offsets += offsets
        records.timestamps += timestamps
        records.keys += keys
        records.values += values
        if records.headers is not None:
            records.headers += headers
    return records
