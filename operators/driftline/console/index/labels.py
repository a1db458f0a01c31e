"""Who gave which label. A label may be indexed before its decision, or without one."""

import sqlite3
from collections.abc import Callable, Iterable, Sequence
from enum import StrEnum
from typing import NamedTuple

from driftline.console.index.database import Database
from driftline.console.index.decisions import AMONG, among
from driftline.fold.log import Selection

_BY_ID = "id:"
_ITS_LABELS = f"FROM labels WHERE target IN (place, '{_BY_ID}' || decisions.id)"


class Kind(StrEnum):
    ANSWER = "answer"
    FEEDBACK = "feedback"
    BULK = "bulk"


class Label(NamedTuple):
    target: str
    """A decision's place, or the result of `by_id`."""
    labeller: str
    kind: str
    id: str
    """The id that `undo` knows it by."""
    label: str
    time: int
    reason: str = ""
    predicted: str | None = None
    """What the model said before it had the label."""
    is_undone: bool = False


def by_id(event_id: str) -> str:
    return _BY_ID + event_id


class Labels:
    """Keeps each labeller's last label of each kind on an event."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self.is_erased: Callable[[Label], bool] = lambda label: False
        self._undos: list[tuple[Selection, int]] = []

    def purge(self, db: sqlite3.Connection) -> None:
        stored = db.execute("SELECT rowid, * FROM labels")
        erased = [row for row, *label in stored if self.is_erased(Label(*label))]
        db.execute(f"DELETE FROM labels WHERE rowid {AMONG}", [among(erased)])

    def add(self, labels: Sequence[Label]) -> None:
        labels = [label for label in labels if not self.is_erased(label)]
        with self._database.writing() as db:
            db.executemany(
                "INSERT INTO labels VALUES (?,?,?,?,?,?,?,?,?) ON CONFLICT DO UPDATE SET label = "
                "excluded.label, time = excluded.time, reason = excluded.reason, is_undone = 0 "
                "WHERE excluded.time >= time",
                labels,
            )
            targets = {label.target for label in labels}
            # An index that is built again meets the undos before the labels that came with events.
            earliest = min((label.time for label in labels), default=None)
            for chosen, until in self._undos:
                if earliest is not None and earliest <= until:
                    _mark(db, chosen, until, targets)
            self._settle_targets(db, targets)

    def settle(self, db: sqlite3.Connection, keys: Iterable[int]) -> None:
        """Give these decisions their newest label, and close or reopen their queue items."""
        found = db.execute(
            f"SELECT key FROM decisions WHERE key {AMONG} AND EXISTS (SELECT 1 {_ITS_LABELS})",
            [among(keys)],
        )
        chosen = [among([key for (key,) in found])]
        newest = f"{_ITS_LABELS} AND NOT is_undone ORDER BY time DESC LIMIT 1"
        db.execute(
            f"UPDATE decisions SET label = coalesce((SELECT labels.label {newest}), own_label), "
            f"labeller = (SELECT labels.labeller {newest}) WHERE key {AMONG}",
            chosen,
        )
        db.execute(
            "UPDATE labels SET predicted = json_extract(cast(served AS TEXT), '$.prediction') "
            f"FROM decisions WHERE key {AMONG} AND target IN (place, '{_BY_ID}' || decisions.id) "
            "AND predicted IS NULL",
            chosen,
        )
        # Only an answer closes an audit. The estimates would miss one that a bulk label took.
        db.execute(
            "UPDATE queue SET is_open = NOT EXISTS (SELECT 1 FROM decisions WHERE decisions.key = "
            f"queue.key AND EXISTS (SELECT 1 {_ITS_LABELS} AND NOT is_undone "
            f"AND (kind = '{Kind.ANSWER}' OR why != 'audit'))) WHERE key {AMONG}",
            chosen,
        )

    def mark_undone(self, undos: Iterable[tuple[Selection, int]]) -> None:
        """Follow the undos in force. Each is a selection, and the time up to which it holds."""
        with self._database.writing() as db:
            changed = db.execute("UPDATE labels SET is_undone = 0 WHERE is_undone RETURNING target")
            targets = {target for (target,) in changed}
            self._undos = list(undos)
            for chosen, until in self._undos:
                targets.update(_mark(db, chosen, until))
            self._settle_targets(db, targets)

    def of(self, place: str, event_id: str) -> list[Label]:
        return self._newest("WHERE target IN (?, ?)", [place, by_id(event_id)], 100)

    def answers_by(self, labeller: str, limit: int) -> list[Label]:
        where = f"WHERE labeller = ? AND kind = '{Kind.ANSWER}' AND NOT is_undone"
        return self._newest(where, [labeller], limit)

    def latest(self, limit: int) -> list[Label]:
        """Return named labellers' own judgements of single events."""
        return self._newest(f"WHERE labeller != '' AND kind != '{Kind.BULK}'", [], limit)

    def _newest(self, where: str, values: list[str], limit: int) -> list[Label]:
        query = f"SELECT * FROM labels {where} ORDER BY time DESC, rowid DESC LIMIT {limit}"
        return list(map(Label._make, self._database.read(query, values)))

    def _settle_targets(self, db: sqlite3.Connection, targets: set[str]) -> None:
        ids = [target.removeprefix(_BY_ID) for target in targets if target.startswith(_BY_ID)]
        query = f"SELECT key FROM decisions WHERE place {AMONG} OR id {AMONG}"
        self.settle(db, [key for (key,) in db.execute(query, [among(targets), among(ids)])])


def _mark(
    db: sqlite3.Connection, chosen: Selection, until: int, targets: set[str] | None = None
) -> list[str]:
    """Mark the selected labels as undone, on these targets or on all, and return their targets."""
    # The + keeps SQLite on the few targets, and off the index by time.
    only, values = (f"target {AMONG} AND +", [among(targets)]) if targets else ("", [])
    changed = db.execute(
        f"UPDATE labels SET is_undone = 1 WHERE {only}time BETWEEN ? AND ? AND (? OR "
        f"labeller {AMONG}) AND (? OR id {AMONG}) RETURNING target",
        [
            *(*values, chosen.since or 0, min(until, chosen.until or until)),
            *(not chosen.labellers, among(chosen.labellers)),
            *(not chosen.ids, among(chosen.ids)),
        ],
    )
    return [target for (target,) in changed]
