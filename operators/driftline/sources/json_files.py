"""JSON Lines, whose lines pass through unparsed so that a bad one is rejected alone, and JSON."""

import codecs
import json
import logging
import re
from collections.abc import Iterable, Iterator
from itertools import chain, compress
from typing import Any

from driftline.errors import DriftlineError
from driftline.events.fields import CONTENT_FIELDS, look_up
from driftline.events.limits import MAX_RECORD_BYTES
from driftline.sources.blocks import Chunk, as_utf8, not_text, shown, whole_lines
from driftline.sources.context import ReadContext
from driftline.sources.hints import listed
from driftline.sources.layout import are_urls

MAX_DOCUMENT_BYTES = 64 << 20

# An array, or an object whose first line is left open. Before a whole object, it is a bad line.
_DOCUMENT = re.compile(
    rb'\s*+(?:\[\s*?\n|(?:\[ *+[]{"].*+|\{.*+(?<=[{\[,])(?=\n))(?!\s*+\{.*\} *+(?:\n|$)))'
)
_BLANKS = re.compile(r"[\s,\ufeff]*+")


def read_json(text: Iterator[bytes], path: str, context: ReadContext) -> Iterator[Chunk]:
    encoding, opening = context.options.encoding, next(text)
    if encoding or not opening.startswith(b"{") or b"\r" in opening:  # else it needs no decoding
        errors = "strict" if encoding else "surrogateescape"
        text = as_utf8(chain([opening], text), path, encoding, errors)
        opening = next(text).removeprefix(codecs.BOM_UTF8)
    text = chain([opening], text)
    is_one_line = path.lower().endswith((".json", ".json.gz")) and b"\n" not in opening.strip()
    if is_one_line or _DOCUMENT.match(opening):
        items = json_items(text, path, context)
        field = "url" if are_urls([item for item in items if isinstance(item, str)]) else "text"
        key = context.options.sources_of(field)[0]
        events = [json.dumps({key: i} if isinstance(i, str) else i).encode() for i in items]
        return iter([(list(range(1, len(events) + 1)), events)])
    return _lines(text)


def json_items(text: Iterable[bytes], path: str, context: ReadContext) -> list[Any]:
    """The items of an array, or of the one array that an object wraps, or objects in a row."""
    values = list(_values(text, path))
    sources = context.options.sources_of(*CONTENT_FIELDS, "entity", "label")
    if len(values) == 1 and isinstance(wrapper := values[0], dict):
        is_event = any(look_up(key, wrapper, None, ()) is not None for key in sources)
        arrays = {} if is_event else dict(_arrays(wrapper))
        if len(arrays) > 1:
            raise DriftlineError(
                f"{shown(path)} holds several lists: {listed(list(arrays))}. "
                "Take the one that you want with: jq .NAME FILE > list.json"
            )
        for name, items in arrays.items():
            context.say(f"{shown(path)}: using the list {listed([name])}.", logging.INFO)
            return items
    return [item for value in values for item in (value if isinstance(value, list) else [value])]


def _arrays(wrapper: dict[str, Any], depth: int = 3) -> Iterator[tuple[str, list[Any]]]:
    for name, value in wrapper.items():
        if isinstance(value, dict) and depth:
            yield from ((f"{name}.{inner}", items) for inner, items in _arrays(value, depth - 1))
        elif isinstance(value, list) and value and isinstance(value[0], str | dict):
            yield name, value


def _values(text: Iterable[bytes], path: str) -> Iterator[Any]:
    whole = bytearray()
    for block in text:
        whole += block
        if len(whole) > MAX_DOCUMENT_BYTES:
            raise DriftlineError(
                f"{shown(path)} is over {MAX_DOCUMENT_BYTES >> 20} MiB of JSON that is not one "
                "object a line. Convert an array with: jq -c '.[]' FILE > events.jsonl"
            )
    try:
        document, end = whole.decode(), 0
        while (blanks := _BLANKS.match(document, end)) and blanks.end() < len(document):
            value, end = json.JSONDecoder().raw_decode(document, blanks.end())
            yield value
    except UnicodeDecodeError as error:
        raise not_text(path, whole.count(b"\n", 0, error.start) + 1, None) from None
    except (ValueError, RecursionError) as error:
        raise DriftlineError(f"{shown(path)} is not valid JSON: {error}. Mend it.") from None


def _lines(text: Iterable[bytes]) -> Iterator[Chunk]:
    first = 1
    for lines in whole_lines(text):
        numbers = list(range(first, first + len(lines)))
        first += len(lines)
        # Whether there is anything to trim is judged without a Python loop: this is the hot path.
        if not min(lines)[:1] == b"{" == max(lines)[:1]:
            lines = list(map(_trimmed, lines))
            numbers, lines = list(compress(numbers, lines)), list(filter(None, lines))
        yield numbers, lines


def _trimmed(line: bytes) -> bytes:
    # Joining files leaves a byte order mark at the start of each.
    return line if len(line) > MAX_RECORD_BYTES else line.removeprefix(codecs.BOM_UTF8).strip()
