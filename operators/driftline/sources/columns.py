"""Which column feeds which event field."""

import re

import msgspec

from driftline.errors import SettingsError
from driftline.events.fields import EVENT_FIELDS
from driftline.sources.blocks import shown
from driftline.sources.context import ReadContext
from driftline.sources.layout import folded
from driftline.sources.options import OTHER_COLUMNS
from driftline.sources.values import Reader, Typed, reader_for

_Keys = dict[str, tuple[int, Reader]]
"""For each key of a JSON object, its column and how to read it."""

_ADDRESS = re.compile(r"\s*+[^\s@]++@[^\s@]++\s*+")
_HEADER_LINE = r"[!-9;-~]++ *+:.*+\n(?:[ \t].*+\n)*+"
_RAW_MESSAGE = re.compile(
    rf"\s*+(?:From .*+\n)?(?={_HEADER_LINE}(?:\r?\n|[!-9;-~]++ *+:))(?:{_HEADER_LINE})*?"
    r"(?:From|To|Subject|Received|Message-ID|Content-Type|MIME-Version|Return-Path) *:",
    re.IGNORECASE,
)


class Columns:
    """Writes a row as a JSON object, with the keys spelled as the event parser expects them."""

    def __init__(self, names: list[str], path: str, context: ReadContext) -> None:
        options = context.options
        self.used: dict[str, list[int]] = {}
        """The columns of each event field that has any."""
        self.sources: set[str] = set()
        """The sources of event fields that have a column."""
        self._names, self._path = names, path
        self._keys: _Keys = {}
        for field in EVENT_FIELDS:
            read, sources = reader_for(field, options.decimal_comma), options.sources_of(field)
            for source in sources:
                self._use(field, source, source, read)
            if context.several_files and field not in self.used and sources != [OTHER_COLUMNS]:
                self._use(field, sources[0], field, read)
        for field in "entity", "time":
            for source in options.sources_of(field):
                self._use(field, source, source, reader_for(field))
        used = {index for index, _ in self._keys.values()}
        spare = [(index, name) for index, name in enumerate(names) if name and index not in used]
        self._others: _Keys = {}
        if options.other_columns and spare:
            read = reader_for("features", options.decimal_comma)
            self._others = {name: (self._column(name) or index, read) for index, name in spare}
            self.used.setdefault("features", []).extend(index for index, _ in spare)
            self.sources.add(OTHER_COLUMNS)
        for index, name in spare:
            if name in options.typed:
                self._keys.setdefault(name, (index, reader_for("features", options.decimal_comma)))
            elif not self._others or name in options.keep:
                self._keys.setdefault(name, (index, reader_for(None)))
        texts = options.sources_of("text")
        self._text, self._keep = texts[0], options.keep
        self._emails = self.sources.intersection(options.sources_of("email")).difference(texts)

    def event(self, cells: list[str]) -> bytes:
        event = _object(self._keys, cells)
        if self._others:
            event[OTHER_COLUMNS] = _object(self._others, cells)
        for key in self._emails:
            self._move_if_only_a_body(event, key)
        return msgspec.json.encode(event)

    def _use(self, field: str, key: str, name: str, read: Reader) -> None:
        source = key
        if (index := self._column(name)) is None and "." in name:
            key = name.split(".")[0]  # The parser follows the rest of the path into the cell.
            index, read = self._column(key), reader_for("features")
        if index is not None:
            self._keys.setdefault(key, (index, read))
            self.used.setdefault(field, []).append(index)
            self.sources.add(source)

    def _column(self, wanted: str) -> int | None:
        found = [index for index, name in enumerate(self._names) if name == wanted] or [
            index
            for index, name in enumerate(self._names)
            if name and folded(name) == folded(wanted)
        ]
        if len(found) > 1:
            raise SettingsError(
                f"{shown(self._path)}: columns {found[0] + 1} and {found[1] + 1} of the header are "
                f"both named {wanted!r}. Rename one, or remove the header and use --columns."
            )
        return found[0] if found else None

    def _move_if_only_a_body(self, event: dict[str, object], key: str) -> None:
        """Read as a raw message, "Urgent: call us" would be a header, and so not be scored."""
        cell, text = event.get(key), event.get(self._text, "")
        if not (cell and isinstance(cell, str) and isinstance(text, str)):
            return
        if not (_RAW_MESSAGE.match(cell) or _ADDRESS.fullmatch(cell)):
            event[self._text] = f"{text}\n{cell}" if text else cell
            if key not in self._keep:
                del event[key]


def _object(keys: _Keys, cells: list[str]) -> dict[str, object]:
    found: dict[str, object] = {}
    for key, (index, read) in keys.items():
        cell = cells[index]
        value = msgspec.Raw(cell.encode()) if type(cell) is Typed else read(cell)
        if value is not None:
            found[key] = value
    return found
