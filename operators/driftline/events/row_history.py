"""What a table's rows last were, for change events that do not say."""

from bisect import bisect_left, insort
from collections import OrderedDict
from collections.abc import Hashable
from operator import itemgetter
from typing import NamedTuple

from driftline.events.limits import REMEMBERED_ROWS, REREAD_RECORDS

_MEAN_VERSIONS = 8
_OFFSET = itemgetter(0)


class RowState(NamedTuple):
    """A hash of each of a row's content columns, and its label."""

    content: tuple[int, ...]
    label: str | None


class RowHistory:
    """The recent versions of the rows that changed last.

    Versions are found by offset, so a record that is read again is compared as it was before.
    """

    def __init__(self, capacity: int = REMEMBERED_ROWS) -> None:
        self._capacity = capacity
        self._rows: OrderedDict[Hashable, list[tuple[int, RowState]]] = OrderedDict()
        self._versions = 0

    def before(self, row: Hashable, offset: int) -> RowState | None:
        """Return what the row was just before this offset, or None if that is not known."""
        versions = self._rows.get(row, [])
        earlier = bisect_left(versions, offset, key=_OFFSET)
        return versions[earlier - 1][1] if earlier else None

    def note(self, row: Hashable, offset: int, state: RowState) -> None:
        """Remember what the row became at this offset."""
        if state != self.before(row, offset + 1):
            versions = self._rows.setdefault(row, [])
            insort(versions, (offset, state), key=_OFFSET)
            outdated = max(0, bisect_left(versions, offset - REREAD_RECORDS, key=_OFFSET) - 1)
            del versions[:outdated]
            self._versions += 1 - outdated
        self._rows.move_to_end(row)
        while len(self._rows) > 1 and self._is_overfull:
            self._versions -= len(self._rows.popitem(last=False)[1])

    @property
    def _is_overfull(self) -> bool:
        return max(len(self._rows), self._versions / _MEAN_VERSIONS) > self._capacity
