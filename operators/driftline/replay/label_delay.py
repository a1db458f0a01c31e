"""`replay --label-delay`: each label is learned a fixed number of events after its own."""

from collections import deque
from dataclasses import replace

import numpy as np

from driftline.events.labels import NO_LABEL
from driftline.labels.examples import Examples
from driftline.rows import Mask


class LabelDelay:
    """A queue of the last `delay` rows, with their labels."""

    def __init__(self, delay: int) -> None:
        self._delay = delay
        self._queue: deque[Examples] = deque()
        self._queued = 0

    def weave(self, examples: Examples) -> tuple[Examples, Mask]:
        """Return the new rows unlabelled, each followed by the old row that then falls due.

        The mask marks the new ones.
        """
        new = len(examples.rows)
        self._queue.append(examples)
        self._queued += new
        due = max(0, self._queued - self._delay)
        order = np.argsort(np.concatenate([np.arange(new), np.arange(new - due, new)]), stable=True)
        no_labels = replace(examples.labels, codes=np.full(new, NO_LABEL, np.int32))
        both = Examples.concatenate([replace(examples, labels=no_labels), *self._release(due)])
        return both.take(order), order < new

    def rest(self) -> Examples:
        """Return the rows whose labels are still on their way."""
        return Examples.concatenate(self._release(self._queued))

    def _release(self, count: int) -> list[Examples]:
        self._queued -= count
        released = []
        while count:
            examples = self._queue.popleft()
            if len(examples.rows) > count:
                self._queue.appendleft(examples.take(np.arange(count, len(examples.rows))))
                examples = examples.take(np.arange(count))
            count -= len(examples.rows)
            released.append(examples)
        return released
