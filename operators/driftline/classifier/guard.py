"""Decides which labels to hold back: those that contradict the model far more often than usual.

The champion learns at full speed up to a label that its solver clearly contradicts, or whose count
is tripped. That label is judged alone, before it is learned, so batching leaves no trace.
"""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from driftline.classifier.surprises import CROWD, Channel, Hold, Judged, Surprises, labeller_code
from driftline.events.limits import MAX_CLASSES
from driftline.models.learner import Learner
from driftline.rows import Floats, Integers, Mask, Rows

# A row without a label has a target of -1, and so a kind above these.
_KINDS = 2 * MAX_CLASSES


@dataclass(frozen=True)
class Run:
    """Rows of known classes, with what is known of their labels."""

    rows: Rows
    targets: Integers
    calibrates: Mask
    labellers: Sequence[str] | None

    def __getitem__(self, span: slice) -> "Run":
        if span.indices(len(self.targets))[:2] == (0, len(self.targets)):
            return self
        labellers = self.labellers and self.labellers[span]
        return Run(self.rows[span], self.targets[span], self.calibrates[span], labellers)

    @cached_property
    def _kinds(self) -> bytes:
        """Each row's kind of label, as `Channel` has it. Bytes are the quickest to count."""
        kinds: Integers = 2 * self.targets + ~self.calibrates
        return kinds.astype(np.uint8).tobytes()

    @cached_property
    def _kinds_met(self) -> list[int]:
        return [kind for kind in set(self._kinds) if kind < _KINDS]

    def channel(self, row: int) -> Channel:
        return labeller_code(self.labellers[row] if self.labellers else ""), self._kinds[row]

    def count(self, surprises: Surprises, start: int, stop: int) -> None:
        """Count the labels of these rows, none of which was a surprise."""
        if self.labellers:
            given = Counter(zip(self.labellers[start:stop], self._kinds[start:stop], strict=True))
            counts = [(*key, count) for key, count in given.items() if key[1] < _KINDS]
        else:
            counts = [("", kind, self._kinds.count(kind, start, stop)) for kind in self._kinds_met]
        for labeller, kind, count in counts:
            if count:
                surprises.add((labeller_code(labeller), kind), count)

    def next_suspect(self, surprises: Surprises, start: int, stop: int) -> int:
        """Return the first of these rows whose count is tripped, or else `stop`."""
        if tripped := surprises.tripped:
            for row in range(start, stop):
                if (CROWD, self._kinds[row]) in tripped or self.channel(row) in tripped:
                    return row
        return stop


def teach(champion: Learner, surprises: Surprises, run: Run) -> tuple[Floats, Hold | None]:
    """Return the logits of a run's first rows: some that were learned, or one that is held."""
    parts: list[Floats] = []
    size, at, is_miss = len(run.targets), 0, False
    while at < size and not surprises.cleared:
        is_judged = is_miss or run.next_suspect(surprises, at, at + 1) == at
        # A label that cannot be held is judged by the logits that learning it gives anyway.
        judges_first = is_judged and surprises.may_hold(run.channel(at), champion.is_steady)
        if judges_first:
            logits = champion.logits(run.rows[at : at + 1])
            label = _weigh(champion, surprises, run.channel(at), logits)
            if at and surprises.would_hold(label):
                break
            if hold := surprises.add_judged(label):
                return logits, hold
        first = at + is_judged
        end = first if surprises.cleared else run.next_suspect(surprises, first, size)
        span = slice(at, end)
        logits = champion.learn(run.rows[span], run.targets[span], run.calibrates[span], is_judged)
        if is_judged and not judges_first:
            surprises.add_judged(_weigh(champion, surprises, run.channel(at), logits))
        run.count(surprises, first, at + len(logits))
        parts.append(logits)
        at += len(logits)
        is_miss = at < end
    return parts[0] if len(parts) == 1 else np.concatenate(parts), None


def _weigh(champion: Learner, surprises: Surprises, channel: Channel, logits: Floats) -> Judged:
    """Weigh a label against the first row of these logits."""
    values: list[float] = logits[0].tolist()
    top = max(values)
    odds = math.fsum([math.exp(value - top) for value in values])
    depth = top - values[channel[1] // 2] + math.log(odds)
    step = surprises.step(channel[1], depth, is_steady=champion.is_steady)
    return Judged(channel, depth, step, champion.is_steady)
