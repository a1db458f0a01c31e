"""Finding a table's header and delimiter."""

import re
from dataclasses import dataclass
from itertools import islice

from driftline.events.fields import CONTENT_FIELDS, EVENT_FIELDS
from driftline.sources.blocks import wrong_encoding
from driftline.sources.cells import Lines, sample_rows, split_line
from driftline.sources.columns import folded
from driftline.sources.hints import no_content_column
from driftline.sources.options import FileOptions

_DELIMITERS = ",\t;|"
_EXCEL_DELIMITER = re.compile(r'"?sep=([^"\n])"?[,;\t]*\n', re.IGNORECASE)
_MAX_TITLE_LINES = 30


@dataclass(frozen=True)
class Header:
    names: list[str]
    delimiter: str
    padded: bool = False
    """Whether a space follows each delimiter."""


def read_header(lines: Lines, options: FileOptions, usual_delimiter: str) -> Header | None:
    """Take the lines up to the first row of data. None if the file is empty."""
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
    if options.columns:
        delimiter = _likeliest_delimiter(lines, delimiters, len(options.columns))
        return Header([name.strip() for name in options.columns], delimiter)
    while not (header := _take_header(lines, delimiters, options)):
        if len(lines.ahead) > _MAX_TITLE_LINES or not lines.read_ahead():
            delimiter = _likeliest_delimiter(lines, delimiters, width=None)
            raise no_content_column(lines, delimiter, options)
    return header


def _skip_empty_lines(lines: Lines) -> bool:
    for line in lines:
        if line.strip():
            lines.put_back([line])
            return True
    return False


def _take_header(lines: Lines, delimiters: str, options: FileOptions) -> Header | None:
    """The first line that names a content column, if only titles stand above it."""
    content = {folded(source) for source in options.sources_of(*CONTENT_FIELDS)}
    known = {folded(source) for source in options.sources_of(*EVENT_FIELDS)}
    top = list(islice(lines.ahead, _MAX_TITLE_LINES + 1))
    for index, line in enumerate(top):
        for delimiter in delimiters:
            names = [name.strip() for name in split_line(line, delimiter)]
            found = set(map(folded, names))
            above = (split_line(title, delimiter) for title in top[:index])
            if found & content and (len(found & known) > 1 or _are_titles(list(above), names)):
                lines.skip(index + 1)
                padded = 0 < line.count(delimiter) == line.count(delimiter + " ")
                return Header(names, delimiter, padded)
    return None


def _are_titles(rows: list[list[str]], names: list[str]) -> bool:
    """Else they are data, and the line below them merely holds a word such as "text"."""
    sizes = [sum(1 for cell in row if cell.strip()) for row in rows]
    return not sizes or max(sizes) < sum(map(bool, names)) or (max(sizes), sizes[-1]) == (1, 0)


def _likeliest_delimiter(lines: Lines, delimiters: str, width: int | None) -> str:
    """The one that most often gives rows of `width` cells, or else of any one width above 1."""

    def even_rows(delimiter: str) -> int:
        widths = [len(row) for row in sample_rows(lines, delimiter)]
        return max(map(widths.count, {width} if width else set(widths) - {0, 1}), default=0)

    return max(delimiters, key=even_rows)
