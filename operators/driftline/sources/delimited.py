"""Tables and lists in text files: which of the two a file is, and what separates its cells."""

import re
from collections.abc import Collection, Iterable
from itertools import islice

from driftline.errors import SettingsError
from driftline.sources.blocks import shown
from driftline.sources.cells import Lines, quoted_rows, sample_rows, split_line, tab_rows
from driftline.sources.context import ReadContext
from driftline.sources.hints import no_content_column
from driftline.sources.layout import (
    MAX_TITLE_LINES,
    Table,
    are_urls,
    even_rows,
    filled,
    headerless_names,
    may_be_list,
    names_in_header,
    title_rows,
)
from driftline.sources.lists import first_entries, list_rows

DELIMITERS = ",\t;|"
_MAX_AHEAD = 50_000
"""How many lines of comments and the like may come before a list's first entry."""
_EXCEL_DELIMITER = re.compile(r'"?sep=([^"\n])"?[,;\t]*\n', re.IGNORECASE)


def open_delimited(
    blocks: Iterable[bytes], path: str, context: ReadContext, usual_delimiter: str, labelled: bool
) -> Table | None:
    """The table or list in a text file, or None if the file is empty."""
    options = context.options
    lines = Lines(blocks, path, options.encoding)
    delimiters = options.separator or usual_delimiter + DELIMITERS
    for line in lines:
        if declared := _EXCEL_DELIMITER.fullmatch(line):
            delimiters = options.separator or declared[1]
        elif line.strip():
            lines.put_back([line])
            break
    else:
        return None
    while not (table := _open(lines, delimiters, context, labelled)):
        is_enough = len(first_entries(lines)) > MAX_TITLE_LINES or len(lines.ahead) > _MAX_AHEAD
        if is_enough or not lines.read_ahead():
            if not is_enough and not first_entries(lines):
                return None
            rows = sample_rows(lines.ahead, likeliest_delimiter(lines.ahead, delimiters))
            raise no_content_column(path, rows, options)
    return table


def likeliest_delimiter(lines: Collection[str], delimiters: str, width: int = 0) -> str:
    """The one that gives most rows of `width` cells, or of any one width above 1. Else a tab."""

    def fit(delimiter: str) -> tuple[int, int]:
        widths = list(map(len, sample_rows(lines, delimiter)))
        even = max(map(widths.count, set(widths) - {1}), default=0)
        named = widths.count(width) if width > 1 else 0
        return max(named, even if even >= max(2, 0.7 * len(widths)) else 0), named

    best = max(delimiters, key=fit)
    return best if any(fit(best)) or len(delimiters) == 1 else "\t"


def _open(lines: Lines, delimiters: str, context: ReadContext, labelled: bool) -> Table | None:
    options, entries = context.options, first_entries(lines)
    url, width = options.sources_of("url")[0], len(options.columns)
    is_list = may_be_list(context) and are_urls(entries)
    delimiter = likeliest_delimiter(entries if is_list else lines.ahead, delimiters, width)
    cells = even_rows(sample_rows(entries, delimiter))[0]
    if is_list and len(cells) == 1:
        return Table(lines.path, [url], lines.in_blocks(list_rows(lines)), "\t")
    if table := _with_header(lines, delimiters, context):
        return table
    if is_list and width < 2 and not options.separator and filled(cells) > 1:
        raise SettingsError(
            f"Each line of {shown(lines.path)} could be one URL, or {len(cells)} cells. Use "
            f"--delimiter tab to keep the lines whole, or --columns {url}{',' * (len(cells) - 1)} "
            f"to cut them at {delimiter!r}."
        )
    if width == 1 and not may_be_list(context):
        delimiter = options.separator or "\t"  # which keeps a message with a comma whole
    elif width != 1:
        top = islice(lines.ahead, MAX_TITLE_LINES + 1)
        lines.skip(title_rows([split_line(line, delimiter) for line in top]))
    names = headerless_names(sample_rows(lines.ahead, delimiter), context, labelled)
    return _table(lines, names, delimiter, context) if names else None


def _with_header(lines: Lines, delimiters: str, context: ReadContext) -> Table | None:
    top = list(islice(lines.ahead, MAX_TITLE_LINES + 1))
    found = []
    for delimiter in dict.fromkeys(delimiters):
        rows = [split_line(line, delimiter) for line in top]
        if header := names_in_header(rows, sample_rows(lines.ahead, delimiter), context):
            found.append((*header, delimiter))
    if not found:
        return None
    skipped, names, delimiter = min(found, key=lambda header: header[0])
    lines.skip(skipped)
    padded = 0 < top[skipped - 1].count(delimiter) == top[skipped - 1].count(delimiter + " ")
    return _table(lines, names, delimiter, context, padded)


def _table(
    lines: Lines, names: list[str], delimiter: str, context: ReadContext, padded: bool = False
) -> Table:
    if delimiter == "\t" and context.options.format != "csv":
        rows = tab_rows(lines, len(names), stated=context.options.format == "tsv")
    else:
        rows = quoted_rows(lines, delimiter, padded)
    return Table(lines.path, names, lines.in_blocks(rows), delimiter)
