"""Log records as bytes: a magic, a format version, then MessagePack.

A record has the version of the pipeline's level, so that old and new workers can share a log.
"""

import msgspec

from driftline.fold.log import Create, LogRecord, Upgrade
from driftline.fold.log_level1 import known_to_level_1
from driftline.settings import NEWEST_LEVEL, NewerFormat

MAGIC = b"DRIFTLOG"

_DECODER = msgspec.msgpack.Decoder(LogRecord)


def encode_record(record: LogRecord, level: int) -> bytes:
    """Encode for a pipeline at this level. A record that sets the level has the new one."""
    if isinstance(record, Create):
        level = record.settings.level
    elif isinstance(record, Upgrade):
        level = record.level
    body = msgspec.msgpack.encode(record)
    return MAGIC + (bytes([level]) + body if level > 1 else b"\x01" + known_to_level_1(body))


def decode_record(data: bytes | None) -> LogRecord:
    """Raise `ValueError` for a foreign or damaged record, and `NewerFormat` for a later one."""
    if not (data and data.startswith(MAGIC) and any(data[len(MAGIC) : len(MAGIC) + 1])):
        raise ValueError("it is not a Driftline record")
    version, body = data[len(MAGIC)], memoryview(data)[len(MAGIC) + 1 :]
    if version > NEWEST_LEVEL:
        raise NewerFormat.of("A record in the pipeline's log", version, NEWEST_LEVEL)
    try:
        record: LogRecord = _DECODER.decode(known_to_level_1(body) if version == 1 else body)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
    except msgspec.ValidationError as error:
        if version == 1:
            raise
        raise NewerFormat(
            "A record in the pipeline's log holds what this release of Driftline does not know "
            f"({error}), and skipping it would fork the model. Upgrade Driftline."
        ) from None
    return record
