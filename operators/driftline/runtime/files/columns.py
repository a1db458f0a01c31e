"""Cells to events. A cell is text, so the column that it is in decides what it means."""

import math
import re
from collections.abc import Callable
from contextlib import suppress

import msgspec

from driftline.errors import SettingsError
from driftline.runtime.files.blocks import shown
from driftline.runtime.files.options import FileOptions

CONTENT_FIELDS = ("text", "url", "email", "features")
FIELDS = (*CONTENT_FIELDS, "label", "id", "feedback")

Reader = Callable[[str], object]
"""Gives a cell's value, or None if it has none. Raises `UnclearCell`."""

_MISSING = {"", "NULL", "NaN", "nan", "N/A", "#N/A", r"\N"}
_BOOLEANS = {"true": True, "false": False}
_ANSWERS = _BOOLEANS | {"1": True, "0": False, "yes": True, "no": False}
_WHOLE_NUMBER = re.compile(r"(-?\d+)(?:\.0+|,00?)", re.ASCII)
_NUMBER = re.compile(r"[+-]?((0|[1-9]\d*+)(\.\d*+)?|\.\d++)([eE][+-]?\d++)?", re.ASCII)
_GROUPED_NUMBER = re.compile(r"[+-]?\d++(\.\d{3})*+(,\d++)++(\.\d++)?", re.ASCII)


class UnclearCell(Exception):
    """A cell could be misread. The message says why, and how to write it."""


class Columns:
    """Writes a row as a JSON object, with the keys spelled as the event parser expects them."""

    def __init__(self, names: list[str], path: str, options: FileOptions) -> None:
        self.fields: set[str] = set()
        """The event fields that have a column."""
        self._keys: dict[str, tuple[int, Reader]] = {}
        for field in FIELDS:
            for source in options.sources_of(field):
                if (index := _column_of(source, names, path)) is not None:
                    self._keys.setdefault(source, (index, _READERS.get(field, _text)))
                    self.fields.add(field)
        used = {index for index, _ in self._keys.values()}
        for index, name in enumerate(names):
            if name and index not in used:
                self._keys.setdefault(name, (index, _text))

    def event(self, cells: list[str]) -> bytes:
        return msgspec.json.encode(
            {
                key: value
                for key, (index, read) in self._keys.items()
                if (value := read(cells[index])) is not None
            }
        )


def folded(name: str) -> str:
    """A column's name, regardless of letter case and padding."""
    return " ".join(name.split()).casefold()


def _column_of(source: str, names: list[str], path: str) -> int | None:
    exact = [index for index, name in enumerate(names) if name == source]
    found = exact or [index for index, name in enumerate(names) if folded(name) == folded(source)]
    if len(found) > 1:
        raise SettingsError(
            f"{shown(path)}: columns {found[0] + 1} and {found[1] + 1} of the header are both "
            f"named {source!r}. Rename one, or remove the header and name them with --columns."
        )
    return found[0] if found else None


def _text(cell: str) -> str | None:
    return cell or None


def _trimmed(cell: str) -> str | None:
    return cell.strip() or None


def _label(cell: str) -> str | None:
    cell = cell.strip()
    if cell in _MISSING:
        return None
    # A column of whole numbers turns into 1.0 and 0.0 as soon as one of its cells is empty.
    return number[1] if (number := _WHOLE_NUMBER.fullmatch(cell)) else cell


def _feedback(cell: str) -> bool | None:
    answer = _label(cell)
    if answer is not None and answer.lower() not in _ANSWERS:
        raise UnclearCell(f"feedback is {answer[:40]!r}. Write true or false, or leave it empty.")
    return None if answer is None else _ANSWERS[answer.lower()]


def _feature(cell: str) -> object:
    cell = cell.strip()
    if cell in _MISSING:
        return None
    if _NUMBER.fullmatch(cell) and math.isfinite(number := float(cell)):
        return number
    if _GROUPED_NUMBER.fullmatch(cell):
        raise UnclearCell(
            f"the comma in {cell[:40]!r} could mark decimals or thousands. "
            "Write numbers with a decimal point and no grouping, such as 1234.5."
        )
    if cell.startswith("{"):
        with suppress(msgspec.DecodeError, RecursionError):
            return msgspec.json.decode(cell)
    return _BOOLEANS.get(cell.lower(), cell)


_READERS: dict[str, Reader] = {
    "url": _trimmed,
    "id": _trimmed,
    "label": _label,
    "feedback": _feedback,
    "features": _feature,
}
