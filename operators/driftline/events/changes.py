"""Change events as events: a row is scored for new content, and learned for a new label."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from enum import StrEnum

from driftline.events import debezium
from driftline.events.connect import decode_mail
from driftline.events.debezium import Change, Row
from driftline.events.decoding import Reason, Unreadable
from driftline.events.fields import CONTENT_FIELDS, EventFormat, gather, look_up
from driftline.events.labels import spell_label
from driftline.events.limits import REREAD_RECORDS
from driftline.events.parsing import Event, EventParser
from driftline.events.records import SCORE_ONLY_HEADER, Partition, Records
from driftline.events.row_history import RowHistory, RowState

Reread = Callable[[Partition, range], Iterable[Records]]
"""Reads what a partition still holds of these offsets."""

# How a primary key begins, from the JSON, registry and string converters.
_STRUCT_KEYS = (b"{", b"\0", b"Struct{")


class Skip(StrEnum):
    """Why a change event is neither scored nor learned."""

    DELETE = "delete"
    TOMBSTONE = "tombstone"
    UNCHANGED = "unchanged"


class ChangeReader:
    """Compares each row with its `before`, or, where that is incomplete, with earlier records."""

    def __init__(
        self, event_format: EventFormat, parser: EventParser, reread: Reread | None
    ) -> None:
        self._sources = event_format.sources()
        self._content_sources = [one for name in CONTENT_FIELDS for one in self._sources[name]]
        self._format = event_format
        self._parser = parser
        self._reread = reread
        self._history = RowHistory()
        self._next_offset: dict[Partition, int] = {}
        self._unseen: dict[Partition, range] = {}

    def begin(self, records: Records) -> None:
        """Note which offsets before this batch were read elsewhere, or by an earlier process."""
        places = list(
            zip(map(Partition, records.topics, records.partitions), records.offsets, strict=True)
        )
        for partition, first in dict(reversed(places)).items():
            expected = self._next_offset.get(partition, 0)
            if first > expected:
                start = self._unseen[partition].start if partition in self._unseen else expected
                self._unseen[partition] = range(max(start, first - REREAD_RECORDS), first)
        for partition, last in dict(places).items():
            self._next_offset[partition] = max(self._next_offset.get(partition, 0), last + 1)

    def parse(self, records: Records, position: int, *, late_labels: bool) -> Event | Skip:
        """Return what is new in a record. One that is no change event is read as it is."""
        if records.values[position] is None:
            return Skip.TOMBSTONE
        document = self._parser.decode(records.values[position])
        change = self._change(document, records, position)
        if change is None:
            return self._parser.read(document, records, position, late_labels=late_labels)
        if change.operation in (debezium.READ, debezium.UPDATE) and not self._is_whole(change):
            self._fill_history(Partition(records.topics[position], records.partitions[position]))
        old, new = self._compare(change, records, position)
        if new is None:
            return Skip.UNCHANGED if change.operation == debezium.MESSAGE else Skip.DELETE
        if old is None:
            is_edited = not self._lacks_content(change) or any(self._content(_available(change)[0]))
        else:
            is_edited = old.content != new.content
        is_judged = new.label != "" and (old is None or old.label != new.label)
        if not (is_edited or is_judged):
            return Skip.UNCHANGED
        event = self._event(change, records, position, late_labels, needs_content=is_edited)
        if not is_judged:
            event.drop_label()
        return event

    def _change(self, document: Row, records: Records, at: int) -> Change | None:
        change = debezium.unwrap(document)
        if change is None and self._is_bare_row(document, records, at):
            change = debezium.flattened(document)
        return change and Change(change.operation, *map(self._with_mail, change[1:]))

    def _is_bare_row(self, document: Row, records: Records, at: int) -> bool:
        """Whether a record has content and names a row. A plain key may be a mere sender's."""
        key, headers = records.beside(at)
        has_id = gather("id", self._sources["id"], document, key, headers) not in (None, "")
        is_named = has_id or (key or b"").startswith(_STRUCT_KEYS)
        return is_named and any(value is not None for value in self._content(document))

    def _with_mail(self, row: Row | None) -> Row | None:
        columns = self._sources["email"]
        return row and row | {name: decode_mail(row[name]) for name in columns if name in row}

    def _event(
        self, change: Change, records: Records, at: int, late_labels: bool, *, needs_content: bool
    ) -> Event:
        row, missing = _available(change)
        try:
            event = self._parser.read(row, records, at, late_labels=late_labels)
        except Unreadable:
            if not missing:
                raise
            raise Unreadable(
                Reason.NO_CONTENT,
                f"the database left the unchanged column {missing[0][:40]!a} out of an update; set "
                "--label-window or, in PostgreSQL, REPLICA IDENTITY FULL",
            ) from None
        if late_labels and event.id and not needs_content and self._lacks_content(change):
            # The event that was held has all of the content, and this one only a part.
            event.text = event.url = event.email = event.features = None
        return event

    def _compare(
        self, change: Change, records: Records, at: int
    ) -> tuple[RowState | None, RowState | None]:
        """Return the row's state before and after the change, and remember the latter."""
        if change.after is None:
            return None, None
        name, offset = self._name(change.after, records, at), records.offsets[at]
        old = None
        if change.before and self._is_whole(change):
            old = self._state(change.before, records, at)
        elif name is not None and change.operation != debezium.CREATE:
            old = self._history.before(name, offset)
        new = self._state(change.after, records, at)
        if old and self._lacks_content(change):
            available = self._state(_available(change)[0], records, at)
            columns = zip(old.content, new.content, available.content, strict=True)
            content = tuple(now if now == known else was for was, now, known in columns)
            new = RowState(content, new.label)
        if name is not None:
            self._history.note(name, offset, new)
        return old, new

    def _is_whole(self, change: Change) -> bool:
        """Whether `before` holds content. Columns that were not logged are null, "" or 0."""
        before, after = change.before or {}, change.after or {}
        # A key may be content, such as a URL, and still say nothing of the label.
        lacks_label = any(name in after and name not in before for name in self._sources["label"])
        return not lacks_label and any(self._content(before))

    def _lacks_content(self, change: Change) -> bool:
        row, missing = _available(change)
        return bool(missing) and self._content(row) != self._content(change.after or {})

    def _content(self, row: Row) -> list[object]:
        row = self._format.with_other_fields(row)
        return [look_up(source, row, None, ()) for source in self._content_sources]

    def _state(self, row: Row, records: Records, at: int) -> RowState:
        label = spell_label(gather("label", self._sources["label"], row, *records.beside(at)))
        content = tuple(_digest(value) for value in self._content(row))
        return RowState(content, self._format.label_map.get(label, label) if label else label)

    def _name(self, row: Row, records: Records, at: int) -> int | None:
        """Return what tells this row from the others, or None if nothing does."""
        key, headers = records.beside(at)
        given = gather("id", self._sources["id"], row, key, headers)
        if key is None and given is None:
            return None
        return hash((records.topics[at], records.partitions[at], key, _digest(given)))

    def _fill_history(self, partition: Partition) -> None:
        if self._reread is None or partition not in self._unseen:
            return
        for records in self._reread(partition, self._unseen[partition]):
            score_only = records.marked(SCORE_ONLY_HEADER)
            for at, value in enumerate(records.values):
                if at in score_only:
                    continue
                with suppress(Unreadable):
                    if change := self._change(self._parser.decode(value), records, at):
                        self._compare(change, records, at)
        del self._unseen[partition]


def _digest(value: object) -> int:
    try:
        return hash(repr(value))
    except RecursionError:
        raise Unreadable(Reason.TOO_DEEP, "nested too deeply; flatten it") from None


def _available(change: Change) -> tuple[Row, list[str]]:
    """Return the row without the columns that an update left out, and their names."""
    row = change.after or {}
    missing = debezium.unavailable_in(row) if change.operation == debezium.UPDATE else []
    return {name: value for name, value in row.items() if name not in missing}, missing
