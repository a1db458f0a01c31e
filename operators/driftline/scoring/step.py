"""The scoring step: events become decisions. Every way in calls it, and it teaches nothing."""

from collections.abc import Iterable
from itertools import compress, count, repeat

import numpy as np

from driftline.classifier.classifier import Classifier
from driftline.events.batch import Events
from driftline.events.verdicts import Verdicts
from driftline.scoring.decisions import Decisions, Picks
from driftline.scoring.selection import Selector
from driftline.signals._encoding import as_json


class Scorer:
    """Scores the events that a `BatchReader` has decoded and featurized.

    It remembers what it picked for review. With `picks_reviews` off it changes nothing.
    """

    def __init__(self, *, picks_reviews: bool = True) -> None:
        self._selector = Selector() if picks_reviews else None

    def score(
        self,
        events: Events,
        model: Classifier,
        version: int | Iterable[int],
        verdicts: Verdicts | None = None,
    ) -> Decisions:
        """Score, pick for review, and choose each action.

        A caller that has just tested and trained on these events passes the `verdicts` of that
        test, with a version for each.
        """
        verdicts = model.score(events.rows) if verdicts is None else verdicts
        mentions, entities = events.rows.mentions, events.features.entity_names
        signals = None if mentions is None else as_json(mentions, entities)
        picks = self._selector.pick(events, verdicts, model) if self._selector else None
        benign = model.settings.benign
        actions = _actions(verdicts, benign, picks) if benign else None
        versions = repeat(version) if isinstance(version, int) else version
        return Decisions(events, verdicts, versions, picks, actions, signals)


def _actions(verdicts: Verdicts, benign: str, picks: Picks | None) -> list[str]:
    by_class = ["allow" if name == benign else "block" for name in verdicts.classes]
    actions: list[str] = np.array([*by_class, "allow"], object)[verdicts.predicted].tolist()
    for at in compress(count(), picks.reasons) if picks else ():
        actions[at] = "review"
    return actions
