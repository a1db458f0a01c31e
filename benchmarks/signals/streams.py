"""The public streams that name entities, and how a run over one is judged."""

import io
import json

import numpy as np
from sklearn.metrics import average_precision_score

from driftline.classifier.classifier import Classifier
from driftline.events.fields import EventFormat
from driftline.overrides import Overrides, entity_override, new_settings
from driftline.replay.loop import Replay, ReplayOptions
from harness.events import as_records

BAD_LABELS = {
    "wiki_reverts": "reverted",
    "bitcoin_otc": "distrust",
    "twitter_honeypot": "spam",
    "dota_conda": "toxic",
}
LABEL_DELAY = 200
_BATCH = 2000


def entities_of(events):
    return entity_override(f"{name}=entities.{name}" for name in events[0]["entities"])


def replay(events, bad, entities=(), observe=None):
    """Return each event's probability of the bad label, as `replay --label-delay 200` gives it."""
    output = io.BytesIO()
    settings = new_settings(Overrides(entity=entities, time="time" if entities else None))
    options = ReplayOptions(EventFormat(), True, LABEL_DELAY, output, observe=observe)
    run = Replay(Classifier(settings), options)
    for first in range(0, len(events), _BATCH):
        run.feed(as_records(events[first : first + _BATCH], first))
    return scores_of(map(json.loads, output.getvalue().splitlines()), bad)


def scores_of(predictions, bad):
    return np.array([each["probabilities"].get(bad, 0.5) for each in predictions])


def precision(is_bad, scores):
    """Return the average precision in percent, on all but the first tenth."""
    judged = slice(len(is_bad) // 10, None)
    return 100 * average_precision_score(is_bad[judged], scores[judged])
