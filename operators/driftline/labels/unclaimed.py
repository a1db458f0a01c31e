"""Late labels that may be events with unmapped content, until an event claims them."""

from collections import OrderedDict
from collections.abc import Iterable, Iterator

import msgspec

from driftline.labels.records import LateLabel, Place
from driftline.settings import Settings

UNCLAIMED = (
    "it has no text, url, email or features, so it was taken for a late label, but no event of "
    "its id came; if it is an event, name its content with --field, as in --field text=body"
)
# Workers write the dead letters for what exceeds the capacity. This gives them time to.
_HEADROOM = 100_000


class Stray(msgspec.Struct, frozen=True, array_like=True, gc=False):
    place: Place
    id: str
    logged_at: int


class Unclaimed:
    """Holds each record's place until its event is joined, or its dead letter is written."""

    def __init__(self, strays: Iterable[Stray]) -> None:
        self._strays: OrderedDict[Place, Stray] = OrderedDict()
        self._by_id: dict[str, set[Place]] = {}
        for stray in strays:
            self._store(stray)

    def state(self) -> list[Stray]:
        return list(self._strays.values())

    def __len__(self) -> int:
        return len(self._strays)

    def add(self, label: LateLabel, settings: Settings, now: int) -> None:
        self._store(Stray(Place(label.origin, label.offset), label.id, now))
        while len(self) > settings.label_capacity + _HEADROOM:
            self.remove([next(iter(self._strays))])

    def claim(self, event_ids: Iterable[str]) -> None:
        for event_id in event_ids if self._strays else ():
            self.remove(list(self._by_id.get(event_id, ())))

    def remove(self, places: Iterable[Place]) -> None:
        for place in places:
            if stray := self._strays.pop(place, None):
                self._by_id[stray.id].remove(place)
                if not self._by_id[stray.id]:
                    del self._by_id[stray.id]

    def due(self, settings: Settings, now: int) -> Iterator[Place]:
        """Yield the records that have waited for a window, or that the label table has dropped."""
        excess = len(self) - settings.label_capacity
        for rank, stray in enumerate(self._strays.values()):
            if rank >= excess and now - stray.logged_at <= 1000 * settings.label_window:
                return
            yield stray.place

    def _store(self, stray: Stray) -> None:
        self._strays[stray.place] = stray
        self._by_id.setdefault(stray.id, set()).add(stray.place)
