"""What a late label's record says besides its id, label and labeller."""

from contextlib import suppress
from typing import Annotated, Any, NamedTuple

import msgspec

from driftline.events.fields import EventFormat

_Index = Annotated[int, msgspec.Meta(ge=0, le=2**62)]
_LABEL_FIELDS = ("id", "label", "feedback", "labeller")


class Source(msgspec.Struct, gc=False):
    """Where an event was read, as its prediction says."""

    topic: str
    partition: _Index
    offset: _Index


class LabelDetails(NamedTuple):
    source: Source | None
    is_change: bool
    has_other_fields: bool


class DetailReader:
    """Reads the late labels of one format."""

    def __init__(self, event_format: EventFormat) -> None:
        sources = event_format.sources()
        self._names = {source for name in _LABEL_FIELDS for source in sources[name]}
        self._has_envelope = bool(event_format.envelope)

    def read(self, document: dict[str, Any], *, is_plain: bool) -> LabelDetails:
        """A record is `is_plain` if it is from the topic that holds nothing but labels."""
        source, others = None, document.keys() - self._names
        if "source" in others:
            # Producers have other uses for the name.
            with suppress(msgspec.ValidationError):
                source = msgspec.convert(document["source"], Source)
                others.remove("source")
        has_others = not is_plain and any(document[name] not in (None, "") for name in others)
        return LabelDetails(source, has_others and self._has_envelope, has_others)
