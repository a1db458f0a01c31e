"""A correction must outweigh the label that it replaces, which the model cannot unlearn."""

from dataclasses import replace

import numpy as np

from driftline.classifier.classifier import Classifier
from driftline.rows import Rows

_MOST_REPETITIONS = 4


def insist(model: Classifier, row: Rows, label: str) -> None:
    """Repeat a learned correction until the champion agrees with it, but not for ever."""
    if label not in model.classes:
        return
    # Without its mentions, so that an entity's reputation counts the label once.
    row = replace(model.choose_urls(row)[0], mentions=None)
    champion, target = model.recovery.champion, np.array([model.classes.index(label)], np.int32)
    for _ in range(_MOST_REPETITIONS):
        if champion.logits(row).argmax() == target[0]:
            return
        champion.learn(row, target, np.zeros(1, np.bool_))
