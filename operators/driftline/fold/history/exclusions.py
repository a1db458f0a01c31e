"""The labels that undos keep out of the model."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from driftline.fold.log import Selection, Spans
from driftline.labels.examples import Examples
from driftline.labels.records import LateLabel, Place
from driftline.rows import Mask

NEVER = 2**62


@dataclass(slots=True)
class Exclusion:
    """One undo. It covers its selection before `version`, and blocked labellers from there on."""

    version: int
    selection: Selection
    first: int
    """No label that it covers lies below this log offset."""
    blocked_until: dict[str, int] = field(default_factory=dict)


def selected(selection: Selection, examples: Examples, timestamp: int) -> Mask:
    """Return which labels of a record match: first those of its rows, then the late ones."""
    rows, late = len(examples.rows), examples.late_labels
    is_in_time = selection.covers_time(timestamp) and selection.erasure is None
    mask = np.full(rows + len(late), is_in_time)
    if is_in_time and selection.labellers:
        labellers = examples.labellers or [""] * rows
        mask &= _among(selection.labellers, [*labellers, *(label.labeller for label in late)])
    if is_in_time and selection.ids:
        ids = examples.ids or [""] * rows
        mask &= _among(selection.ids, [*ids, *(label.id for label in late)])
    if selection.spans and mask.any():
        mask &= _within(selection.spans, [*examples.places(), *late])
    return mask


def _within(spans: Spans, places: Sequence[Place | LateLabel]) -> Mask:
    starts, ends = dict(spans.starts), dict(spans.ends or ())
    unlisted = NEVER if spans.ends is None else 0
    return np.array(
        [starts.get(at.origin, 0) <= at.offset < ends.get(at.origin, unlisted) for at in places]
    )


def _among(wanted: Iterable[str], column: Sequence[str]) -> Mask:
    return np.fromiter(map(frozenset(wanted).__contains__, column), np.bool_, len(column))


class Exclusions:
    """Filters the labels of a record by its place in the log.

    A live fold is past all of its undos, so only blocks apply. A rebuild meets the rest.
    """

    def __init__(self, undos: Iterable[Exclusion] = ()) -> None:
        self.undos = list(undos)
        blocks = [block for undo in self.undos for block in undo.blocked_until.items()]
        self.blocked = frozenset(name for name, until in blocks if until == NEVER)
        self._last_change = max(
            [0, *(undo.version for undo in self.undos), *(at for _, at in blocks if at < NEVER)]
        )

    def covered(self, examples: Examples, offset: int, timestamp: int) -> Mask | None:
        """Return which labels are kept out, in the order of `selected`, or None if none is."""
        mask = None
        for selection in self._selections(offset):
            if (found := selected(selection, examples, timestamp)).any():
                mask = found if mask is None else mask | found
        return mask

    def filter(self, examples: Examples, offset: int, timestamp: int) -> tuple[Examples, list[str]]:
        """Return the examples that remain, and the event ids of the others."""
        if (mask := self.covered(examples, offset, timestamp)) is None:
            return examples, []
        rows, late = len(examples.rows), examples.late_labels
        ids = [*(examples.ids or [""] * rows), *(label.id for label in late)]
        kept_late = [late[at] for at in np.flatnonzero(~mask[rows:]).tolist()]
        kept = replace(examples.take(np.flatnonzero(~mask[:rows])), late_labels=kept_late)
        return kept, [ids[at] for at in np.flatnonzero(mask).tolist()]

    def _selections(self, offset: int) -> list[Selection]:
        if offset >= self._last_change:
            return [Selection(list(self.blocked))] if self.blocked else []
        selections = [undo.selection for undo in self.undos if undo.first <= offset < undo.version]
        blocked = [
            name
            for undo in self.undos
            for name, until in undo.blocked_until.items()
            if undo.version <= offset < until
        ]
        return [*selections, Selection(blocked)] if blocked else selections
