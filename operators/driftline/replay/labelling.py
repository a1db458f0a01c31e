"""`replay --labels-for`: which of a file's labels a team would really have given."""

import numpy as np

from driftline.classifier.classifier import Classifier
from driftline.errors import SettingsError
from driftline.rows import Mask
from driftline.scoring.decisions import Decisions
from driftline.scoring.selection import FIRST_LABELS
from driftline.settings import benign_label

_LONGEST_RUN = 256
# Labels come at most this small a part of the past late.
_FRESHNESS = 100


def run_length(events_so_far: int) -> int:
    """Return how many events to score before the labels chosen among them are learned."""
    return min(max(1, events_so_far // _FRESHNESS), _LONGEST_RUN)


def labels_given(decisions: Decisions, model: Classifier, labels_for: str) -> Mask:
    """Return the events that get their label: those asked for, and for "flagged" those too."""
    verdicts, reviews = decisions.verdicts, decisions.reviews
    asked = np.array(reviews, np.bool_) if reviews else np.zeros(len(verdicts), np.bool_)
    if labels_for == "review":
        return asked
    if not verdicts.classes or model.learned < FIRST_LABELS:
        return np.ones(len(verdicts), np.bool_)
    benign = benign_label(model.settings, verdicts.classes)
    if benign not in verdicts.classes:
        classes = ", ".join(map(repr, verdicts.classes))
        raise SettingsError(
            f"--labels-for flagged needs --benign LABEL, the label of good events, of {classes}."
        )
    flagged: Mask = verdicts.predicted != verdicts.classes.index(benign)
    return asked | flagged
