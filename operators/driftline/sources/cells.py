"""A table's text, cut into rows of cells."""

import csv
import re
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import islice

from driftline.events.limits import MAX_RECORD_BYTES
from driftline.sources.blocks import as_utf8, fault_at, whole_lines

Row = tuple[int, list[str]]
"""The line where a row starts, and its cells."""

SAMPLE_ROWS = 200
_SAMPLE_LINE_LENGTH = MAX_RECORD_BYTES // SAMPLE_ROWS
_LIMIT = f"{MAX_RECORD_BYTES >> 20} MiB"
_UNCLEAR_QUOTE = (
    "a quote here and one on line {} could enclose one cell, or be text in separate rows. "
    "Use --format csv for the first reading and --format tsv for the second."
)
_INSIDE_QUOTES = r'[^"]*+(?:""[^"]*+)*+'
_CELL = rf'(?:"{_INSIDE_QUOTES}"|[^"\t\n]*+)'
_WELL_QUOTED_SO_FAR = re.compile(rf'(?:{_CELL}[\t\n])*+(?:"{_INSIDE_QUOTES})?')


class Lines:
    """Lines of text, each with its line feed, that can be looked at before they are taken."""

    def __init__(self, blocks: Iterable[bytes], path: str, encoding: str | None) -> None:
        self.path = path
        self.taken = 0
        self.ahead: deque[str] = deque()
        self._blocks_read = 0
        self._blocks = whole_lines(as_utf8(blocks, path, encoding))
        # The csv module has one limit for the whole process, so it is only ever raised.
        csv.field_size_limit(max(csv.field_size_limit(), MAX_RECORD_BYTES))

    def read_ahead(self) -> bool:
        """Wait for more lines. False at the end of the file."""
        lines = next(self._blocks, [])
        if lines and len(lines[0]) > MAX_RECORD_BYTES:
            number = self.taken + len(self.ahead) + 1
            raise fault_at(self.path, number, f"it is longer than {_LIMIT}. Shorten or remove it.")
        # Joining files leaves a byte order mark at the start of each.
        self.ahead.extend(line.decode().removeprefix("\ufeff") + "\n" for line in lines)
        self._blocks_read += 1
        return bool(lines)

    def __iter__(self) -> Iterator[str]:
        while self.ahead or self.read_ahead():
            self.taken += 1
            yield self.ahead.popleft()

    def skip(self, count: int) -> None:
        deque(islice(self, count), maxlen=0)

    def in_blocks(self, rows: Iterable[Row]) -> Iterator[list[Row]]:
        """Group the rows read from these lines, so that none is held while a pipe is awaited."""
        block: list[Row] = []
        blocks_read = self._blocks_read
        for row in rows:
            block.append(row)
            if not self.ahead or self._blocks_read != blocks_read:
                yield block
                block, blocks_read = [], self._blocks_read
        yield block

    def put_back(self, lines: list[str]) -> None:
        self.ahead.extendleft(reversed(lines))
        self.taken -= len(lines)


def split_line(line: str, delimiter: str) -> list[str]:
    """One line's trimmed cells, forgiving every fault."""
    cells = next(csv.reader([line.rstrip("\n")], delimiter=delimiter, skipinitialspace=True))
    return [cell.strip() for cell in cells]


def sample_rows(lines: Iterable[str], delimiter: str) -> list[list[str]]:
    """The first rows that hold anything, roughly read: enough to tell what a table looks like."""
    uncommented = (line for line in lines if not line.startswith(("# ", "#\n")))
    sample = [line[:_SAMPLE_LINE_LENGTH] for line in islice(uncommented, SAMPLE_ROWS)]
    if delimiter == "\t":
        rows = [split_line(line, delimiter) for line in sample]
    else:
        rows = list(csv.reader(sample, delimiter=delimiter, skipinitialspace=True))
    return [[cell.strip() for cell in row] for row in rows if "".join(row).strip()]


def quoted_rows(lines: Lines, delimiter: str, padded: bool) -> Iterator[Row]:
    """Rows quoted as in RFC 4180. In a `padded` table, spaces follow the delimiters."""
    start = lines.taken + 1
    size = 0

    def bounded() -> Iterator[str]:
        nonlocal size
        for line in lines:
            size += len(line)
            if size > MAX_RECORD_BYTES:
                raise csv.Error
            yield line

    try:
        for cells in csv.reader(
            bounded(), delimiter=delimiter, skipinitialspace=padded, strict=True
        ):
            yield start, cells
            start, size = lines.taken + 1, 0
    except csv.Error:
        raise fault_at(
            lines.path,
            start,
            f"a cell opens with a quote that is not closed at the cell's end, or within {_LIMIT} "
            f'(reading stopped at line {lines.taken}). Close it, and double ("") each quote '
            "inside it. If the cells are not quoted but separated by tabs, use --format tsv.",
        ) from None


def tab_rows(lines: Lines, width: int, stated: bool) -> Iterator[Row]:
    """Tab-separated rows, which spreadsheets write with quoting and most other programs without.

    Quotes are ordinary text in a file that has one where no spreadsheet would put it. Where both
    readings fit, they are text if the user `stated` that the file is TSV.
    """
    quoting = bool(_WELL_QUOTED_SO_FAR.fullmatch("".join(lines.ahead)))
    for line in lines:
        start = lines.taken
        if quoting and '"' in line:
            row = [line, *(_rest_of_quoted_row(lines) if line.count('"') % 2 else ())]
            quoting = _is_quoted_row(row)
            if quoting and _are_complete_rows(row, width):
                if not stated:
                    raise fault_at(lines.path, start, _UNCLEAR_QUOTE.format(lines.taken))
                quoting = False
            if quoting:
                yield start, next(csv.reader(row, delimiter="\t"))
                continue
            lines.put_back(row[1:])
        yield start, line[:-1].split("\t")


def _rest_of_quoted_row(lines: Lines) -> Iterator[str]:
    size = 0
    for line in lines:
        yield line
        size += len(line)
        if line.count('"') % 2 or size > MAX_RECORD_BYTES:
            return


def _is_quoted_row(lines: list[str]) -> bool:
    text = "".join(lines)
    closed = len(text) <= MAX_RECORD_BYTES and text.count('"') % 2 == 0
    return closed and bool(_WELL_QUOTED_SO_FAR.fullmatch(text))


def _are_complete_rows(lines: list[str], width: int) -> bool:
    return len(lines) > 1 and all(line.count("\t") == width - 1 for line in lines if line.strip())
