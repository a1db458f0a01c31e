"""What the log says of labels that come apart from their events."""

from typing import Annotated

import msgspec

from driftline.events.labels import Label
from driftline.events.limits import MAX_ID_LENGTH, MAX_LABELLER_LENGTH

Labeller = Annotated[str, msgspec.Meta(max_length=MAX_LABELLER_LENGTH)]
EventId = Annotated[str, msgspec.Meta(max_length=MAX_ID_LENGTH)]
Offset = Annotated[int, msgspec.Meta(ge=0, le=2**62)]
Count = Annotated[int, msgspec.Meta(ge=0, le=2**40)]


class _Row(msgspec.Struct, frozen=True, array_like=True, gc=False, forbid_unknown_fields=True):
    """One of many in a record, so its fields are stored without names."""


class Origin(_Row, frozen=True):
    """An input partition. It goes by topic id, as offsets restart when a topic is made again."""

    topic_id: str
    partition: int


class LateLabel(_Row, frozen=True):
    """A label that came without its event."""

    id: EventId
    label: Label
    feedback: bool
    timestamp: int
    origin: Origin
    offset: Offset
    labeller: Labeller = ""


class HeldEvent(_Row, frozen=True):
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
    needs_audit: bool = False
    """Whether a rate was set when it was scored, so that its label is a sample only by an audit."""


class Traffic(msgspec.Struct, forbid_unknown_fields=True):
    """The events that a worker has served without a label since it last said so.

    Beside the labels that do come, it shows whether those are a fair sample.
    """

    predictions: dict[Label, Count] = {}
    audits: list[tuple[EventId, Label | None]] = []
    """The events that were drawn for an audit, each with its prediction."""
