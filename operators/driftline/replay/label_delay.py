"""`replay --label-delay`: each label is learned a fixed number of events after its own."""

from collections import deque

import numpy as np

from driftline.events.labels import NO_LABEL, Labels
from driftline.rows import Mask, Rows


class LabelDelay:
    """A queue of the last `delay` rows, with their labels."""

    def __init__(self, delay: int) -> None:
        self._delay = delay
        self._queue: deque[tuple[Rows, Labels]] = deque()
        self._queued = 0

    def weave(self, rows: Rows, labels: Labels) -> tuple[Rows, Labels, Mask]:
        """Return the new rows unlabelled, each followed by the old row that then falls due.

        The mask marks the new ones.
        """
        self._queue.append((rows, labels))
        self._queued += len(rows)
        due_rows, due_labels = self._release(max(0, self._queued - self._delay))
        new, due = len(rows), len(due_rows)
        order = np.argsort(np.concatenate([np.arange(new), np.arange(new - due, new)]), stable=True)
        both = Labels(
            due_labels.names,
            np.concatenate([np.full(new, NO_LABEL, np.int32), due_labels.codes]),
            np.concatenate([np.zeros(new, np.bool_), due_labels.feedback]),
        )
        return Rows.concatenate([rows, due_rows]).take(order), both[order], order < new

    def rest(self) -> tuple[Rows, Labels]:
        """Return the rows whose labels are still on their way."""
        return self._release(self._queued)

    def _release(self, count: int) -> tuple[Rows, Labels]:
        self._queued -= count
        batches: list[Rows] = []
        spelled: list[str | None] = []
        feedback: list[bool] = []
        while count:
            rows, labels = self._queue.popleft()
            if len(rows) > count:
                self._queue.appendleft((rows[count:], labels[count:]))
                rows, labels = rows[:count], labels[:count]
            count -= len(rows)
            batches.append(rows)
            spelled += labels.spelled()
            feedback += labels.feedback.tolist()
        return Rows.concatenate(batches), Labels.of(spelled, feedback)
