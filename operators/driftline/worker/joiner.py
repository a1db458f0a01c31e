"""A worker's side of late labels: it holds recent events and supplies those that labels ask for."""

import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import pairwise, repeat
from typing import Any

import msgspec
import numpy as np

from driftline.clock import Clock
from driftline.errors import DriftlineError
from driftline.events.batch import Events
from driftline.events.limits import CHUNK_BYTES
from driftline.fold.label_table import LabelTable
from driftline.fold.log import HeldEvent, Join, Origin
from driftline.fold.packing import pack_rows

DEFAULT_BUFFER_BYTES = 1 << 30

_EVICTED_AT_ONCE = 100
_SCHEMA = """
    PRAGMA journal_mode = OFF;
    PRAGMA synchronous = OFF;
    PRAGMA cache_size = -16000;
    CREATE TABLE events (id TEXT UNIQUE, origin INT, position INT, timestamp INT, event BLOB);
    CREATE INDEX by_position ON events (origin, position);
"""


class Joiner:
    """A size-capped cache of events on disk, and the ids to look up in it."""

    def __init__(self, clock: Clock, max_bytes: int = DEFAULT_BUFFER_BYTES) -> None:
        # An unnamed database is a temporary file, which vanishes even if the process is killed.
        self._database = sqlite3.connect("")
        self._database.executescript(_SCHEMA)
        self._clock = clock
        self._max_bytes = max_bytes
        self._origins: dict[Origin, int] = {}
        self._wanted: dict[str, None] = {}
        self._newest_timestamp = 0
        self.evicted = 0
        self.covered_seconds = 0.0
        """The span of record timestamps that is held."""

    def hold(
        self,
        events: Events,
        served: list[str | None] | None,
        topic_ids: Mapping[str, str],
        table: LabelTable,
        need_audit: bool = False,
    ) -> None:
        """Keep events. Without `served` they were read again, and yield to what is held."""
        records = events.records
        packed, starts = pack_rows(events.rows, np.ones(len(events), np.bool_))
        held = map(
            HeldEvent,
            events.ids,
            records.timestamps,
            map(Origin, map(topic_ids.__getitem__, records.topics), records.partitions),
            records.offsets,
            events.labels.spelled(),
            served or repeat(None),
            (bytes(packed[start:stop]) for start, stop in pairwise(starts.tolist())),
            repeat(need_audit),
        )
        # An event dated in the future would stay in front for ever, and push the others out.
        timestamps = np.minimum(records.timestamps, int(self._clock.now() * 1000)).tolist()
        with _explained(), self._database:
            self._database.executemany(
                f"INSERT OR {'REPLACE' if served else 'IGNORE'} INTO events VALUES (?, ?, ?, ?, ?)",
                map(self._columns, held, timestamps),
            )
            self._newest_timestamp = max([self._newest_timestamp, *timestamps])
            self._evict()
        self.want(filter(table.is_waiting, events.ids))

    def want(self, event_ids: Iterable[str]) -> None:
        """Note ids whose labels are waiting."""
        if self._origins:
            self._wanted.update(dict.fromkeys(event_ids))

    def next_join(self, table: LabelTable) -> Join | None:
        """Return one record's worth of the held events whose labels still wait."""
        events: list[HeldEvent] = []
        size, looked_up = 0, []
        for event_id in self._wanted:
            if size > CHUNK_BYTES:
                break
            looked_up.append(event_id)
            query = "SELECT event FROM events WHERE id = ?"
            if table.is_waiting(event_id) and (found := self._first(query, event_id)):
                events.append(msgspec.msgpack.decode(found[0], type=HeldEvent))
                size += len(found[0])
        for event_id in looked_up:
            del self._wanted[event_id]
        return Join(events) if events else None

    def oldest_offset(self, origin: Origin) -> int | None:
        query = "SELECT min(position) FROM events WHERE origin = ?"
        offset: int | None = self._first(query, self._origins.get(origin, -1))[0]
        return offset

    def clear(self) -> None:
        with _explained(), self._database:
            self._database.execute("DELETE FROM events")

    def close(self) -> None:
        self._database.close()

    def _columns(self, event: HeldEvent, timestamp: int) -> tuple[str, int, int, int, bytes]:
        number = self._origins.setdefault(event.origin, len(self._origins))
        return event.id, number, event.offset, timestamp, msgspec.msgpack.encode(event)

    def _evict(self) -> None:
        """Drop events from the front of whichever origin reaches back furthest."""
        while fronts := self._fronts():
            timestamp, origin = min(fronts)
            self.covered_seconds = (self._newest_timestamp - timestamp) / 1000
            if self._size() <= self._max_bytes:
                return
            self.evicted += self._database.execute(
                "DELETE FROM events WHERE rowid IN"
                " (SELECT rowid FROM events WHERE origin = ? ORDER BY position LIMIT ?)",
                (origin, _EVICTED_AT_ONCE),
            ).rowcount

    def _fronts(self) -> list[tuple[int, int]]:
        query = "SELECT timestamp, origin FROM events WHERE origin = ? ORDER BY position LIMIT 1"
        fronts = (self._first(query, origin) for origin in self._origins.values())
        return [front for front in fronts if front]

    def _size(self) -> int:
        pages, free, page_size = (
            self._first(f"PRAGMA {name}")[0]
            for name in ("page_count", "freelist_count", "page_size")
        )
        return int((pages - free) * page_size)

    def _first(self, query: str, *parameters: object) -> Any:
        with _explained():
            return self._database.execute(query, parameters).fetchone()


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except sqlite3.OperationalError as error:
        raise DriftlineError(
            f"The late-label buffer cannot use its temporary file: {error}. Set TMPDIR to a "
            "writable folder with enough room, or lower --label-buffer-mb."
        ) from None
