"""Python's values as events and labels, read as a worker reads JSON."""

import math
from collections.abc import Iterator, Mapping, Sequence
from decimal import Decimal
from typing import Any

import numpy as np

from driftline.events.entities import EntityReader, field_names
from driftline.events.fields import CONTENT_FIELDS, EventFormat
from driftline.events.labels import spell_label
from driftline.events.limits import MAX_LABEL_LENGTH
from driftline.events.parsing import Event, EventParser, list_fields
from driftline.overrides import draw_audit_key
from driftline.settings import Settings

Fields = Mapping[str, str | Sequence[str]]
"""For an event field, the key or keys that it is read from, as with `--field`."""

_OTHER_KEYS = "*"
_CHUNK_ROWS = 2_000
_MAX_DEPTH = 8
_ENTITY_KEY = draw_audit_key(seed=0)  # As in `replay`.


class EventReader:
    """Reads dicts, raw messages and the rows of data frames."""

    def __init__(self, fields: Fields | None, settings: Settings) -> None:
        self._fields, self._settings = fields, settings
        features = settings.features
        pairs = [
            (field, source)
            for field, sources in (fields or {}).items()
            for source in ([sources] if isinstance(sources, str) else sources)
        ]
        event_format = EventFormat(tuple(pairs), stored=settings.fields).with_entities(features)
        self.entities = EntityReader(features, _ENTITY_KEY) if features.entities else None
        self._entity_keys = field_names(features.signal_sources[:-1])
        self.mapping = event_format.mapping
        self._parser = EventParser(event_format)
        self._sources = event_format.sources()
        self._takes_other_keys = _OTHER_KEYS in self._sources["features"]
        self._keys = {key for sources in self._sources.values() for key in _keys_of(sources)}
        self._keys.update(field_names(features.signal_sources))

    def __reduce__(self) -> tuple[type, tuple[Fields | None, Settings]]:
        """Let `multiprocessing` pass it on, which the compiled parser would prevent."""
        return EventReader, (self._fields, self._settings)

    def event(self, x: object) -> Event:
        """Return the event, or raise `ValueError` if there is nothing to score."""
        if isinstance(x, bytes | bytearray):
            return Event(email=_plain(x))
        if isinstance(x, Mapping) and (event := self._parse(x)).has_content:
            return event
        raise ValueError(
            'An event is a dict with "text", "url", "email" or "features", such as '
            '{"text": "Win a prize"}, or the bytes of a raw message.'
        )

    def frame_events(self, frame: Any) -> Iterator[list[Event]]:
        """Yield a narwhals frame's rows, some at a time. A row may have no content."""
        content = {key for field in CONTENT_FIELDS for key in _keys_of(self._sources[field])}
        if not self._takes_other_keys:
            if content.union(self._entity_keys).isdisjoint(frame.columns):
                raise ValueError(
                    'The frame has no column "text", "url", "email" or "features", but '
                    f"{list_fields(dict.fromkeys(map(str, frame.columns)))}. Rename one, or give "
                    'the model fields={"text": NAME}, or fields={"features": "*"} for all.'
                )
            frame = frame.select([name for name in frame.columns if name in self._keys])
        for start in range(0, len(frame), _CHUNK_ROWS):
            yield list(map(self._parse, frame[start : start + _CHUNK_ROWS].iter_rows(named=True)))

    def _parse(self, x: Mapping[Any, Any]) -> Event:
        takes_all = self._takes_other_keys
        document = {
            str(key): _plain(value) for key, value in x.items() if takes_all or key in self._keys
        }
        return self._parser.from_document(document)


def label_of(y: object) -> tuple[str, Any]:
    """Return a label's one spelling, or "" if it is missing, and the label as a plain value."""
    plain = _plain(y)
    if (spelled := spell_label(plain)) is None:
        raise ValueError(
            f"A label is one text of at most {MAX_LABEL_LENGTH} characters, a number or a "
            f"boolean; got {repr(y)[:MAX_LABEL_LENGTH]}."
        )
    return spelled, plain


def record_of(x: object) -> dict[str, Any]:
    """Return all of an event's keys, as a rule sees them."""
    return _plain(x) if isinstance(x, Mapping) else {}


def _keys_of(sources: list[str]) -> list[str]:
    """The top-level keys that these sources may read, as a source may be a dotted path."""
    return [*sources, *(source.split(".")[0] for source in sources)]


def _plain(value: Any, depth: int = 0) -> Any:
    """Return a value as JSON would hold it, with None for each way of saying "missing"."""
    if isinstance(value, str) or depth > _MAX_DEPTH:
        return value
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, float | Decimal):
        return None if math.isnan(value) else float(value)
    if isinstance(value, bytes | bytearray):
        return value.decode(errors="surrogateescape")  # which the reader of mail turns back
    if isinstance(value, Mapping):
        return {str(key): _plain(item, depth + 1) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item, depth + 1) for item in value]
    # By name, so that pandas need not be imported.
    return None if type(value).__name__ in ("NAType", "NaTType") else value
