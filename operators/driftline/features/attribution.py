"""Credits the entries of a row to the words, URL parts, headers and values that they came from."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from driftline.features.scanner import Trace
from driftline.features.values import Entry
from driftline.rows import Rows

# A long stretch without spaces, as in Chinese, is shown in pieces.
_WORDS = re.compile(r"[\u3040-\u9fff]{1,4}|[^\s\u3040-\u9fff]{1,2048}")
_URL_PARTS = re.compile(r"\w{1,16}://|[^\s/?&#]{1,253}")
_PIECES = {"text": _WORDS, "url": _URL_PARTS, "link": _URL_PARTS, "header": re.compile(r".+")}
_FIELDS = {"body": "text", "body_link": "link"}


class Part(NamedTuple):
    """A piece of an event as it was written, or an aspect of it such as `(length)`.

    `field` is `text`, `url`, `link` (found in a text or a message), `header` or `features`.
    """

    field: str
    text: str


class Source(NamedTuple):
    """The string that an entry was found in, and the stretch of it."""

    field: str
    string: str = ""
    start: int = 0
    stop: int = 0


class Attribution(NamedTuple):
    """One event's row, with where each entry comes from."""

    row: Rows
    covered: list[list[Part]]
    """For each entry, the parts that it touches. They share its weight equally."""
    sources: list[Source]


class Tracer:
    """Numbers the entries of one event, so that they are still known once its row is assembled."""

    def __init__(self) -> None:
        # Number 0 stands for every marker.
        self._covered, self._sources = [[Part("text", "(part)")]], [Source("text")]

    def scanned(
        self, name: str, strings: Sequence[str], trace: Callable[[str], list[Trace]], rows: Rows
    ) -> Rows:
        """Return the rows of these strings with serial numbers for indices."""
        field = _FIELDS.get(name, name)
        for string in strings:
            traces = trace(string)
            self._covered += covered_parts(field, string, traces)
            self._sources += [Source(field, string, start, stop) for start, stop, _ in traces]
        return self._numbered(rows)

    def named(self, field: str, events: Sequence[list[Entry]], rows: Rows) -> Rows:
        """Do the same for the rows of named values."""
        names = [name for entries in events for name, _ in entries]
        self._covered += [[Part(field, name)] for name in names]
        self._sources += [Source(field)] * len(names)
        return self._numbered(rows)

    def attribution(self, row: Rows, numbered: Rows) -> Attribution:
        numbers = (numbered.indices * (numbered.values != 0)).tolist()
        covered = [self._covered[number] for number in numbers]
        return Attribution(row, covered, [self._sources[number] for number in numbers])

    def _numbered(self, rows: Rows) -> Rows:
        stop = len(self._covered)
        return replace(rows, indices=np.arange(stop - len(rows.indices), stop, dtype=np.uint32))


def covered_parts(field: str, string: str, traces: Sequence[Trace]) -> list[list[Part]]:
    """Return, for each entry, the parts that it touches. There is always one at least."""
    pieces = list(_PIECES[field].finditer(string))
    starts, stops = [piece.start() for piece in pieces], [piece.end() for piece in pieces]
    parts = [Part(field, piece[0]) for piece in pieces]
    return [
        parts[bisect_right(stops, start) : bisect_left(starts, stop)]
        or [Part(field, f"({aspect or 'separators'})")]
        for start, stop, aspect in traces
    ]
