"""What came of learning some rows."""

from dataclasses import dataclass, field
from typing import NamedTuple

from driftline.classifier.drift import Kind
from driftline.classifier.surprises import Hold
from driftline.events.verdicts import Verdicts


class Drift(NamedTuple):
    """A step of drift recovery, taken when `learned` events were learned, before row `row`."""

    kind: Kind
    row: int
    learned: int
    figures: dict[str, float]


@dataclass(slots=True)
class LearnResult:
    """What came of learning some rows. Each verdict is from before its row was learned."""

    verdicts: list[Verdicts] = field(default_factory=list)
    drifts: list[Drift] = field(default_factory=list)
    new_classes: list[int] = field(default_factory=list)
    """The rows that brought a third or later class."""
    rows: int = 0
    learned: int = 0
    held: dict[int, str] = field(default_factory=dict)
    """Why a row's label was held back."""
    causes: dict[int, Hold] = field(default_factory=dict)
    """For those that the guard held, the count that did it."""
    on_trial: list[int] = field(default_factory=list)
    """Those of the held rows that the challenger learned."""
    released: dict[int, int] = field(default_factory=dict)
    """How many held labels were learned just after a row. `learned` includes them."""

    @property
    def taken(self) -> int:
        """How many of the rows' labels were learned or held. The class limit refused any other."""
        return self.learned - sum(self.released.values()) + len(self.held)

    def extend(self, later: "LearnResult") -> None:
        """Add what came of the rows that follow."""
        self.verdicts += later.verdicts
        self.drifts += [drift._replace(row=self.rows + drift.row) for drift in later.drifts]
        self.new_classes += [self.rows + row for row in later.new_classes]
        self.held |= {self.rows + row: reason for row, reason in later.held.items()}
        self.released |= {self.rows + row: count for row, count in later.released.items()}
        self.rows += later.rows
        self.learned += later.learned

    def add_released(self, row: int, count: int) -> None:
        self.released[row] = self.released.get(row, 0) + count
        self.learned += count
