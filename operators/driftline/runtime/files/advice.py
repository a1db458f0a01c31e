"""The flags that would make a table readable. Guesses are offered here, and never acted on."""

import re
import shlex
from collections import Counter
from statistics import fmean

from driftline.errors import SettingsError
from driftline.runtime.files.blocks import shown
from driftline.runtime.files.cells import Lines, sample_rows
from driftline.runtime.files.columns import CONTENT_FIELDS, folded
from driftline.runtime.files.options import FileOptions

Column = list[str]

_MAX_LISTED = 20
_MAX_LABEL_LENGTH = 30
_URL = re.compile(r"(\w+://|[\w-]+\.[a-zA-Z\d])\S*")


def no_content_column(lines: Lines, delimiter: str, options: FileOptions) -> SettingsError:
    """Why a table whose header names nothing to score cannot be read."""
    rows = sample_rows(lines, delimiter) or [[""]]
    wanted = [source for field in CONTENT_FIELDS for source in options.sources_of(field)]
    start = f"{shown(lines.path)} has no column to score ({listed(wanted)})."
    width = Counter(map(len, rows)).most_common(1)[0][0]
    rows = [row for row in rows if len(row) == width]
    first = next((n for n, row in enumerate(rows) if sum(map(bool, row)) >= min(width, 2)), 0)
    names, columns = rows[first], _columns(rows[first + 1 :] or rows, width)
    roles = _roles(columns)
    if _is_data(names, columns, roles):
        flag = ",".join(roles.get(index, f"column{index + 1}") for index in range(width))
        return SettingsError(
            f"{start} It seems to have no header: its first row is {listed(names)}. Name the "
            f"columns with --columns {flag} (or, if it is no table, give its --format)."
        )
    flags = " ".join(
        _field_flag(field, names[index])
        for index, field in roles.items()
        if folded(field) not in map(folded, names) or options.sources_of(field) != [field]
    )
    return SettingsError(
        f"{start} Its columns are {listed(names)}. Try {flags} "
        "(or --columns, if that row is no header, or --delimiter, if it was split wrongly)."
    )


def label_hint(lines: Lines, names: list[str], delimiter: str) -> str | None:
    """The flag for a column that looks as if it held labels."""
    rows = [row for row in sample_rows(lines, delimiter) if len(row) == len(names)]
    roles = _roles(_columns(rows, len(names))) if rows else {}
    labels = (names[index] for index, field in roles.items() if field == "label" and names[index])
    return next((_field_flag("label", name) for name in labels), None)


def listed(names: list[str]) -> str:
    named = [repr(name if len(name) <= 40 else name[:40] + "...") for name in names if name]
    return ", ".join(named[:_MAX_LISTED]) + (", ..." if len(named) > _MAX_LISTED else "")


def _columns(rows: list[list[str]], width: int) -> list[Column]:
    return [[row[index] for row in rows] for index in range(width)]


def _roles(columns: list[Column]) -> dict[int, str]:
    """The likeliest content column, then the likeliest label column if there is one."""
    content = max(range(len(columns)), key=lambda index: _wordiness(columns[index]))
    roles = {content: "url" if _mostly_urls(columns[content]) else "text"}
    labels = [n for n, column in enumerate(columns) if n != content and _could_be_labels(column)]
    if labels:
        # A column with one value is the last resort: the file may be sorted by label.
        roles[min(labels, key=lambda n: (len(set(columns[n])) == 1, len(set(columns[n]))))] = (
            "label"
        )
    return roles


def _wordiness(column: Column) -> float:
    """Ids are long too, but only text and URLs come in many pieces."""
    return fmean(
        len(re.findall(r"[^\W\d]+[\s./]|[^\x00-\x7f]", cell)) + len(cell) / 100 for cell in column
    )


def _mostly_urls(column: Column) -> bool:
    return fmean(bool(_URL.fullmatch(cell)) for cell in column) > 0.5


def _could_be_labels(column: Column) -> bool:
    short = fmean(0 < len(cell) <= _MAX_LABEL_LENGTH for cell in column) > 0.5
    return short and len(set(column)) <= max(2, len(column) // 4)


def _is_data(names: list[str], columns: list[Column], roles: dict[int, str]) -> bool:
    """Whether the first row is like those below it: its label recurs, or it holds content."""
    return any(
        names[index] in columns[index]
        or not names[index]
        or (field == "text" and len(names[index].split()) > 3)
        or (field == "url" and "/" in names[index])
        for index, field in roles.items()
    )


def _field_flag(field: str, name: str) -> str:
    pair = f"{field}={name}"
    return f"--field {shlex.quote(pair) if pair.isprintable() else repr(pair)}"
