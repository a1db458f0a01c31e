"""CSV and TSV. Each row becomes a JSON object of its named columns."""

import logging
from collections.abc import Iterable, Iterator

from driftline.errors import SettingsError
from driftline.events.fields import CONTENT_FIELDS
from driftline.sources.blocks import Chunk, fault_at, shown
from driftline.sources.cells import Lines, Row, quoted_rows, tab_rows
from driftline.sources.columns import Columns, UnclearCell, folded
from driftline.sources.header import Header, read_header
from driftline.sources.hints import label_hint, listed
from driftline.sources.options import FileOptions

logger = logging.getLogger(__name__)


def read_table(
    blocks: Iterable[bytes], path: str, options: FileOptions, usual_delimiter: str, labelled: bool
) -> Iterator[Chunk]:
    """A table's events. One that is `labelled` as a whole needs no label column."""
    lines = Lines(blocks, path, options.encoding)
    header = read_header(lines, options, usual_delimiter)
    if header is None:
        return
    columns = Columns(header.names, path, options)
    given = options.sources_of("label") if labelled else []
    _check_sources({*columns.sources, *given}, header, lines, options)

    numbers: list[int] = []
    events: list[bytes] = []
    block = lines.blocks_read
    for number, cells in _data_rows(lines, header, options):
        if cells:
            try:
                events.append(columns.event(cells))
            except UnclearCell as error:
                raise fault_at(path, number, str(error)) from None
            numbers.append(number)
        if not lines.ahead or lines.blocks_read != block:
            yield numbers, events
            numbers, events, block = [], [], lines.blocks_read


def _check_sources(found: set[str], header: Header, lines: Lines, options: FileOptions) -> None:
    path, names = shown(lines.path), listed(header.names)
    for field, source in options.fields:
        if source not in found and not source.startswith("@"):
            raise SettingsError(
                f"{path} has no column {source!r} for --field {field}=. Its columns are {names}."
            )
    if found.isdisjoint(options.sources_of(*CONTENT_FIELDS)):
        raise SettingsError(
            f"--columns names nothing to score: {names}. "
            f"Call one of them {' or '.join(CONTENT_FIELDS)}, or choose one with --field text=NAME."
        )
    unlabelled = found.isdisjoint(options.sources_of("label"))
    if unlabelled and (flag := label_hint(lines, header.names, header.delimiter, found)):
        logger.warning("%s has no label column, so nothing is learned from it. Try %s", path, flag)


def _data_rows(lines: Lines, header: Header, options: FileOptions) -> Iterator[Row]:
    """Rows that fit the header. Empty rows and repeats of the header come with no cells."""
    names = list(map(folded, header.names))
    named = max(index + 1 for index, name in enumerate(names) if name)
    if header.delimiter == "\t" and options.format != "csv":
        rows = tab_rows(lines, len(names), stated=options.format == "tsv")
    else:
        rows = quoted_rows(lines, header.delimiter, header.padded)
    for number, cells in rows:
        if not any(map(str.strip, cells)) or _repeats(names[:named], cells):
            yield number, []
        elif len(cells) < named or any(map(str.strip, cells[len(names) :])):
            raise fault_at(lines.path, number, _misfit(len(cells), header, options))
        else:
            yield number, cells


def _repeats(names: list[str], cells: list[str]) -> bool:
    return folded(cells[0]) == names[0] and list(map(folded, cells[: len(names)])) == names


def _misfit(cells: int, header: Header, options: FileOptions) -> str:
    width, delimiter = len(header.names), header.delimiter
    cause = (
        f"Put quotes around a cell that holds {delimiter!r}"
        if cells > width
        else "Give it every cell, even empty ones, and put quotes around one with a line break"
    )
    whole_lines = " (--delimiter tab keeps a one-column file's lines whole)" * (width == 1)
    return (
        f"the row has {cells} cell{'s' * (cells != 1)}, but "
        f"{'--columns' if options.columns else 'the header'} has {width}. {cause}. "
        f"If {delimiter!r} is not what separates the cells, use --delimiter{whole_lines}."
    )
