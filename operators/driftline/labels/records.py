"""What the log says of labels that come apart from their events."""

from collections.abc import Mapping
from hashlib import blake2s
from typing import Annotated

import msgspec

from driftline.events.batch import LabelRecord
from driftline.events.labels import Label
from driftline.events.limits import MAX_ID_LENGTH, MAX_LABELLER_LENGTH
from driftline.packing import content_bytes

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


class Place(_Row, frozen=True):
    """A record of an input."""

    origin: Origin
    offset: Offset


class LateLabel(_Row, frozen=True):
    """A label that came without its event."""

    id: EventId
    label: Label
    feedback: bool
    timestamp: int
    origin: Origin
    offset: Offset
    labeller: Labeller = ""
    source: Place | None = None
    """The very event that it is for, if it says."""
    is_change: bool = False
    """It is from a table's change event, and so is for the row's newest content."""
    has_other_fields: bool = False
    """Its record may be an event, with content under a name that nothing maps."""


def late_label(
    record: LabelRecord, timestamp: int, origin: Origin, offset: int, topic_ids: Mapping[str, str]
) -> LateLabel:
    """A `source` in no input, such as that of an answer over HTTP, leaves only the id to go by."""
    named, source = record.source, None
    if named and named.topic in topic_ids:
        source = Place(Origin(topic_ids[named.topic], named.partition), named.offset)
    given = record.id, record.label, record.feedback, timestamp, origin, offset, record.labeller
    return LateLabel(*given, source, record.is_change, record.has_other_fields)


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
    is_report: bool = False
    """Whether its own label is feedback."""
    rival_at: int | None = None
    """The timestamp of the newest event that is held under this id with other content."""

    @property
    def place(self) -> Place:
        return Place(self.origin, self.offset)

    @property
    def content(self) -> int:
        """A digest of what the model reads of the event. It is never 0."""
        return int.from_bytes(blake2s(content_bytes(self.row), digest_size=7).digest()) | 1


class Traffic(msgspec.Struct, forbid_unknown_fields=True):
    """The events that a worker has served without a label since it last said so.

    Beside the labels that do come, it shows whether those are a fair sample.
    """

    predictions: dict[Label, Count] = {}
    audits: list[tuple[EventId, Label | None]] = []
    """The events that were drawn for an audit, each with its prediction."""
    stopped: list[bool | None] = []
    """Whether each of those had another action than allow. None or absent without a policy."""
