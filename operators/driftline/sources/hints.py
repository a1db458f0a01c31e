"""The flags that would make a table readable. Guesses are offered here, and never acted on."""

import re
import shlex
from collections import Counter
from statistics import fmean

from driftline.errors import SettingsError
from driftline.events.fields import CONTENT_FIELDS
from driftline.sources.blocks import shown
from driftline.sources.cells import Lines, sample_rows
from driftline.sources.columns import folded
from driftline.sources.options import FileOptions

Column = list[str]

_MAX_LISTED = 20
_JUDGED_LENGTH = 300
_MAX_LABEL_LENGTH = 30
_NUMERIC = re.compile(r"[-+.,\deE]+")
_URL = re.compile(r"(\w+://|[\w-]+\.[a-zA-Z\d])\S*")


def no_content_column(lines: Lines, delimiter: str, options: FileOptions) -> SettingsError:
    """Why a table whose header names nothing to score cannot be read."""
    rows = sample_rows(lines, delimiter) or [[""]]
    wanted = options.sources_of(*CONTENT_FIELDS)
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
    return SettingsError(
        f"{start} Its columns are {listed(names)}. Try {_field_flags(names, columns, roles)} "
        "(or --columns, if that row is no header, or --delimiter, if it was split wrongly)."
    )


def label_hint(lines: Lines, names: list[str], delimiter: str, used: set[str]) -> str | None:
    """The flag for a column that is not `used` and looks as if it held labels."""
    rows = [row for row in sample_rows(lines, delimiter) if len(row) == len(names)]
    passed_over = {"", *map(folded, used)}
    spare = [index for index, name in enumerate(names) if folded(name) not in passed_over]
    label = _likeliest_label(_columns(rows, len(names)), spare) if len(rows) > 2 else None
    return None if label is None else _field_flag("label", names[label])


def listed(names: list[str]) -> str:
    named = [repr(name if len(name) <= 40 else name[:40] + "...") for name in names if name]
    return ", ".join(named[:_MAX_LISTED]) + (", ..." if len(named) > _MAX_LISTED else "")


def _columns(rows: list[list[str]], width: int) -> list[Column]:
    return [[row[index][:_JUDGED_LENGTH] for row in rows] for index in range(width)]


def _roles(columns: list[Column]) -> dict[int, str]:
    """The likeliest content column, then the likeliest label column if there is one."""
    content = max(range(len(columns)), key=lambda index: _wordiness(columns[index]))
    roles = {content: "url" if _mostly(_URL, columns[content]) else "text"}
    label = _likeliest_label(columns, [index for index in range(len(columns)) if index != content])
    return roles if label is None else roles | {label: "label"}


def _likeliest_label(columns: list[Column], among: list[int]) -> int | None:
    kinds = {index: len(set(columns[index])) for index in among if _could_be_labels(columns[index])}
    # A column with one value is the last resort: the file may be sorted by label.
    return min(kinds, key=lambda index: (kinds[index] == 1, kinds[index]), default=None)


def _wordiness(column: Column) -> float:
    """Ids are long too, but only text and URLs come in many pieces."""
    return fmean(
        len(re.findall(r"[^\W\d]+[\s./]|[^\x00-\x7f]", cell)) + len(cell) / 100 for cell in column
    )


def _mostly(pattern: re.Pattern[str], column: Column) -> bool:
    return fmean(bool(pattern.fullmatch(cell)) for cell in column) > 0.5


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


def _field_flags(names: list[str], columns: list[Column], roles: dict[int, str]) -> str:
    (content, field), *label = roles.items()
    flags = [] if "label" in map(folded, names) else [_field_flag(f, names[n]) for n, f in label]
    if folded(names[content]) in ("id", "label") or _mostly(_NUMERIC, columns[content]):
        return " ".join([*flags, "--field text=NAME, or --field features=NAME for each number"])
    return " ".join([_field_flag(field, names[content]), *flags])


def _field_flag(field: str, name: str) -> str:
    pair = f"{field}={name}"
    return f"--field {shlex.quote(pair) if pair.isprintable() else repr(pair)}"
