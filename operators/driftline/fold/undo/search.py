"""Searches of the log that learn nothing: for a selection's labels, and for events' rows."""

from contextlib import suppress

import numpy as np

from driftline.features.spec import FeatureSpec
from driftline.fold import log
from driftline.fold.fold import Fold
from driftline.fold.history.exclusions import Exclusions, selected
from driftline.fold.outcome import InvalidRecord
from driftline.fold.undo.rebuild import decode_for_rebuild
from driftline.labels.records import HeldEvent


class LabelSearch:
    """Counts as the fold would have: no repeats, and nothing that a pause dropped."""

    def __init__(
        self, fold: Fold, selection: log.Selection, undone: Exclusions, discarded: list[range]
    ) -> None:
        self.fold = fold
        self.labels = 0
        """The matching labels that no undo has taken out, and no rollback has discarded."""
        self.undone = self.discarded = 0
        self.first: int | None = None
        """The offset of the first match, and `first_new` of the first that was not undone."""
        self.first_new: int | None = None
        self._selection = selection
        self._undone = undone
        self._discarded = discarded
        self._ids = frozenset(selection.ids)
        self._ids_of_rows: set[str] = set()
        self._ids_of_late_labels: set[str] = set()
        self._ids_joined_with_own_label: set[str] = set()
        fold.tail.close()

    def apply_encoded(self, data: bytes | None, offset: int, timestamp: int) -> None:
        record, self.fold.version = decode_for_rebuild(data), offset + 1
        if isinstance(record, log.Update):
            with suppress(InvalidRecord):
                self._search(record, offset, timestamp)
        elif isinstance(record, log.Join):
            labelled = (event.id for event in record.events if event.label is not None)
            self._ids_joined_with_own_label |= self._ids.intersection(labelled)
        elif record:
            self.fold.apply(record, timestamp)

    def unlabelled_ids(self) -> list[str]:
        """Return the selected ids of which the search met no label."""
        return sorted(self._ids - self._ids_of_late_labels - self._ids_of_rows)

    def missing_ids(self) -> list[str]:
        """Return the selected ids that had no label, or whose event's own label was not met."""
        unmet = (self._ids - self._ids_of_late_labels) | self._ids_joined_with_own_label
        return sorted(unmet - self._ids_of_rows)

    def _search(self, update: log.Update, offset: int, timestamp: int) -> None:
        if self._ids:
            self._ids_of_rows |= self._ids.intersection(update.ids or ())
            self._ids_of_late_labels |= self._ids & {label.id for label in update.late_labels}
        examples = self.fold.admit(update, timestamp)
        if examples is None or self.fold.drops_labels:
            return
        matches = selected(self._selection, examples, timestamp)
        covered = self._undone.covered(examples, offset, timestamp)
        remaining = np.ones_like(matches) if covered is None else ~covered
        if matches.any() and self.first is None:
            self.first = offset
        if (matches & remaining).any() and self.first_new is None:
            self.first_new = offset
        self.undone += int((matches & ~remaining).sum())
        if any(offset in span for span in self._discarded):
            self.discarded += int((matches & remaining).sum())
            return
        rows = len(examples.rows)
        _, is_new = self.fold.new_labels(examples.labelled_only(remaining[:rows]))
        if is_new is not None:
            remaining[:rows] &= is_new
        self.labels += int((matches & remaining).sum())


class RowSearch:
    """Keeps the newest row that workers supplied for each of these events."""

    def __init__(self, ids: set[str], features: FeatureSpec) -> None:
        self.rows: dict[str, HeldEvent] = {}
        self._ids = ids
        self._features = features

    def apply_encoded(self, data: bytes | None, offset: int, timestamp: int) -> None:
        record = decode_for_rebuild(data)
        if isinstance(record, log.Join) and record.features in (None, self._features):
            self.rows |= {event.id: event for event in record.events if event.id in self._ids}
