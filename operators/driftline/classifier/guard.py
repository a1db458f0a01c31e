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

from driftline.classifier.surprises import CROWD, Channel, Hold, Surprises, labeller_code
from driftline.models.learner import Learner
from driftline.rows import Floats, Integers, Mask, Rows


@dataclass(frozen=True)
class Run:
    """Rows of known classes, with what is known of their labels."""

    rows: Rows
    targets: Integers
    calibrates: Mask
    labellers: Sequence[str] | None

    def __getitem__(self, span: slice) -> "Run":
        labellers = self.labellers and self.labellers[span]
        return Run(self.rows[span], self.targets[span], self.calibrates[span], labellers)

    @cached_property
    def kinds(self) -> list[int]:
        """Twice each row's class, plus 1 for feedback. Negative without a label."""
        kinds: list[int] = (2 * self.targets + ~self.calibrates).tolist()
        return kinds

    def channel(self, row: int) -> Channel:
        return labeller_code(self.labellers[row] if self.labellers else ""), self.kinds[row]

    def count(self, surprises: Surprises, start: int, stop: int) -> None:
        """Count the labels of these rows, none of which was a surprise."""
        kinds = self.kinds[start:stop]
        if not self.labellers:
            given = {("", kind): kinds.count(kind) for kind in set(kinds)}
        else:
            given = Counter(zip(self.labellers[start:stop], kinds, strict=True))
        for (labeller, kind), count in given.items():
            if kind >= 0:
                surprises.add((labeller_code(labeller), kind), count)

    def next_suspect(self, surprises: Surprises, start: int, stop: int) -> int:
        """Return the first of these rows whose count is tripped, or else `stop`."""
        if tripped := surprises.tripped:
            for row in range(start, stop):
                if (CROWD, self.kinds[row]) in tripped or self.channel(row) in tripped:
                    return row
        return stop


def teach(champion: Learner, surprises: Surprises, run: Run) -> tuple[Floats, Hold | None]:
    """Return the logits of a run's first rows: some that were learned, or one that is held."""
    parts: list[Floats] = []
    at, is_stopped = 0, False
    while at < len(run.targets) and not surprises.cleared:
        is_judged = is_stopped or run.next_suspect(surprises, at, at + 1) == at
        if is_judged:
            channel, logits = run.channel(at), champion.logits(run.rows[at : at + 1])
            depth = _depth(logits[0], run.targets[at])
            step = surprises.step(channel[1], depth, is_steady=champion.is_steady)
            is_held = surprises.would_hold(channel, depth, step)
            if is_held and at:
                break
            if hold := surprises.add_judged(channel, depth, step, is_held=is_held):
                return logits, hold
        first = at + is_judged
        end = first if surprises.cleared else run.next_suspect(surprises, first, len(run.targets))
        span = slice(at, end)
        logits = champion.learn(run.rows[span], run.targets[span], run.calibrates[span], is_judged)
        run.count(surprises, first, at + len(logits))
        parts.append(logits)
        at += len(logits)
        is_stopped = at < end
    return np.concatenate(parts), None


def _depth(logits: Floats, target: int) -> float:
    """Return minus the logarithm of the probability that the model gives a label."""
    values: list[float] = logits.tolist()
    top = max(values)
    return top - values[target] + math.log(math.fsum(math.exp(value - top) for value in values))
