"""The records of the review topic: a chosen event with its content and its prediction."""

import msgspec

from driftline.events.predictions import OutputRecords, Scored, predictions_for
from driftline.fold.model import Model


def review_records(scored: Scored, model: Model) -> OutputRecords:
    """Return the keys and values for the events that were chosen."""
    keys, values = [], []
    for prediction, content in zip(predictions_for(scored), scored.events.contents, strict=True):
        if prediction.review:
            given = {name: getattr(content, name) for name in ("text", "url", "email", "features")}
            keys.append(prediction.id.encode())
            values.append(msgspec.json.encode(msgspec.to_builtins(prediction) | given))
    return OutputRecords(keys, values)
