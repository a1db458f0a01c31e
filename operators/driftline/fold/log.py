"""The records of a pipeline's log, and their bytes: a magic, a format version, MessagePack."""

from typing import Annotated

import msgspec
import numpy as np

from driftline.events.limits import MAX_ID_LENGTH, MAX_LABEL_LENGTH
from driftline.fold.settings import NewerFormat, Overrides, Settings

MAGIC = b"DRIFTLOG"
FORMAT_VERSION = 1

Label = Annotated[str, msgspec.Meta(min_length=1, max_length=MAX_LABEL_LENGTH)]
EventId = Annotated[str, msgspec.Meta(max_length=MAX_ID_LENGTH)]
Offset = Annotated[int, msgspec.Meta(ge=0, le=2**62)]

# What an update says about each of its rows. `origin` and `label` index the update's lists.
ENTRY = np.dtype([("origin", "<u2"), ("offset", "<i8"), ("label", "<u2"), ("feedback", "u1")])


class Origin(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """An input partition. It goes by topic id, as offsets restart when a topic is made again."""

    topic_id: str
    partition: int


class LateLabel(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """A label that came without its event."""

    id: EventId
    label: Label
    feedback: bool
    timestamp: int
    origin: Origin
    offset: Offset


class HeldEvent(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """An event that a worker holds for a late label."""

    id: EventId
    timestamp: int
    origin: Origin
    offset: Offset
    label: Label | None
    """The label that the event carried itself."""
    served: Label | None
    """The prediction that was published, if this worker made it."""
    row: bytes


class Create(msgspec.Struct, tag="create"):
    """The pipeline's settings. The first such record wins."""

    settings: Settings


class Start(msgspec.Struct, tag="start"):
    """Where reading an input topic begins, by partition. The first for each topic wins."""

    topic: str
    topic_id: str
    offsets: dict[int, Offset]


class Update(msgspec.Struct, tag="update"):
    """The labels of one batch.

    Its writer promises that the log now holds every label of each origin below `reached`.
    """

    origins: list[Origin]
    reached: list[Offset]
    labels: list[Label]
    entries: bytes
    rows: bytes
    late_labels: list[LateLabel]
    writer_version: int
    writer_digest: int


class Join(msgspec.Struct, tag="join"):
    """The events that some late labels are waiting for."""

    events: list[HeldEvent]


class Pause(msgspec.Struct, tag="pause"):
    """Stops or restarts learning."""

    paused: bool


class Change(msgspec.Struct, tag="change"):
    """New values for the settings that can change on a live pipeline."""

    overrides: Overrides = msgspec.field(name="choices")


class Stage(msgspec.Struct, tag="stage"):
    """One chunk of a model file that is being deployed."""

    deployment: str
    index: int
    data: bytes


class Switch(msgspec.Struct, tag="switch"):
    """Replaces the model with the staged file, if that has this SHA-256."""

    deployment: str
    checksum: str


LogRecord = Create | Start | Update | Join | Pause | Change | Stage | Switch

_DECODER = msgspec.msgpack.Decoder(LogRecord)


def encode_record(record: LogRecord) -> bytes:
    return MAGIC + bytes([FORMAT_VERSION]) + msgspec.msgpack.encode(record)


def decode_record(data: bytes | None) -> LogRecord:
    """Raise `ValueError` for a foreign or damaged record, and `NewerFormat` for a later one."""
    if (
        data is None
        or len(data) <= len(MAGIC)
        or not data.startswith(MAGIC)
        or not data[len(MAGIC)]
    ):
        raise ValueError("it is not a Driftline record")
    version = data[len(MAGIC)]
    if version > FORMAT_VERSION:
        raise NewerFormat("A record in the pipeline's log", version, FORMAT_VERSION)
    try:
        record: LogRecord = _DECODER.decode(memoryview(data)[len(MAGIC) + 1 :])
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
    return record
