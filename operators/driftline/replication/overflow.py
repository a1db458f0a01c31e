"""Reads from the log the rows of held labels that found no room in the fold."""

from collections.abc import Iterator, Sequence
from itertools import groupby

import numpy as np

from driftline.features.spec import FeatureSpec
from driftline.fold import log
from driftline.fold.log_format import decode_record
from driftline.labels.held import POSITION_BITS, HeldLabel
from driftline.packing import pack_rows, unpack_rows
from driftline.replication.history import History


def read_overflowed(
    history: History, held: Sequence[HeldLabel], features: FeatureSpec
) -> Iterator[log.Resent]:
    """Yield those of the labels, given oldest first, that the log still has."""
    keys = (label.key for label in held)
    wanted = {at: list(group) for at, group in groupby(keys, lambda key: key >> POSITION_BITS)}
    if not wanted:
        return
    for data, offset, _ in history.records(min(wanted), max(wanted) + 1, "Reading held labels"):
        if offset in wanted:
            events = _events_of(decode_record(data), features)
            for key in wanted[offset]:
                if (position := key % (1 << POSITION_BITS)) < len(events):
                    yield log.Resent(key, *events[position])


def _events_of(record: log.LogRecord, features: FeatureSpec) -> list[tuple[str, bytes]]:
    """Return the id and the packed row at each position of a record."""
    if isinstance(record, log.Join):
        return [(event.id, event.row) for event in record.events]
    if not isinstance(record, log.Update):
        return []
    rows = unpack_rows(record.rows, 1 << features.bits)
    packed, starts = pack_rows(rows, np.ones(len(rows), np.bool_))
    ids, bounds = record.ids or [""] * len(rows), starts.tolist()
    return [(ids[at], bytes(packed[bounds[at] : bounds[at + 1]])) for at in range(len(rows))]
