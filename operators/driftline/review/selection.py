"""Chooses the events to ask a label for: a random audit, and those that would teach the most."""

import numpy as np

from driftline.events.batch import Events
from driftline.events.predictions import Picks
from driftline.events.verdicts import Verdicts
from driftline.fold.budget import suspicion
from driftline.fold.model import Model
from driftline.fold.sampling import draw_audits
from driftline.rows import Floats

FIRST_LABELS = 100
"""How many labels an empty model asks for, whatever the rates."""

_FIRST_CUT = 1.0
_CUT_STEP = 0.05


class Selector:
    """One worker's choices. Each worker holds the review rate by itself, so any number do."""

    def __init__(self) -> None:
        self._cut = _FIRST_CUT
        self._asked_while_empty = 0

    def pick(self, events: Events, verdicts: Verdicts, model: Model) -> Picks | None:
        """Choose among scored events, or return None if no rate is set."""
        audited = draw_audits(events.ids, model.settings)
        if audited is None:
            return None
        first = min(len(events), self._first_labels_wanted(model, verdicts))
        self._asked_while_empty += first
        reasons: list[str | None] = ["uncertain"] * first
        reasons += self._least_certain(
            _margins(verdicts, model)[first:], model.settings.review_rate
        )
        return Picks(audited, reasons, [None] * len(events))

    def _first_labels_wanted(self, model: Model, verdicts: Verdicts) -> int:
        # Answers take time, so only they make room for more: the queue is never flooded.
        if not verdicts.classes:
            return max(0, FIRST_LABELS + model.learned - self._asked_while_empty)
        return max(0, FIRST_LABELS - max(model.learned, self._asked_while_empty))

    def _least_certain(self, margins: Floats, rate: float) -> list[str | None]:
        """Ask below a cut that rises with each event and falls with each question."""
        if not rate:
            return [None] * len(margins)
        reasons: list[str | None] = []
        for margin in margins.tolist():
            is_asked = margin < self._cut
            self._cut += _CUT_STEP * (rate - is_asked)
            reasons.append("uncertain" if is_asked else None)
        return reasons


def _margins(verdicts: Verdicts, model: Model) -> Floats:
    """Return how far, in log-odds, each event is from getting another prediction."""
    if not verdicts.classes:
        return np.zeros(len(verdicts))
    if model.budget and (benign := model.benign_class) is not None:
        return np.abs(suspicion(verdicts.logits, benign) - model.budget.threshold)
    ranked = np.sort(verdicts.logits, axis=1)
    margins: Floats = ranked[:, -1] - ranked[:, -2]
    return margins
