"""Finding the header and the delimiter of a table in a text file."""

import re
from dataclasses import dataclass
from itertools import islice

from driftline.errors import SettingsError
from driftline.sources.blocks import shown, wrong_encoding
from driftline.sources.cells import Lines, sample_rows, split_line
from driftline.sources.context import ReadContext
from driftline.sources.hints import no_content_column
from driftline.sources.layout import (
    MAX_TITLE_LINES,
    Rows,
    even_rows,
    header_row,
    is_comment,
    is_url,
    names_under_columns,
    url_list_names,
)

_DELIMITERS = ",\t;|"
_EXCEL_DELIMITER = re.compile(r'"?sep=([^"\n])"?[,;\t]*\n', re.IGNORECASE)


@dataclass(frozen=True)
class Header:
    """A table's column names, and how its cells are separated."""

    names: list[str]
    delimiter: str
    padded: bool = False
    """Whether a space follows each delimiter."""


def read_header(
    lines: Lines, context: ReadContext, usual_delimiter: str, labelled: bool
) -> Header | None:
    """Take the lines up to the first row of data. None if the file is empty."""
    options = context.options
    if not _skip_empty_lines(lines):
        return None
    if lines.ahead[0].count("\0", 0, 8) >= 3:
        raise wrong_encoding(lines.path, lines.taken + 1, options.encoding)
    delimiters = options.separator or usual_delimiter + _DELIMITERS
    if declared := _EXCEL_DELIMITER.fullmatch(lines.ahead[0]):
        delimiters = options.separator or declared[1]
        lines.skip(1)
        if not _skip_empty_lines(lines):
            return None
    while not (header := _take_header(lines, delimiters, context)):
        if header := _without_header(lines, delimiters, context, labelled):
            break
        if len(lines.ahead) > MAX_TITLE_LINES or not lines.read_ahead():
            rows = sample_rows(lines, _likeliest_delimiter(lines, delimiters, width=None))
            raise no_content_column(lines.path, rows, options)
    return header


def _skip_empty_lines(lines: Lines) -> bool:
    for line in lines:
        if line.strip():
            lines.put_back([line])
            return True
    return False


def _take_header(lines: Lines, delimiters: str, context: ReadContext) -> Header | None:
    top = list(islice(lines.ahead, MAX_TITLE_LINES + 1))
    found = []
    for delimiter in dict.fromkeys(delimiters):
        rows = [split_line(line, delimiter) for line in top]
        if (index := header_row(rows, context)) is not None:
            found.append((index, delimiter, [name.strip() for name in rows[index]]))
    if not found:
        return None
    index, delimiter, names = min(found, key=lambda header: header[0])
    if context.options.columns:
        is_even = len(even_rows(sample_rows(lines, delimiter))[0]) == len(names)
        if not (is_even and (given := names_under_columns(names, context))):
            return None
        names = given
    lines.skip(index + 1)
    padded = 0 < top[index].count(delimiter) == top[index].count(delimiter + " ")
    return Header(names, delimiter, padded)


def _without_header(
    lines: Lines, delimiters: str, context: ReadContext, labelled: bool
) -> Header | None:
    """The layout that --columns gives, or that of a list of URLs."""
    options = context.options
    given = list(options.columns)
    if given and not set(options.sources_of("url")) & set(given):
        return Header(given, _likeliest_delimiter(lines, delimiters, len(given)))
    delimiter = _likeliest_delimiter(lines, delimiters, width=None)
    rows = _uncommented(sample_rows(lines, delimiter))
    even = even_rows(rows)
    width = len(even[0]) if len(even) >= max(2, 0.9 * len(rows)) else 1
    if width == 1 and not options.separator:
        delimiter = "\t"  # which keeps whole a URL with a comma in it
        rows = _uncommented(sample_rows(lines, delimiter))
    names = url_list_names(rows, context)
    # An unlabelled table's other columns may hold its labels, so there the user must name them.
    is_unsaid = not given and (labelled or width == 1)
    is_misfit = given and len(given) != width and (len(given) == 1 or context.several_files)
    if names and (is_unsaid or is_misfit):
        if len(names) > 1 and names[0] and all(is_url(delimiter.join(row)) for row in even):
            raise _one_url_or_several_cells(lines.path, delimiter, names)
        return Header(names, delimiter)
    if not given:
        return None
    # Whole rows would be taken for URLs, and their commas would give the label away.
    if len(given) == 1 < width and any(map(is_url, even[-1])) and not options.separator:
        raise no_content_column(lines.path, rows, options)
    return Header(given, _likeliest_delimiter(lines, delimiters, len(given)))


def _uncommented(rows: Rows) -> Rows:
    return [row for row in rows if not is_comment(row)]


def _one_url_or_several_cells(path: str, delimiter: str, names: list[str]) -> SettingsError:
    return SettingsError(
        f"Each line of {shown(path)} could be one URL, or {len(names)} cells. Use --delimiter tab "
        f"to keep the lines whole, or --columns {','.join(names)} to cut them at {delimiter!r}."
    )


def _likeliest_delimiter(lines: Lines, delimiters: str, width: int | None) -> str:
    """The one that most often gives rows of `width` cells, or else of any one width above 1."""

    def fitting_rows(delimiter: str) -> int:
        widths = [len(row) for row in sample_rows(lines, delimiter)]
        return max(map(widths.count, {width} if width else set(widths) - {0, 1}), default=0)

    return max(delimiters, key=fitting_rows)
