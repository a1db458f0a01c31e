"""What a table's first rows say about it: where its header is, or that it is a list of URLs."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from driftline.events.fields import CONTENT_FIELDS, EVENT_FIELDS
from driftline.sources.cells import Row
from driftline.sources.context import ReadContext
from driftline.sources.values import is_missing

Rows = list[list[str]]

MAX_TITLE_LINES = 30

_HOST = r"(?:[\w*-]++(?:\.|\[\.\]))++(?:[^\W\d][\w-]++)|\d{1,3}(?:\.\d{1,3}){3}"
_URL = re.compile(rf"[a-z][a-z+]*+(?::|\[:\])//\S++|(?:{_HOST})\.?(?::\d++)?(?:[/?#]\S*+)?", re.I)
_JUDGED_LENGTH = 300


@dataclass(frozen=True)
class Table:
    """A table of any format, whose header has been read."""

    path: str
    names: list[str]
    sample: Rows
    """Its first rows, by which hints are chosen."""
    blocks: Iterator[list[Row]]
    """All its rows, with a cell for each name."""
    unit: str = "line"
    """What a row's number counts."""


def folded(name: str) -> str:
    """A column's name, regardless of letter case and padding."""
    return " ".join(name.split()).casefold()


def is_url(cell: str) -> bool:
    """Whether a cell is one URL, host name or IP address."""
    return bool(_URL.fullmatch(cell.strip()[:_JUDGED_LENGTH]))


def header_row(top: Rows, context: ReadContext) -> int | None:
    """The first row that names a content column, if only titles stand above it."""
    content, known = _names_of(CONTENT_FIELDS, context), _names_of(EVENT_FIELDS, context)
    for index, names in enumerate(top[: MAX_TITLE_LINES + 1]):
        found = set(map(folded, names))
        if found & content and (len(found & known) > 1 or _are_titles(top[:index], names)):
            return index
        if context.options.other_columns and _heads_numbers(found & known, top[index:]):
            return index
    return None


def names_under_columns(header: list[str], context: ReadContext) -> list[str] | None:
    """The names to use where --columns meets a row like a header. None if that row is data."""
    given, found = list(map(folded, context.options.columns)), list(map(folded, header))
    known = _names_of(EVENT_FIELDS, context)
    wanted = {(index, name) for index, name in enumerate(given) if name in known}
    if wanted and len(given) == len(found) and wanted <= set(enumerate(found)):
        return list(context.options.columns)
    has_them_all = wanted and len(found) > 1 and all(name in found for _, name in wanted)
    is_other_table = context.several_files and len(known.intersection(found)) > 1
    return header if has_them_all or is_other_table else None


def url_list_names(rows: Rows, context: ReadContext) -> list[str] | None:
    """Names for a table that has no header, and URLs in just one column. Else None."""
    rows = even_rows([row for row in rows if not is_comment(row)])
    columns = [sum(map(is_url, column)) / len(rows) for column in zip(*rows, strict=True)]
    found = [index for index, share in enumerate(columns) if share >= 0.8]
    if len(found) != 1 or not is_url(rows[0][found[0]]):
        return None
    name = context.options.sources_of("url")[0]
    return [name if index == found[0] else "" for index in range(len(columns))]


def even_rows(rows: Rows) -> Rows:
    """The rows that have the commonest number of cells."""
    widths = Counter(map(len, rows)).most_common(1)
    return [row for row in rows if len(row) == widths[0][0]]


def is_comment(row: list[str]) -> bool:
    """Whether a row starts with "#", and not as a spreadsheet's errors do."""
    return bool(row) and row[0].startswith("#") and not is_missing(row[0])


def is_stray(cells: list[str], names: list[str]) -> bool:
    """Whether a row is empty, is a rule of dashes, or repeats the header's folded `names`."""
    first = folded(cells[0]) if cells else ""
    if not first.strip("-"):
        text = "".join(cells).strip()
        if not text or (len(cells) > 1 and not text.strip("- ")):
            return True
    return first == names[0] and list(map(folded, cells[: len(names)])) == names


def _names_of(fields: tuple[str, ...], context: ReadContext) -> set[str]:
    names = context.options.sources_of(*fields)
    # A column with a dot in its source may hold objects.
    names += [name.split(".")[0] for name in names]
    return set(map(folded, [*names, *fields] if context.several_files else names)) - {""}


def _are_titles(rows: Rows, names: list[str]) -> bool:
    """Else they are data, and the line below them merely holds a word such as "text"."""
    sizes = [0 if is_comment(row) else _filled(row) for row in rows]
    return not sizes or max(sizes) < _filled(names) or (max(sizes), sizes[-1]) == (1, 0)


def _heads_numbers(known: set[str], rows: Rows) -> bool:
    """Whether the first row is the header of a table of features, which may have any names."""
    names = [name.strip() for name in rows[0] if name.strip()]
    is_full = len(names) >= max(2, *map(_filled, rows[:5]))
    return bool(known) or (is_full and all(re.search(r"[^\W\d]", name) for name in names))


def _filled(row: list[str]) -> int:
    return sum(1 for cell in row if cell.strip())
