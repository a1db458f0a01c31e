"""JSON Lines. Lines pass through unparsed, so that a bad one is later rejected alone."""

import codecs
import re
from collections.abc import Iterable, Iterator
from itertools import compress

from driftline.errors import DriftlineError
from driftline.events.limits import MAX_RECORD_BYTES
from driftline.sources.blocks import (
    Chunk,
    as_utf8,
    shown,
    whole_lines,
    wrong_encoding,
)

_ARRAY_OF_OBJECTS = re.compile(rb"\[\s*\{")


def read_json_lines(blocks: Iterable[bytes], path: str, encoding: str | None) -> Iterator[Chunk]:
    if encoding is not None:
        blocks = as_utf8(blocks, path, encoding)
    first = 1
    opening: list[bytes] = []
    for lines in whole_lines(blocks):
        numbers = list(range(first, first + len(lines)))
        first += len(lines)
        if not _are_bare_objects(lines):
            lines = list(map(_trimmed, lines))
            numbers, lines = list(compress(numbers, lines)), list(filter(None, lines))
        if len(opening) < 2:
            opening += lines[:2]
            if len(opening) >= 2:
                _check_opening(opening[0], opening[1], path, encoding)
        yield numbers, lines
    if len(opening) == 1:
        _check_opening(opening[0], b"", path, encoding)


def _are_bare_objects(lines: list[bytes]) -> bool:
    """Whether there is nothing to trim, judged without a Python loop: this is the hot path."""
    return min(lines)[:1] == b"{" == max(lines)[:1] and not lines[-1].endswith(b"\r")


def _trimmed(line: bytes) -> bytes:
    # Joining files leaves a byte order mark at the start of each.
    return line if len(line) > MAX_RECORD_BYTES else line.removeprefix(codecs.BOM_UTF8).strip()


def _check_opening(first: bytes, second: bytes, path: str, encoding: str | None) -> None:
    """Stop at a file whose every line would be rejected for the same reason."""
    if first != b"[" and second.startswith(b"{") and second.endswith(b"}"):
        return
    if first.count(0, 0, 8) >= 3 and b"{" in first[:8]:
        raise wrong_encoding(path, 1, encoding)
    if first == b"[" or _ARRAY_OF_OBJECTS.match(first):
        found, remedy = "one JSON array", "jq -c '.[]'"
    elif first.startswith(b"{") and first.endswith((b"{", b"[", b",")) and second:
        found, remedy = "JSON spread over several lines", "jq -c ."
    elif b"}\r{" in first:
        found, remedy = "lines that end in a carriage return alone", "jq -c ."
    else:
        return
    raise DriftlineError(
        f"{shown(path)} holds {found}, but JSON Lines has one object on each line. "
        f"Convert it with: {remedy} FILE > events.jsonl"
    )
