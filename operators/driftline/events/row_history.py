"""What a table's rows last were, for change events that do not say."""

from collections import OrderedDict
from collections.abc import Hashable
from typing import NamedTuple

from driftline.events.limits import REMEMBERED_ROWS

_VERSIONS = 8


class RowState(NamedTuple):
    """A hash of each of a row's content columns, and its label."""

    content: tuple[int, ...]
    label: str | None


class RowHistory:
    """The last few versions of the rows that changed most recently.

    Versions are found by offset, so a record that is read again is compared as it was before.
    """

    def __init__(self, capacity: int = REMEMBERED_ROWS) -> None:
        self._capacity = capacity
        self._versions: OrderedDict[Hashable, dict[int, RowState]] = OrderedDict()

    def before(self, row: Hashable, offset: int) -> RowState | None:
        """Return what the row was just before this offset, or None if that is not known."""
        versions = self._versions.get(row, {})
        return versions.get(max((at for at in versions if at < offset), default=-1))

    def note(self, row: Hashable, offset: int, state: RowState) -> None:
        """Remember what the row became at this offset."""
        if state != self.before(row, offset):
            versions = self._versions.setdefault(row, {})
            versions[offset] = state
            if len(versions) > _VERSIONS:
                del versions[min(versions)]
            if len(self._versions) > self._capacity:
                self._versions.popitem(last=False)
        if row in self._versions:
            self._versions.move_to_end(row)
