"""A search of the log for the labelled events that an erasure names."""

from collections.abc import Iterator
from contextlib import suppress

from driftline.features.spec import MAX_BITS
from driftline.fold import log
from driftline.fold.erasures import Erasures, Trace
from driftline.fold.fold import Fold
from driftline.fold.record_examples import examples_of_update
from driftline.fold.undo.rebuild import decode_for_rebuild


class ErasedSearch:
    """With `only_new`, it passes over the events that an earlier erasure has dealt with."""

    def __init__(self, live: Fold, erase: log.Erase, *, only_new: bool = True) -> None:
        self.found: dict[tuple[object, int], tuple[int, str]] = {}
        """For each event's place, the log offset of its first label, and its id."""
        key = live.settings.audit_key
        self._wanted = Erasures([(0, erase)], key)
        earlier = [pair for pair in live.erasures.state() if only_new and pair[1] is not erase]
        self._earlier = Erasures(earlier, key)
        undos = live.exclusions.undos
        self._unlearned_from = {undo.selection.erasure: undo.first for undo in undos}

    def apply_encoded(self, data: bytes | None, offset: int, timestamp: int) -> None:
        with suppress(ValueError):  # The fold refused that record too.
            for trace in self._traces(decode_for_rebuild(data), timestamp):
                earlier = self._earlier.covering(trace)
                if not any(offset >= self._unlearned_from.get(v, v) for v in earlier):
                    self.found.setdefault((trace.origin, trace.offset), (offset, trace.id))

    def _traces(self, record: log.LogRecord | None, timestamp: int) -> Iterator[Trace]:
        if isinstance(record, log.Join):
            yield from filter(self._wanted.covering, map(Trace.of, record.events))
        elif isinstance(record, log.Update):
            examples, _ = examples_of_update(record, lambda origin: 0, 1 << MAX_BITS)
            yield from (trace for _, trace in self._wanted.rows_in(record, examples, timestamp))
