"""Snapshots and model files: a magic, the format level, a SHA-256, then zstd of MessagePack."""

import hashlib
import math
from typing import Any

import msgspec
import numpy as np
import zstandard
from msgspec.structs import replace

from driftline.classifier.classifier import ModelState
from driftline.classifier.drift import Kind
from driftline.events.limits import CHUNK_BYTES, MAX_SNAPSHOT_BYTES
from driftline.fold.counts import Counts
from driftline.fold.history.commands import CommandHistoryState
from driftline.fold.history.label_stats import LabelStatsState
from driftline.fold.history.tail import TailState
from driftline.fold.log import Start
from driftline.labels.label_table import TableState
from driftline.labels.records import Origin
from driftline.labels.tally import TallyState
from driftline.settings import NEWEST_LEVEL, NewerFormat, Settings

MAGIC = b"DRIFTMDL"

_PAYLOAD_AT = len(MAGIC) + 1 + hashlib.sha256().digest_size
_DTYPES = {np.dtype(code).newbyteorder("<").str for code in "?bBhHiIqQfd"}


class DriftEvent(msgspec.Struct, frozen=True):
    """What the drift topic carries. `sequence` counts up from 1 within a pipeline."""

    sequence: int
    kind: Kind
    model_version: int
    learned: int
    figures: dict[str, float]


class Progress(msgspec.Struct):
    """The fold's state besides its model. It means nothing outside its own log."""

    created_with: Settings
    paused: bool = False
    digest: int = 0
    watermarks: list[tuple[Origin, int]] = []
    starts: list[Start] = []
    counts: Counts = msgspec.field(default_factory=Counts)
    drift_events: list[DriftEvent] = []
    late_labels: TableState = msgspec.field(default_factory=TableState)
    deployment: str = ""
    staged: list[bytes] = []
    staging_idle_since: int | None = None
    tally: TallyState = msgspec.field(default_factory=TallyState, name="evidence")
    commands: CommandHistoryState = msgspec.field(default_factory=CommandHistoryState)
    label_stats: LabelStatsState = msgspec.field(default_factory=LabelStatsState)
    tail: TailState | None = None
    excluded_events: list[str] = []


class Snapshot(msgspec.Struct):
    """A model at a position of a log. A model file is a snapshot without `progress`."""

    model: ModelState
    model_version: int = 0
    log_id: str = ""
    progress: Progress | None = None

    def as_model_file(self) -> "Snapshot":
        # Whoever knows the audit key can choose ids that are never audited.
        settings = replace(self.model.settings, audit_key=b"")
        return Snapshot(replace(self.model, settings=settings), self.model_version)


def encode_snapshot(snapshot: Snapshot) -> bytes:
    payload = zstandard.compress(msgspec.msgpack.encode(snapshot, enc_hook=_from_array), level=1)
    version = bytes([max(1, snapshot.model.settings.level)])
    return b"".join([MAGIC, version, hashlib.sha256(payload).digest(), payload])


def decode_snapshot(data: bytes) -> Snapshot:
    """Raise `ValueError` for foreign or damaged bytes, and `NewerFormat` for a later format."""
    if len(data) <= len(MAGIC) or not data.startswith(MAGIC) or data[len(MAGIC)] == 0:
        raise ValueError("it is not a Driftline model")
    if data[len(MAGIC)] > NEWEST_LEVEL:
        raise NewerFormat.of("The model's format", data[len(MAGIC)], NEWEST_LEVEL)
    payload = memoryview(data)[_PAYLOAD_AT:]
    if hashlib.sha256(payload).digest() != data[len(MAGIC) + 1 : _PAYLOAD_AT]:
        raise ValueError("it is truncated or damaged, as its checksum does not match")
    try:
        if not 0 <= zstandard.frame_content_size(payload) <= MAX_SNAPSHOT_BYTES:
            raise ValueError(f"it would unpack to more than {MAX_SNAPSHOT_BYTES >> 20} MiB")
        plain = zstandard.decompress(payload)
        return msgspec.msgpack.decode(plain, type=Snapshot, dec_hook=_to_array)
    except (zstandard.ZstdError, RecursionError) as error:
        raise ValueError(f"it cannot be unpacked ({error})") from None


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
