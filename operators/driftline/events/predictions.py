"""The second half of the score step: verdicts become the prediction records that users read."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import repeat
from typing import Any

import msgspec

from driftline.events.batch import Events
from driftline.events.limits import CHUNK_BYTES, MAX_KEY_BYTES
from driftline.events.verdicts import Verdicts

_ENCODER = msgspec.json.Encoder()


class Source(msgspec.Struct, gc=False):
    topic: str
    partition: int
    offset: int


class Prediction(msgspec.Struct, gc=False):
    id: str
    prediction: str | None
    probabilities: Any
    label: str | None
    model_version: int
    source: Source


def predictions_for(
    events: Events, verdicts: Verdicts, versions: Iterable[int]
) -> list[Prediction]:
    records = events.records
    return list(
        map(
            Prediction,
            events.ids,
            verdicts.predictions(),
            _probabilities(verdicts),
            events.labels.spelled(),
            versions,
            map(Source, records.topics, records.partitions, records.offsets),
        )
    )


def as_lines(predictions: list[Prediction], events: Events, keep: Sequence[str]) -> bytes:
    """Encode predictions as JSON Lines."""
    return _ENCODER.encode_lines(_with_kept(predictions, events, keep))


def as_records(
    predictions: list[Prediction], events: Events, keep: Sequence[str]
) -> tuple[list[bytes], list[bytes]]:
    """Encode predictions as Kafka keys and values that a default broker accepts."""
    keys = [
        key if key is not None and len(key) <= MAX_KEY_BYTES else identifier.encode()
        for key, identifier in zip(events.records.keys, events.ids, strict=True)
    ]
    # JSON holds no raw line break, and one buffer is cheaper than growing one for each record.
    values = as_lines(predictions, events, keep).split(b"\n")[:-1]
    if keep:
        values = [
            value if len(value) <= CHUNK_BYTES else _ENCODER.encode(_plus(prediction, cut=True))
            for value, prediction in zip(values, predictions, strict=True)
        ]
    return keys, values


def _with_kept(predictions: list[Prediction], events: Events, keep: Sequence[str]) -> list[Any]:
    if events.kept is None:
        return predictions
    return [
        _plus(prediction, **dict(zip(keep, values, strict=True)))
        for prediction, values in zip(predictions, events.kept, strict=True)
    ]


def _plus(prediction: Prediction, /, **fields: Any) -> dict[str, Any]:
    return msgspec.structs.asdict(prediction) | fields


def _probabilities(verdicts: Verdicts) -> Iterable[Any]:
    if not verdicts.classes:
        return repeat({})
    return map(_probability_record(verdicts.classes), *verdicts.probabilities.T.tolist())


@lru_cache(maxsize=8)
def _probability_record(classes: tuple[str, ...]) -> Any:
    """Return a maker of objects keyed by class. A struct costs a third of what a dict does."""
    names = {f"class_{index}": name for index, name in enumerate(classes)}
    try:
        return msgspec.defstruct("Probabilities", list(names), rename=names, gc=False)
    except ValueError:
        # A struct's keys cannot hold quotes or control characters.
        return lambda *shares: dict(zip(classes, shares, strict=True))
