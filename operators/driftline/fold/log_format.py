"""Log records as bytes: a magic, the format's version, then MessagePack."""

import msgspec

from driftline.errors import NewerFormat
from driftline.fold import migrations
from driftline.fold.log import LogRecord, Restore
from driftline.settings import FORMAT

MAGIC = b"DRIFTLOG"

_DECODER = msgspec.msgpack.Decoder(LogRecord)


def encode_record(record: LogRecord) -> bytes:
    return MAGIC + bytes([FORMAT]) + msgspec.msgpack.encode(record)


def has_names_key(data: bytes | None) -> bool:
    version = data[len(MAGIC) : len(MAGIC) + 1] if data and data.startswith(MAGIC) else b""
    return migrations.has_names_key(int.from_bytes(version))


def is_restore(data: bytes | None) -> bool:
    try:
        return isinstance(decode_record(data), Restore)
    except ValueError:
        return False


def decode_record(data: bytes | None) -> LogRecord:
    """Raise `ValueError` for a foreign or damaged record, and `NewerFormat` for a later one."""
    if not (data and data.startswith(MAGIC) and any(data[len(MAGIC) : len(MAGIC) + 1])):
        raise ValueError("it is not a Driftline record")
    version, body = data[len(MAGIC)], memoryview(data)[len(MAGIC) + 1 :]
    migrations.require_known("A record in the pipeline's log", version)
    try:
        return migrations.migrate_record(_DECODER.decode(body), version)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
    except msgspec.ValidationError as error:
        if not migrations.may_have_grown(version):
            raise
        raise NewerFormat(
            "A record in the pipeline's log holds what this release of Driftline does not know "
            f"({error}), and skipping it would fork the model. Upgrade Driftline."
        ) from None
