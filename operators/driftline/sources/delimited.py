"""CSV, TSV and plain lists."""

from collections.abc import Iterable, Iterator

from driftline.sources.blocks import fault_at
from driftline.sources.cells import Lines, Row, quoted_rows, sample_rows, tab_rows
from driftline.sources.context import ReadContext
from driftline.sources.header import Header, read_header
from driftline.sources.layout import Table, folded, is_comment, is_stray
from driftline.sources.options import FileOptions


def open_delimited(
    blocks: Iterable[bytes], path: str, context: ReadContext, usual_delimiter: str, labelled: bool
) -> Table | None:
    """The table in a text file, or None if the file is empty."""
    lines = Lines(blocks, path, context.options.encoding)
    header = read_header(lines, context, usual_delimiter, labelled)
    if header is None:
        return None
    sample = sample_rows(lines, header.delimiter)
    return Table(path, header.names, sample, _blocks(lines, header, context.options))


def _blocks(lines: Lines, header: Header, options: FileOptions) -> Iterator[list[Row]]:
    """The rows that have arrived, so that a pipe is never waited for while some are held."""
    rows: list[Row] = []
    block = lines.blocks_read
    for number, cells in _data_rows(lines, header, options):
        if cells:
            rows.append((number, cells))
        if not lines.ahead or lines.blocks_read != block:
            yield rows
            rows, block = [], lines.blocks_read


def _data_rows(lines: Lines, header: Header, options: FileOptions) -> Iterator[Row]:
    """Rows that fit the header. Empty rows, comments and repeated headers come with no cells."""
    names = list(map(folded, header.names))
    named = names[: max(index + 1 for index, name in enumerate(names) if name)]
    urls = {"url", *map(folded, options.sources_of("url"))}
    has_urls, starts_with_url = not urls.isdisjoint(names), names[0] in urls
    is_list = has_urls and sum(map(bool, names)) == 1
    if header.delimiter == "\t" and options.format != "csv":
        rows = tab_rows(lines, len(names), stated=options.format == "tsv")
    else:
        rows = quoted_rows(lines, header.delimiter, header.padded)
    for number, cells in rows:
        fits = len(cells) == len(names) or (
            len(cells) >= len(named) and not any(map(str.strip, cells[len(names) :]))
        )
        # Elsewhere "#" may start a text, or an id such as #12.
        may_be_comment = starts_with_url or is_list or (has_urls and not fits)
        if is_stray(cells, named) or (may_be_comment and is_comment(cells)):
            yield number, []
        elif fits:
            yield number, cells
        else:
            raise fault_at(lines.path, number, _misfit(len(cells), header, options))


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
        f"{'--columns' if list(options.columns) == header.names else 'the table'} has {width}. "
        f"{cause}. If {delimiter!r} is not what separates the cells, use --delimiter{whole_lines}."
    )
