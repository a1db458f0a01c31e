"""One source's events, whatever its format."""

import json
import os
from collections.abc import Iterable, Iterator
from itertools import chain

from driftline.events.limits import MAX_RECORD_BYTES
from driftline.sources.arguments import Source
from driftline.sources.blocks import Chunk, Progress, read_blocks
from driftline.sources.formats import format_of, is_mbox, named_format
from driftline.sources.json_lines import read_json_lines
from driftline.sources.mail import mail_event, read_mbox, read_message
from driftline.sources.options import FileOptions
from driftline.sources.tables import read_table


def read_source(source: Source, options: FileOptions, progress: Progress) -> Iterator[Chunk]:
    if source.messages is None:
        chunks = _read_file(source, options, progress)
    else:
        chunks = _numbered(chain.from_iterable(_read_mail(f, progress) for f in source.messages))
    if source.label is None:
        return chunks
    return _labelled(chunks, dict.fromkeys(options.sources_of("label"), source.label))


def name_of(path: str) -> str:
    """A path as valid Unicode, which a file's name need not be."""
    return os.fsencode(path).decode(errors="backslashreplace")


def _read_file(source: Source, options: FileOptions, progress: Progress) -> Iterator[Chunk]:
    path = source.path
    opening, blocks = _opened(path, progress)
    match format_of(path, opening, options):
        case "jsonl":
            return read_json_lines(blocks, path, options.encoding)
        case "mbox":
            return _numbered(_mbox_events(blocks, path))
        case "eml":
            return _numbered(_message_event(blocks, path))
        case table:
            delimiter = "," if table == "csv" else "\t"
            return read_table(blocks, path, options, delimiter, source.label is not None)


def _read_mail(path: str, progress: Progress) -> Iterator[list[bytes]]:
    """A file in a folder: one message, unless it is an mbox."""
    opening, blocks = _opened(path, progress)
    if named_format(path) != "eml" and is_mbox(opening):
        return _mbox_events(blocks, path)
    return _message_event(blocks, path)


def _opened(path: str, progress: Progress) -> tuple[bytes, Iterator[bytes]]:
    blocks = read_blocks(path, progress)
    opening = next(blocks, b"")
    return opening, chain([opening], blocks)


def _mbox_events(blocks: Iterable[bytes], path: str) -> Iterator[list[bytes]]:
    for numbers, messages in _numbered(read_mbox(blocks, path)):
        yield list(map(mail_event, (f"{name_of(path)}:{n}" for n in numbers), messages))


def _message_event(blocks: Iterable[bytes], path: str) -> Iterator[list[bytes]]:
    yield [mail_event(name_of(path), read_message(blocks))]


def _numbered(groups: Iterable[list[bytes]]) -> Iterator[Chunk]:
    first = 1
    for group in groups:
        yield list(range(first, first + len(group))), group
        first += len(group)


def _labelled(chunks: Iterable[Chunk], label: dict[str, str]) -> Iterator[Chunk]:
    """Append the label to each object, where it overrides any that the object had."""
    ending = json.dumps(label).encode()[1:]

    def with_label(event: bytes) -> bytes:
        if len(event) > MAX_RECORD_BYTES or not event.rstrip().endswith(b"}"):
            return event
        members = event.rstrip()[:-1].rstrip()
        return members + (b"" if members == b"{" else b",") + ending

    for numbers, events in chunks:
        yield numbers, list(map(with_label, events))
