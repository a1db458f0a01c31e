"""The indexed decisions: adding, finding and removing them."""

import json
import sqlite3
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import count
from typing import Any

import msgspec

from driftline.console.decision import Decision, Sent, Served
from driftline.console.index.database import Database
from driftline.console.index.terms import Search, searchable, tags_of

# A key is a decision's time in ms, followed by this many bits of a counter.
TIME_SHIFT = 20
LAST_KEY = 2**63 - 1
AMONG = "IN (SELECT value FROM json_each(?))"

_COLUMNS = "place, action, served, sent, decisions.text, label, labeller, key"
_PAGE = 500
_MINUTE_MS = 60_000
_decode_served = msgspec.json.Decoder(Served).decode
_decode_sent = msgspec.json.Decoder(Sent).decode


class Decisions:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._serials = count(database.fact("serial") or 0)

    def add(self, db: sqlite3.Connection, decisions: Iterable[Decision]) -> list[Decision]:
        """Give keys to those that are new, and return them. A worker may publish one twice."""
        by_place = {decision.place: decision for decision in decisions}
        known = db.execute(f"SELECT place FROM decisions WHERE place {AMONG}", [among(by_place)])
        for (place,) in known:
            del by_place[place]
        for decision in by_place.values():
            decision.key = decision.time << TIME_SHIFT | next(self._serials) % (1 << TIME_SHIFT)
        new = sorted(by_place.values(), key=lambda decision: decision.key)
        self.insert(db, new)
        self._database.note("serial", next(self._serials))
        return new

    def insert(self, db: sqlite3.Connection, decisions: Sequence[Decision]) -> None:
        tags = list(map(tags_of, decisions))
        rows = (
            (
                *(d.key, d.place, d.served.id, d.action, d.label, d.labeller),
                None if d.sent.labeller else d.served.label,  # A named one is among the labels.
                *(own, msgspec.json.encode(d.served), d.text, _encode_sent(d.sent)),
            )
            for d, own in zip(decisions, tags, strict=True)
        )
        db.executemany("INSERT INTO decisions VALUES (?,?,?,?,?,?,?,?,?,?,?)", rows)
        words = ((d.key, searchable(d.text), own) for d, own in zip(decisions, tags, strict=True))
        db.executemany("INSERT INTO words (rowid, text, tags) VALUES (?, ?, ?)", words)
        self.count_traffic(db, ((d.time, d.action) for d in decisions))

    def remove(self, db: sqlite3.Connection, keys: Iterable[int]) -> None:
        chosen = [among(keys)]
        db.execute(
            "INSERT INTO words (words, rowid, text, tags) SELECT 'delete', key, searchable(text), "
            f"tags FROM decisions WHERE key {AMONG} ORDER BY key",
            chosen,
        )
        db.execute(f"DELETE FROM decisions WHERE key {AMONG}", chosen)

    def count_traffic(
        self, db: sqlite3.Connection, events: Iterable[tuple[int, str]], step: int = 1
    ) -> None:
        """Count times and actions for the charts, which also cover what is not indexed."""
        counts = Counter((time // _MINUTE_MS, action) for time, action in events)
        db.executemany(
            "INSERT INTO traffic VALUES (?, ?, ?) "
            "ON CONFLICT DO UPDATE SET events = events + excluded.events",
            ((minute, action, step * events) for (minute, action), events in counts.items()),
        )

    def traffic(self, since: int, step: int) -> list[tuple[int, str, int]]:
        """Return counts by action, for steps of whole minutes that are numbered from `since`."""
        return self._database.read(
            "SELECT (minute - ?1) / ?2, action, sum(events) FROM traffic WHERE minute >= ?1 "
            "GROUP BY 1, 2",
            [since // _MINUTE_MS, step // _MINUTE_MS],
        )

    def at(self, place: str) -> Decision | None:
        return next(iter(self.at_all([place])), None)

    def at_all(self, places: Iterable[str]) -> list[Decision]:
        query = f"SELECT {_COLUMNS} FROM decisions WHERE place {AMONG} ORDER BY key"
        return list(map(_decision, self._database.read(query, [among(places)])))

    def find(self, search: Search, limit: int, before: int = LAST_KEY) -> list[Decision]:
        """Return the newest that match, below a key."""
        return list(map(_decision, self.columns(_COLUMNS, search, limit, before)))

    def each(self, search: Search) -> Iterator[Decision]:
        """Yield all that match, newest first, in flat memory."""
        before = LAST_KEY
        while found := self.find(search, _PAGE, before):
            yield from found
            before = found[-1].key

    def columns(
        self, columns: str, search: Search, limit: int, before: int = LAST_KEY, only: str = "1"
    ) -> list[Any]:
        """Like `find`, for some columns, and with a further condition in SQL."""
        tables, key, values = "decisions WHERE", "key", list[Any]()
        if expression := search.expression():
            order = ("decisions", "words") if search.id else ("words", "decisions")
            tables = " CROSS JOIN ".join(order) + " ON key = words.rowid WHERE words MATCH ? AND"
            key, values = "key" if search.id else "words.rowid", [expression]
        if search.id:
            tables, values = f"{tables} id = ? AND", [*values, search.id]
        first = min(max(search.since or 0, 0) << TIME_SHIFT, LAST_KEY)
        end = (
            before if search.until is None else min(before, max(search.until + 1, 0) << TIME_SHIFT)
        )
        return self._database.read(
            f"SELECT {columns} FROM {tables} {only} AND {key} >= ? AND {key} < ? "
            f"ORDER BY {key} DESC LIMIT ?",
            [*values, first, end, limit],
        )

    def span(self) -> tuple[int, int] | None:
        """Return the times of the oldest and the newest."""
        query = "SELECT (SELECT min(key) FROM decisions), (SELECT max(key) FROM decisions)"
        first, last = self._database.read(query)[0]
        return None if first is None else (first >> TIME_SHIFT, last >> TIME_SHIFT)


def among(values: Iterable[str] | Iterable[int]) -> str:
    """Return the parameter of `AMONG`."""
    return msgspec.json.encode(list(values)).decode()


def _decision(row: tuple[Any, ...]) -> Decision:
    place, action, served, stored, *rest = row
    is_exact = isinstance(stored, bytes)
    sent = _decode_sent(stored) if is_exact else msgspec.convert(json.loads(stored), Sent)
    return Decision(place, row[-1] >> TIME_SHIFT, action, _decode_served(served), sent, *rest)


def _encode_sent(sent: Sent) -> bytes | str:
    """Mail in another charset has lone surrogates. msgspec rejects them; json escapes them."""
    try:
        return msgspec.json.encode(sent)
    except UnicodeEncodeError:
        return json.dumps(msgspec.to_builtins(sent))
