"""Excel and OpenDocument workbooks, through calamine."""

import os
from collections.abc import Iterator
from itertools import islice
from typing import Any

from driftline.errors import DriftlineError
from driftline.sources.blocks import shown
from driftline.sources.cells import SAMPLE_ROWS, Row
from driftline.sources.context import ReadContext
from driftline.sources.hints import listed, no_content_column
from driftline.sources.layout import (
    Table,
    header_row,
    headerless_names,
    names_in_header,
    title_rows,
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
    top = _top(sheet)
    header = names_in_header(top, top, context)
    titles = title_rows(top)
    skipped, names = header or (titles, headerless_names(top[titles:], context, labelled))
    if not names:
        raise no_content_column(path, top, context.options)
    context.progress.bytes_read += os.path.getsize(path)
    rows = islice(_rows(sheet), skipped, None)
    return Table(path, names, iter(lambda: list(islice(rows, _BLOCK_ROWS)), []))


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
