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
from driftline.kafka.kafka_python import internals
from driftline.kafka.kafka_python.decoding import FetchedRows, Row
from driftline.kafka.kafka_python.network import Network, describe

_RETRY_PAUSE = 0.1
_BRIEF_FETCH_MS = 20


class Fetching:
    """Keeps a fetch in flight and hands out what has arrived. It raises the library's errors."""

    def __init__(self, consumer: Any, network: Network, headers: bool) -> None:
        self._manager = network.manager
        self._access = network.access
        self._fetcher = internals.parts(consumer).fetcher
        self._fetcher.PartitionRecords = FetchedRows
        self._headers = headers
        self._news = threading.Event()
        self._usual_fetch_ms = self._fetcher.config["fetch_max_wait_ms"]
        self._paused = consumer.paused

    def take(self, max_records: int, timeout: float) -> Records:
        deadline = time.monotonic() + timeout
        while True:
            self.check_access()
            had_news = self._news.is_set()
            self._news.clear()
            fetched = self._fetched(max_records)
            if not internals.has_unread(self._fetcher):
                self._settle_positions()
                if fetched or had_news or not self._fetcher.in_flight_fetches():
                    self._manager.run(self._fetch)
            remaining = deadline - time.monotonic()
            if fetched or remaining <= 0:
                return _columns(fetched, self._headers)
            self._news.wait(min(remaining, _RETRY_PAUSE))

    def note_pause(self) -> None:
        """Keep fetches brief while some partition is left out, as it must await their end."""
        self._fetcher.config["fetch_max_wait_ms"] = (
            _BRIEF_FETCH_MS if self._paused() else self._usual_fetch_ms
        )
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

    def _settle_positions(self) -> None:
        """Look up offsets that aged out, and check the others after a change of leader."""
        self._fetcher.maybe_validate_positions()
        self._fetcher.validate_offsets_if_needed()
        if lookup := self._fetcher.reset_offsets_if_needed():
            lookup.add_both(self._wake)

    async def _fetch(self) -> None:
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
