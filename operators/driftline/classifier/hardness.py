"""How hard a stream is. Where true labels often surprise the model, a count must trip later."""

import math
from dataclasses import dataclass
from typing import NamedTuple

# A limit grows a little with the share of clear errors, and much with those that come in runs.
_EASY, _PER_ERROR, _MOST_FOR_ERRORS = 0.006, 1000.0, 3.0
_RUN_GAP, _PER_ERROR_IN_A_RUN = 3, 2500.0
# The first labels of a burst are a run too, and must not make way for the next burst.
_MOST_IN_RUNS_IF_TRIPPED = 3
# A model in its first period has little to lose.
_WHILE_UNKNOWN = 25.0
_FADING = 0.97


@dataclass(slots=True)
class PeriodErrors:
    """This period's clear errors, on labels that were learned and were no feedback."""

    errors: float = 0
    in_runs: float = 0
    last_at: float = 0
    held: float = 0

    def add(self, at: int) -> None:
        self.errors += 1
        self.in_runs += at - self.last_at <= _RUN_GAP
        self.last_at = at


class Hardness(NamedTuple):
    """The errors and labels of earlier periods, faded."""

    labels: float = 0.0
    errors: float = 0.0
    in_runs: float = 0.0

    def after(self, period: PeriodErrors, labels: int) -> "Hardness":
        in_runs = min(period.in_runs, _MOST_IN_RUNS_IF_TRIPPED) if period.held else period.in_runs
        added = zip(self, (labels, period.errors, in_runs), strict=True)
        return Hardness(*(_FADING * old + new for old, new in added))

    def extra_limit(self) -> float:
        if not self.labels:
            return _WHILE_UNKNOWN
        error = self.errors / (self.labels + 1)
        by_chance = _RUN_GAP * error * self.errors
        # Two standard deviations, so that a few neighbours in a short stream mean nothing.
        in_runs = max(0.0, self.in_runs - by_chance - 2 * math.sqrt(by_chance + 1))
        for_errors = min(_PER_ERROR * max(0.0, error - _EASY), _MOST_FOR_ERRORS)
        return for_errors + _PER_ERROR_IN_A_RUN * in_runs / (self.labels + 1)
