"""The log records of format level 1, as the release that wrote them reads them. Never edit these.

That release passes over fields and types that it does not know, so a replica that shares its log
must do the same. Types that may grow later are copied here for that reason.
"""

from typing import Annotated

import msgspec
from msgspec import Meta, Struct

_Label = Annotated[str, Meta(min_length=1, max_length=100)]
_EventId = Annotated[str, Meta(max_length=1000)]
_Offset = Annotated[int, Meta(ge=0, le=2**62)]


class _Origin(Struct, array_like=True):
    topic_id: str
    partition: int


class _LateLabel(Struct, array_like=True):
    id: _EventId
    label: _Label
    feedback: bool
    timestamp: int
    origin: _Origin
    offset: _Offset


class _HeldEvent(Struct, array_like=True):
    id: _EventId
    timestamp: int
    origin: _Origin
    offset: _Offset
    label: _Label | None
    served: _Label | None
    row: bytes


class _ModelSpec(Struct, frozen=True):
    model: str = "lslda"
    solver: str = "auto"
    beta: float = 0.9999
    ridge: float = 0.1


class _FeatureSpec(Struct, frozen=True):
    version: int = 1
    bits: int = 20
    seed: int = 0


class _Settings(Struct):
    model: _ModelSpec = _ModelSpec()
    features: _FeatureSpec = _FeatureSpec()
    fold_version: int = 1
    max_fpr: float = 0.0
    benign: str = ""
    label_window: float = 0.0
    label_capacity: int = 200_000


class _Overrides(Struct, omit_defaults=True):
    model: str | None = None
    solver: str | None = None
    beta: float | None = None
    ridge: float | None = None
    max_fpr: float | None = None
    benign: str | None = None
    label_window: float | None = None
    label_capacity: int | None = None


class _Create(Struct, tag="create"):
    settings: _Settings


class _Start(Struct, tag="start"):
    topic: str
    topic_id: str
    offsets: dict[int, _Offset]


class _Update(Struct, tag="update"):
    origins: list[_Origin]
    reached: list[_Offset]
    labels: list[_Label]
    entries: bytes
    rows: bytes
    late_labels: list[_LateLabel]
    writer_version: int
    writer_digest: int


class _Join(Struct, tag="join"):
    events: list[_HeldEvent]


class _Pause(Struct, tag="pause"):
    paused: bool


class _Change(Struct, tag="change"):
    choices: _Overrides


class _Stage(Struct, tag="stage"):
    deployment: str
    index: int
    data: bytes


class _Switch(Struct, tag="switch"):
    deployment: str
    checksum: str


_DECODER = msgspec.msgpack.Decoder(
    _Create | _Start | _Update | _Join | _Pause | _Change | _Stage | _Switch
)


def known_to_level_1(body: bytes | memoryview) -> bytes:
    """Return a record without the fields that level 1 lacks. Another type raises `ValueError`."""
    return msgspec.msgpack.encode(_DECODER.decode(body))
