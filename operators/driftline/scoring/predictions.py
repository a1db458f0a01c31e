"""Decisions as the prediction records that users read."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import repeat
from typing import Any, NamedTuple

import msgspec

from driftline.events.batch import Events
from driftline.events.fields import EventFormat
from driftline.events.label_details import Source
from driftline.events.limits import CHUNK_BYTES, MAX_KEY_BYTES
from driftline.events.records import Headers
from driftline.events.verdicts import Verdicts
from driftline.scoring.decisions import Campaign, Decisions

_ENCODER = msgspec.json.Encoder()
_TRACE_HEADERS = ("traceparent", "tracestate")
_MAX_HEADER_BYTES = 8 << 10


class Prediction(msgspec.Struct, gc=False):
    id: str
    prediction: str | None
    probabilities: Any
    label: str | None
    model_version: int
    source: Source
    review: str | None = None
    campaign: Campaign | None = None
    action: str | msgspec.UnsetType = msgspec.UNSET
    rule: str | msgspec.UnsetType | None = msgspec.UNSET
    shadow_rules: tuple[str, ...] | msgspec.UnsetType = msgspec.UNSET
    signals: Any = msgspec.UNSET


class OutputRecords(NamedTuple):
    """Kafka records as columns."""

    keys: list[bytes]
    values: list[bytes]
    headers: list[Headers] | None = None


def predictions_for(decisions: Decisions) -> list[Prediction]:
    events, picks, records = decisions.events, decisions.picks, decisions.events.records
    columns: list[Iterable[Any]] = [
        events.ids,
        decisions.verdicts.predictions(),
        _probabilities(decisions.verdicts),
        events.labels.spelled(),
        decisions.versions,
        map(Source, records.topics, records.partitions, records.offsets),
    ]
    if picks or decisions.actions:
        columns += decisions.reviews or repeat(None), decisions.campaigns or repeat(None)
    if decisions.actions:
        columns.append(decisions.actions)
    if decisions.ruling:
        columns += decisions.ruling.matches.names(), decisions.ruling.matches.shadow_names()
    predictions = list(map(Prediction, *columns))
    for prediction, signals in zip(predictions, decisions.signals or (), strict=False):
        prediction.signals = signals
    return predictions


def as_lines(decisions: Decisions, event_format: EventFormat) -> bytes:
    """Encode predictions as JSON Lines."""
    predictions, names = predictions_for(decisions), list(event_format.kept)
    return _ENCODER.encode_lines(_with_kept(predictions, decisions.events, names))


def as_records(decisions: Decisions, event_format: EventFormat) -> OutputRecords:
    """Encode predictions as records that a default broker accepts."""
    events = decisions.events
    keys = [
        key if key is not None and len(key) <= MAX_KEY_BYTES else identifier.encode()
        for key, identifier in zip(events.records.keys, events.ids, strict=True)
    ]
    # JSON holds no raw line break, and one buffer is cheaper than growing one for each record.
    values = as_lines(decisions, event_format).split(b"\n")[:-1]
    if event_format.keep and max(map(len, values), default=0) > CHUNK_BYTES:
        values = [
            value if len(value) <= CHUNK_BYTES else _ENCODER.encode(_plus(prediction, cut=True))
            for value, prediction in zip(values, predictions_for(decisions), strict=True)
        ]
    return OutputRecords(
        keys, values, _passed_on(events.records.headers, event_format.keep_headers)
    )


def _passed_on(column: list[Headers] | None, names: Sequence[str]) -> list[Headers] | None:
    """Return the trace context and the headers asked for. Of a repeated one, the last counts."""
    if not column or not any(column):
        return None
    wanted = {*_TRACE_HEADERS, *names}
    return [
        [
            (name, value)
            for name, value in dict(headers or ()).items()
            if name in wanted and len(value or b"") <= _MAX_HEADER_BYTES
        ]
        for headers in column
    ]


def _with_kept(predictions: list[Prediction], events: Events, keep: Sequence[str]) -> list[Any]:
    if events.kept is None:
        return predictions
    return [
        _plus(prediction, **dict(zip(keep, values, strict=True)))
        for prediction, values in zip(predictions, events.kept, strict=True)
    ]


def _plus(prediction: Prediction, /, **fields: Any) -> dict[str, Any]:
    own: dict[str, Any] = {
        name: value
        for name, value in msgspec.structs.asdict(prediction).items()
        if value is not msgspec.UNSET
    }
    return own | fields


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
