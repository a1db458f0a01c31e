"""The held events that share an id, and which of them the label table needs to see."""

from collections.abc import Iterable

from msgspec.structs import replace

from driftline.labels.label_table import LabelTable
from driftline.labels.records import HeldEvent, Place
from driftline.settings import Settings

# Two are enough to know of a rival. More let a label with a `source` find a copy's own label.
_CONTENTS_KEPT = 8


class Copies:
    """Keeps little, however many events a producer sends under one id."""

    def __init__(self, sources: Iterable[Place]) -> None:
        self._named: dict[Place, HeldEvent | None] = dict.fromkeys(sources)
        self._newest: list[tuple[tuple[bool, int], HeldEvent]] = []
        """The newest event of each content, with its rank, and the newest of all last."""

    def add(self, event: HeldEvent, was_read_again: bool) -> None:
        if self._named and event.place in self._named:
            self._named[event.place] = event
        # What was read again came before all that this worker has scored.
        ranked = (not was_read_again, event.timestamp * was_read_again), event
        if self._newest:
            content = event.content
            same = [pair for pair in self._newest if pair[1].content == content]
            self._newest = [pair for pair in self._newest if pair not in same]
            ranked = max([ranked, *same], key=lambda pair: pair[0])
        self._newest = sorted([*self._newest, ranked], key=lambda pair: pair[0])[-_CONTENTS_KEPT:]

    def wanted(self, table: LabelTable, settings: Settings) -> list[HeldEvent]:
        """Return the events that labels wait for, or else one that contests a learned label."""
        newest = [event for _, event in reversed(self._newest)]
        events = list(filter(None, self._named.values()))
        if table.waits_by_id(newest[0].id):
            events.append(newest[0])
        if len(newest) > 1 or self._named:
            events = [_among(event, newest) for event in events]
        return events or [event for event in newest if table.is_contested_by(event, settings)][:1]


def _among(event: HeldEvent, newest: list[HeldEvent]) -> HeldEvent:
    """Return the event with what its copies tell: their own label, and any other content."""
    content = event.content
    twin = next((other for other in newest if other.label and other.content == content), event)
    rival_at = max((other.timestamp for other in newest if other.content != content), default=None)
    return replace(event, label=twin.label, is_report=twin.is_report, rival_at=rival_at)
