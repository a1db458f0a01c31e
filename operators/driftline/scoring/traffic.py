"""Counts what was served without a label, for the fold to hold against the labels that come."""

from collections import Counter, deque

import numpy as np

from driftline.events.limits import CHUNK_BYTES
from driftline.labels.records import Traffic
from driftline.rows import Mask
from driftline.scoring.decisions import Decisions

# Counts travel with the next labels. Only so many are worth a log record of their own.
_EVENTS_WORTH_A_RECORD = 10_000


class TrafficCounter:
    """Holds the predictions and audits that are not yet in the log."""

    def __init__(self) -> None:
        self._predictions: Counter[str] = Counter()
        self._audits: deque[tuple[str, str | None]] = deque()
        self._stopped: deque[bool | None] = deque()

    @property
    def is_due(self) -> bool:
        """Whether to log now. The fold must know an audit before its label is joined."""
        return bool(self._audits) or self._predictions.total() >= _EVENTS_WORTH_A_RECORD

    def add(self, decisions: Decisions, unlabelled: Mask) -> None:
        if not unlabelled.any():
            return
        verdicts = decisions.verdicts
        if verdicts.classes:
            counts = np.bincount(verdicts.predicted[unlabelled]).tolist()
            self._predictions.update(dict(zip(verdicts.classes, counts, strict=False)))
        if decisions.picks:
            drawn = decisions.picks.audited & unlabelled
            ids = (decisions.events.ids[at] for at in np.flatnonzero(drawn).tolist())
            self._audits.extend(zip(ids, verdicts[drawn].predictions(), strict=True))
            self._stopped += decisions.stopped(drawn) or [None] * int(drawn.sum())

    def take(self) -> Traffic | None:
        """Return the counts, and as many audits as fit in a record beside a batch's labels."""
        audits, size = [], 0
        while self._audits and size < CHUNK_BYTES // 2:
            audits.append(self._audits.popleft())
            size += len("".join(filter(None, audits[-1])).encode()) + 8
        predictions, self._predictions = dict(+self._predictions), Counter()
        stopped = [self._stopped.popleft() for _ in audits]
        stopped = [] if set(stopped) <= {None} else stopped
        return Traffic(predictions, audits, stopped) if predictions or audits else None
