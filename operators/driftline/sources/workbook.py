"""Excel and OpenDocument workbooks, through calamine."""

import os
from collections.abc import Iterator
from itertools import chain, islice
from typing import Any

from driftline.errors import DriftlineError, SettingsError
from driftline.sources.blocks import shown
from driftline.sources.cells import SAMPLE_ROWS, Row
from driftline.sources.context import ReadContext
from driftline.sources.hints import listed, no_content_column
from driftline.sources.layout import (
    Table,
    folded,
    header_row,
    is_comment,
    is_stray,
    names_under_columns,
    url_list_names,
)
from driftline.sources.typed_cells import as_cell, check_readable

_BLOCK_ROWS = 2_000


def open_workbook(path: str, context: ReadContext, labelled: bool) -> Table | None:
    """The first sheet that has a header, or else the first of all. None if all are empty."""
    check_readable(path, "an Excel", "python_calamine", "python-calamine")
    sheets = _sheets(path)
    if not sheets:
        return None
    headed = (sheet for sheet in sheets if header_row(_top(sheet), context) is not None)
    sheet = next(headed, sheets[0])
    if others := [other.name for other in sheets if other is not sheet]:
        context.say(
            f"{shown(path)}: only the sheet {listed([sheet.name])} is read, not {listed(others)}. "
            "To read another, save it as a file of its own."
        )
    names, skipped = _header(_top(sheet), path, context, labelled)
    context.progress.bytes_read += os.path.getsize(path)
    named = list(map(folded, names))
    rows = (row for row in islice(_rows(sheet), skipped, None) if not _is_skipped(row, named))
    sample = list(islice(rows, SAMPLE_ROWS))
    blocks = chain([sample], iter(lambda: list(islice(rows, _BLOCK_ROWS)), []))
    return Table(path, names, [cells for _, cells in sample], blocks, "row")


def _sheets(path: str) -> list[Any]:
    """The sheets that are visible and hold anything."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    try:
        with open(path, "rb") as file:  # Given a path, it would go by the suffix.
            book = CalamineWorkbook.from_filelike(file)
        visible = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
        return [sheet for sheet in map(book.get_sheet_by_name, visible) if sheet.height]
    except CalamineError as error:
        raise DriftlineError(
            f"{shown(path)} cannot be read as a workbook: {str(error)[:200]!r}. "
            "Save it again with no password, or export the sheet as CSV."
        ) from None


def _rows(sheet: Any) -> Iterator[Row]:
    for number, values in enumerate(sheet.iter_rows(), 1):
        yield number, list(map(as_cell, values))


def _top(sheet: Any) -> list[list[str]]:
    return [cells for _, cells in islice(_rows(sheet), SAMPLE_ROWS)]


def _header(
    top: list[list[str]], path: str, context: ReadContext, labelled: bool
) -> tuple[list[str], int]:
    """The column names, and how many rows stand above the data."""
    given, width = list(context.options.columns), len(top[0])
    if (index := header_row(top, context)) is not None:
        header = [name.strip() for name in top[index]]
        if names := names_under_columns(header, context) if given else header:
            return names, index + 1
    if len(given) == width:
        return given, 0
    rows = [row for row in top if any(row)]
    if (labelled or given or width == 1) and (names := url_list_names(rows, context)):
        return names, 0
    if given:
        raise SettingsError(
            f"{shown(path)} has {width} columns, but --columns names {len(given)}. "
            "Give a name for each, or an empty one to skip it."
        )
    raise no_content_column(path, rows, context.options)


def _is_skipped(row: Row, names: list[str]) -> bool:
    _, cells = row
    return is_stray(cells, names) or (names[0] == "url" and is_comment(cells))
