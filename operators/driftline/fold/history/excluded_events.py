"""The events whose own label an undo or a block has kept out."""

from collections import OrderedDict
from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from driftline.labels.records import HeldEvent


class ExcludedEvents:
    """Workers still hold these events with that label, which a late one must not be held against.

    Otherwise the late label would pass for a repeat or a correction of one that was never learned.
    """

    def __init__(self, ids: Iterable[str]) -> None:
        self._ids = OrderedDict.fromkeys(ids)

    def state(self) -> list[str]:
        return list(self._ids)

    def note(self, given: Sequence[str], kept: Sequence[str], capacity: int) -> None:
        """Take the ids of an update's labelled events, and those of them that were let in."""
        if len(kept) < len(given):
            self._ids.update(dict.fromkeys(given))
        for event_id in kept if self._ids else ():
            self._ids.pop(event_id, None)
        while len(self._ids) > capacity:
            self._ids.popitem(last=False)

    def without_label(self, event: HeldEvent) -> HeldEvent:
        """Return the event, less its own label if that was kept out."""
        return replace(event, label=None) if event.id in self._ids else event
