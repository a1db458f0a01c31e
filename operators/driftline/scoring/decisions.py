"""What the scoring step decides about a run of events."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import msgspec
import numpy as np

from driftline.events.batch import Events
from driftline.events.verdicts import Verdicts
from driftline.rows import Mask


class Campaign(msgspec.Struct, gc=False):
    """A group of near-copies, and how many of them this worker has seen."""

    id: str
    size: int


@dataclass(frozen=True)
class Picks:
    """The events that a label is wanted for."""

    audited: Mask
    reasons: list[str | None]
    """Why each would teach much: "uncertain" or "campaign"."""
    campaigns: list[Campaign | None]

    @cached_property
    def reviews(self) -> list[str | None]:
        """Why each is asked for. An audit comes first, as it makes the label a sample."""
        reviews = list(self.reasons)
        for at in np.flatnonzero(self.audited).tolist():
            reviews[at] = "audit"
        return reviews


@dataclass(frozen=True, slots=True)
class Decisions:
    """Events with all that their predictions say."""

    events: Events
    verdicts: Verdicts
    versions: Iterable[int]
    """The model version behind each verdict."""
    picks: Picks | None
    """None unless a rate is set."""
    actions: list[str] | None
    """Whether to allow, block or review each event. None unless the benign label is named."""
    signals: list[msgspec.Raw] | None = None
    """Each event's `signals`, as JSON. None without entities."""
