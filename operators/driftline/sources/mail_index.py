"""Index files as the TREC spam corpora have them: each line is a label and a message's path."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import PurePath
from typing import NamedTuple

from driftline.sources.blocks import fault_at
from driftline.sources.cells import Lines

_ENTRY = re.compile(r'"?([\w+-]++)"?[ \t,;|]++"?([^"\0]*[^"\0\s,;|])"?[\s,;|]*+')
_JUDGED_BYTES = 4096


class Entry(NamedTuple):
    """One line of an index."""

    line: int
    label: str
    path: str


def is_index(path: str, opening: bytes) -> bool:
    """Whether an early line names a file that is there, or looks just as TREC's lines do."""
    for line in opening[:_JUDGED_BYTES].decode(errors="replace").splitlines()[:10]:
        if entry := _ENTRY.fullmatch(line.strip()):
            is_trec = entry[1].lower() in ("ham", "spam") and entry[2].startswith("../data/")
            is_named = "index" in PurePath(path).name.lower()
            if is_trec or (is_named and os.path.isfile(_beside(path, entry[2]))):
                return True
    return False


def read_index(blocks: Iterable[bytes], path: str, encoding: str | None) -> Iterator[Entry]:
    """The entries in order. Each path leads from the index's folder to a regular file."""
    lines = Lines(blocks, path, encoding)
    for line in map(str.strip, lines):
        if not line.strip(",;|") or line.startswith("#"):
            continue
        if not (entry := _ENTRY.fullmatch(line)):
            raise fault_at(
                path,
                lines.taken,
                "each line of an index is a label and a path, as in 'spam ../data/1'. Remove this "
                "one, or name another format with --format.",
            )
        message = _beside(path, entry[2])
        if not os.path.isfile(message):
            raise fault_at(
                path,
                lines.taken,
                f"this is a TREC-style index of labels and messages, but there is no file "
                f"{message[:200]!r}. Paths start at the index's folder: put the messages there, "
                "or remove the line.",
            )
        yield Entry(lines.taken, entry[1], message)


def _beside(index: str, message: str) -> str:
    return os.path.join(os.path.dirname(index), message.replace("\\", "/"))
