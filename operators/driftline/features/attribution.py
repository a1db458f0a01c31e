"""Credits the entries of a row to the words, URL parts, headers and values that they came from."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from driftline.features.scanner import Trace

if TYPE_CHECKING:
    from scipy.sparse import csr_array

# A long stretch without spaces, as in Chinese, is shown in pieces.
_WORDS = re.compile(r"[\u3040-\u9fff]{1,4}|[^\s\u3040-\u9fff]{1,2048}")
_URL_PARTS = re.compile(r"\w{1,16}://|[^\s/?&#]{1,253}")
_PIECES = {"text": _WORDS, "url": _URL_PARTS, "link": _URL_PARTS, "header": re.compile(r".+")}


class Part(NamedTuple):
    """A piece of an event as it was written, or an aspect of it such as `(length)`.

    `field` is `text`, `url`, `link` (found in a text or a message), `header` or `features`.
    """

    field: str
    text: str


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


def share_out(covered: Sequence[list[Part]]) -> tuple[list[Part], "csr_array"]:
    """Return the different parts, and the share that each has in each entry."""
    from scipy.sparse import csr_array

    numbers: dict[Part, int] = {}
    parts = [numbers.setdefault(part, len(numbers)) for entry in covered for part in entry]
    counts = np.array([len(entry) for entry in covered], np.int64)
    entries = np.repeat(np.arange(len(covered)), counts)
    shares = csr_array(
        (1 / counts[entries], (np.array(parts, np.int64), entries)), (len(numbers), len(covered))
    )
    return list(numbers), shares
