"""How many labelled events a worker may score before it waits for the model to learn them.

Each wait is a round trip to the broker, so large batches are fast. They cost accuracy only where
neighbouring events are alike, as in a burst of spam. That shows: the fold scores each row again
just before learning it, and is then right where the served prediction was wrong.
"""

import math

import numpy as np

from driftline.events.labels import Labels
from driftline.events.verdicts import Verdicts
from driftline.fold.fold import Fold

# A batch is at most this small a part of what the model has learned.
_USUAL_PARTS, _CAREFUL_PARTS = 12, 500
_ERRORS_ALLOWED_PER_LABEL = 0.0005
_MEMORY_LABELS = 50_000


class BatchSizer:
    """Keeps batches large until a sign test shows that this costs errors."""

    def __init__(self) -> None:
        self._lost = self._won = self._labels = 0.0

    def max_labelled(self, fold: Fold) -> int:
        if fold.paused:
            return 2**31
        chance = 2 * math.sqrt(self._lost + self._won)
        is_costly = self._lost - self._won > chance + _ERRORS_ALLOWED_PER_LABEL * self._labels
        return max(1, fold.model.age // (_CAREFUL_PARTS if is_costly else _USUAL_PARTS))

    def compare(self, served: Verdicts, labels: Labels, fresh: list[Verdicts]) -> None:
        """Hold a batch's predictions against those that the fold made of its labelled rows."""
        present = labels.present
        if not served.classes or sum(map(len, fresh)) != present.sum() or not fresh:
            return
        targets = labels[present].targets(served.classes)
        was_right = served.predicted[present] == targets
        is_right = np.concatenate([run.predicted for run in fresh]) == targets
        fading = math.exp(-len(targets) / _MEMORY_LABELS)
        self._lost = self._lost * fading + int(np.count_nonzero(is_right & ~was_right))
        self._won = self._won * fading + int(np.count_nonzero(was_right & ~is_right))
        self._labels = self._labels * fading + len(targets)
