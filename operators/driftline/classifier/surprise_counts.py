"""One leaking count of surprises, and how much a surprise adds to it.

A label's `depth` is minus the logarithm of the probability that the model gave it.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

SURPRISE = math.log(10)

# A surprise adds its depth less an offset, but no more than the usual surprises' rarity allows.
_OFFSET, _HEAVIEST = 1.2, 5.0
# One wrong label moves an unsteady model, such as LSLDA, by points of recall.
_LIMIT, _UNSTEADY_LIMIT = 6.0, 4.0
_LEAK, _TIMES_USUAL = 0.08, 2.0
# All feedback contradicts the model. True reports are mostly close calls, and false ones are not.
_FEEDBACK_HEAVIEST, _FEEDBACK_LIMIT, _FEEDBACK_LEAK = 3.0, 5.0, 0.7
# A count that trips is at least, and at most, this far above its limit.
_LEAST_EXCESS, _MOST_EXCESS = 1.5, 12.0
_ASSUMED_LABELS = 50


class Step(NamedTuple):
    """What a surprise adds to a count, where the count trips, and what each later label drains."""

    weight: float
    limit: float
    leak: float


@dataclass(slots=True)
class Count:
    """Labels are counted in whole numbers, so that it does not matter how they were batched."""

    level: float = 0.0
    limit: float = 0.0
    leak: float = 0.0
    pending: float = 0
    """Labels since `level` was set."""
    held: float = 0
    """Labels held since it tripped."""
    audits: float = 0
    """Of those, the audits that show a lasting change."""
    given: float = 0
    """Labels in this period."""
    earlier: float = 0.0
    """Those of earlier periods, faded."""
    surprises: float = 0.0
    """The usual ones among them."""
    held_surprises: float = 0
    """In this period."""

    @property
    def now(self) -> float:
        return max(0.0, self.level - self.leak * self.pending)

    @property
    def is_tripped(self) -> bool:
        return self.now > self.limit

    @property
    def labels(self) -> float:
        return self.given + self.earlier

    def step(self, depth: float, extra_limit: float, *, is_steady: bool) -> Step:
        """Weigh a surprise among these labels."""
        usual = (self.surprises + 1) / (self.labels + _ASSUMED_LABELS)
        most = min(max(-math.log(usual) - _OFFSET, 0.0), _HEAVIEST)
        limit = (_LIMIT if is_steady else _UNSTEADY_LIMIT) + extra_limit
        return Step(min(depth - _OFFSET, most), limit, _LEAK + _TIMES_USUAL * usual * most)

    def rise(self, step: Step) -> None:
        level = max(self.now + step.weight, 0.0)
        if not self.is_tripped:
            self.limit, self.held, self.audits = step.limit, 0, 0
            level = max(level, step.limit + _LEAST_EXCESS) if level > step.limit else level
        self.level, self.leak, self.pending = min(level, self.limit + _MOST_EXCESS), step.leak, 0

    def fade(self, share: float) -> None:
        self.earlier, self.surprises = share * self.labels, share * self.surprises
        self.given = self.held_surprises = 0


def feedback_step(depth: float, extra_limit: float) -> Step:
    weight = min(depth - SURPRISE, _FEEDBACK_HEAVIEST)
    return Step(weight, _FEEDBACK_LIMIT + extra_limit, _FEEDBACK_LEAK)


def safe_level(*, is_steady: bool) -> float:
    """Return the level up to which no one surprise can trip a count."""
    return (_LIMIT if is_steady else _UNSTEADY_LIMIT) - _HEAVIEST
