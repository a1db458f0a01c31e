"""Cells to events. A cell is text, so the column that it is in decides what it means."""

import re
import unicodedata
from collections.abc import Callable
from contextlib import suppress

import msgspec

from driftline.errors import SettingsError
from driftline.events.fields import EVENT_FIELDS
from driftline.events.limits import MAX_NORMALISED_LENGTH
from driftline.sources.blocks import shown
from driftline.sources.options import FileOptions

Reader = Callable[[str], object]
"""Gives a cell's value, or None if it has none. Raises `UnclearCell`."""

_MISSING = re.compile(r"|null|nan|n/a|\\N|#N/A|#(DIV/0|NULL|NUM|REF|VALUE)!|#NAME\?", re.IGNORECASE)
_BOOLEANS = {"true": True, "false": False}
_NUMBER = re.compile(
    r"[+-]?(((0|[1-9]\d*+)(\.\d*+)?|\.\d++)(e[+-]?\d++)?|inf|infinity)", re.ASCII | re.IGNORECASE
)
_FORMATTED_NUMBER = re.compile(
    r"""[+-]? \d++ (\.\d{3})*+ (,\d++)++ (\.\d++)?     # 1,5  1,200  1.200,5
      | [+-]? \d{1,3} ([ ']\d{3})++ ([.,]\d++)?       # 1 200
      | \( \d[\d.,]*+ \) | \d[\d.,]*+ -               # negative, in accounts
      | -? [$€£¥] \ ? -? \d[\d.,]*+ | -? \d[\d.,]*+ \ ? [$€£¥%]""",
    re.ASCII | re.VERBOSE,
)


class UnclearCell(Exception):
    """A cell could be misread. The message says why, and how to write it."""


class Columns:
    """Writes a row as a JSON object, with the keys spelled as the event parser expects them."""

    def __init__(self, names: list[str], path: str, options: FileOptions) -> None:
        self._keys: dict[str, tuple[int, Reader]] = {}
        for field in EVENT_FIELDS:
            for source in options.sources_of(field):
                if (index := _column_of(source, names, path)) is not None:
                    self._keys.setdefault(source, (index, _READERS[field]))
        self.sources = set(self._keys)
        """The sources of event fields that have a column."""
        used = {index for index, _ in self._keys.values()}
        for index, name in enumerate(names):
            if name and index not in used:
                self._keys.setdefault(name, (index, _unless_empty))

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


def _unless_empty(cell: str) -> str | None:
    return cell or None


def _trimmed(cell: str) -> str | None:
    """None for the ways in which databases, spreadsheets and data frames write "no value"."""
    cell = cell.strip()
    return None if _MISSING.fullmatch(cell) else cell


def _feature(cell: str) -> object:
    if _trimmed(cell) is None:
        return None
    cell = cell.strip()
    plain = unicodedata.normalize("NFKC", cell) if len(cell) <= MAX_NORMALISED_LENGTH else cell
    plain = plain.replace("\N{MINUS SIGN}", "-")
    if _NUMBER.fullmatch(plain):
        return float(plain)  # JSON has no infinity, so that one is written as null
    if _FORMATTED_NUMBER.fullmatch(plain):
        raise UnclearCell(
            f"{cell[:40]!r} is a formatted number, which can be read in more than one way. "
            "Export numbers with a decimal point and no grouping or unit, such as -1234.5."
        )
    if cell.startswith("{"):
        with suppress(msgspec.DecodeError, RecursionError):
            return msgspec.json.decode(cell)
    return _BOOLEANS.get(cell.lower(), cell)


_READERS: dict[str, Reader] = {
    "text": str,
    "url": str.strip,
    "email": str,
    "id": _trimmed,
    "label": _trimmed,
    "feedback": _trimmed,
    "features": _feature,
}
