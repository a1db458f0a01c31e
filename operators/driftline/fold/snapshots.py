"""Snapshots and model files: a magic, the format's version, a SHA-256, then zstd of MessagePack."""

import hashlib
import math
from typing import Any

import msgspec
import numpy as np
import zstandard

from driftline.events.limits import CHUNK_BYTES, MAX_SNAPSHOT_BYTES
from driftline.fold import migrations
from driftline.fold.state import Snapshot
from driftline.settings import FORMAT

MAGIC = b"DRIFTMDL"

_PAYLOAD_AT = len(MAGIC) + 1 + hashlib.sha256().digest_size
_DTYPES = {np.dtype(code).newbyteorder("<").str for code in "?bBhHiIqQfd"}


def encode_snapshot(snapshot: Snapshot) -> bytes:
    payload = zstandard.compress(msgspec.msgpack.encode(snapshot, enc_hook=_from_array), level=1)
    return b"".join([MAGIC, bytes([FORMAT]), hashlib.sha256(payload).digest(), payload])


def decode_snapshot(data: bytes) -> Snapshot:
    """Raise `ValueError` for foreign or damaged bytes, and `NewerFormat` for a later format."""
    if len(data) <= len(MAGIC) or not data.startswith(MAGIC) or data[len(MAGIC)] == 0:
        raise ValueError("it is not a Driftline model")
    version = data[len(MAGIC)]
    migrations.require_known("The model's format", version)
    payload = memoryview(data)[_PAYLOAD_AT:]
    if hashlib.sha256(payload).digest() != data[len(MAGIC) + 1 : _PAYLOAD_AT]:
        raise ValueError("it is truncated or damaged, as its checksum does not match")
    try:
        if not 0 <= zstandard.frame_content_size(payload) <= MAX_SNAPSHOT_BYTES:
            raise ValueError(f"it would unpack to more than {MAX_SNAPSHOT_BYTES >> 20} MiB")
        plain = zstandard.decompress(payload)
        snapshot = msgspec.msgpack.decode(plain, type=Snapshot, dec_hook=_to_array)
    except (zstandard.ZstdError, RecursionError) as error:
        raise ValueError(f"it cannot be unpacked ({error})") from None
    return migrations.migrate_snapshot(snapshot, version)


def cut_into_chunks(data: bytes) -> list[bytes]:
    return [data[start : start + CHUNK_BYTES] for start in range(0, len(data), CHUNK_BYTES)]


def _from_array(array: np.ndarray) -> tuple[str, tuple[int, ...], memoryview]:
    dtype = array.dtype.newbyteorder("<")
    return dtype.str, array.shape, np.ascontiguousarray(array, dtype).reshape(-1).view("u1").data


def _to_array(_: type, stored: Any) -> np.ndarray:
    dtype, shape, data = msgspec.convert(stored, tuple[str, tuple[int, ...], bytes])
    if dtype not in _DTYPES or math.prod(shape) * np.dtype(dtype).itemsize != len(data):
        raise ValueError("an array's type or shape does not match its bytes")
    return np.frombuffer(data, dtype).reshape(shape).copy()
