"""The records of the activity topic, as MessagePack."""

from typing import Annotated

import msgspec
import numpy as np

from driftline.labels.records import Offset, Origin

# What a brief says of each event. `origin` indexes the brief's list.
EVENT = np.dtype([("origin", "<u2"), ("mentions", "<u2"), ("offset", "<i8"), ("time", "<f8")])


class Brief(msgspec.Struct, tag="brief"):
    """Events that one process has counted. With them, each origin is counted below `reached`."""

    entities: tuple[str, ...]
    origins: list[Origin]
    reached: list[Offset]
    events: bytes
    hashes: bytes
    entity_indices: bytes


class Forget(msgspec.Struct, tag="forget"):
    """Erased values. Their events below `ends` are not counted, however late they are read."""

    hashes: list[Annotated[int, msgspec.Meta(ge=0)]]
    ends: list[tuple[Origin, Offset]]


class Chunk(msgspec.Struct, tag="chunk"):
    """A stretch of one of the table's arrays, compressed."""

    checkpoint: str
    array: int
    start: int
    data: bytes


class Checkpoint(msgspec.Struct, tag="checkpoint"):
    """Follows its chunks, which hold the table with all briefs below the offset `position`."""

    name: str
    position: Offset
    chunks: int
    size: int
    entities: tuple[str, ...]
    watermarks: list[tuple[Origin, Offset]]
    forgets: list[Forget] = []


ActivityRecord = Brief | Forget | Chunk | Checkpoint

encode = msgspec.msgpack.Encoder().encode
_DECODER = msgspec.msgpack.Decoder(ActivityRecord)


def decode(value: bytes | None) -> ActivityRecord | None:
    """Return None for what cannot be read: it may be anybody's record."""
    try:
        record: ActivityRecord = _DECODER.decode(value or b"")
    except (ValueError, RecursionError):
        return None
    return record
