"""From an event's fields to its entities and its time."""

import hashlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

import numpy as np

from driftline.events.connect import from_extended_json
from driftline.events.decoding import Unreadable, decode_object
from driftline.events.fields import look_up
from driftline.events.picking import Picker
from driftline.events.records import Headers, Records
from driftline.features.content import Content
from driftline.features.hosts import host_of, registered_domain
from driftline.features.linked_domains import linked_domains
from driftline.features.mail import sender_of
from driftline.features.spec import FeatureSpec
from driftline.mentions import Mentions
from driftline.rows import Floats, Integers
from driftline.signals.mention import hash_values, identities

MAX_VALUES = 100
"""Of one entity in one event."""
_LAST_SECOND = 1e11  # In the year 5138. A larger number is in ms, µs or ns.


def _senders(contents: Sequence[Content]) -> list[Any]:
    return [content.email and sender_of(content.email) for content in contents]


FROM_CONTENT: dict[str, Callable[[Sequence[Content]], list[Any]]] = {
    "@link": linked_domains,
    "@from": _senders,
}


class EntityReader:
    """Reads what `--entity` and `--time` name. Values leave it only as keyed hashes."""

    def __init__(self, spec: FeatureSpec, key: bytes) -> None:
        self._sources = spec.signal_sources
        self._keys = np.array([_key_of(name, key) for name in spec.entity_names])
        self._picker = Picker(list(filter(is_field, self._sources)))

    def read(self, events: Sequence[Any], records: Records) -> tuple[Mentions, Floats]:
        """Return the events' mentions, without signals, and their times or NaN.

        An event has the result of `look_up_all` as `entities`, or else is its record's JSON.
        """
        *columns, times = self._columns(events, records)
        for at, source in enumerate(self._sources[:-1]):
            if source in FROM_CONTENT:
                columns[at] = FROM_CONTENT[source](events)
        seconds = _seconds(times) if self._sources[-1] else np.full(len(events), np.nan)
        return hash_values(columns, self._keys, spelled), seconds

    def _columns(self, events: Sequence[Any], records: Records) -> list[list[Any]]:
        is_json = records and not any(hasattr(kind, "entities") for kind in set(map(type, events)))
        if is_json and (picked := self._picker.columns(records.values)) is not None:
            return [picked.get(source) or _beside(source, records) for source in self._sources]
        found = [
            event.entities if hasattr(event, "entities") else self._of_record(records, at)
            for at, event in enumerate(events)
        ]
        return [[each[at] if each else None for each in found] for at in range(len(self._sources))]

    def _of_record(self, records: Records, at: int) -> list[Any]:
        if not records:
            return []
        try:
            document = decode_object(records.values[at])
        except Unreadable:
            document = {}
        return look_up_all(self._sources, document, *records.beside(at))


def hash_entity(name: str, value: str, key: bytes) -> int:
    return int(identities(hash_values([[value]], np.array([_key_of(name, key)])))[0][0])


def as_counted(source: str, typed: str) -> str:
    """Return the value that a person means, who may give a whole URL for `@link`."""
    value = typed.encode(errors="replace").decode()
    if source == "@link":
        return registered_domain(host_of(value)) or value
    return value.lower() if source == "@from" else value


def _key_of(name: str, key: bytes) -> Integers:
    return np.frombuffer(hashlib.blake2b(name.encode(), key=key).digest()[:16], "<u8")


def look_up_all(
    sources: Sequence[str], document: dict[str, Any], key: bytes | None, headers: Headers
) -> list[Any]:
    """Return what each of a `FeatureSpec`'s `signal_sources` holds."""
    return [look_up(source, document, key, headers) if source else None for source in sources]


def names_an_entity(sources: Sequence[str], found: list[Any], *, has_label: bool) -> bool:
    """A late label has a key and headers too, so with a label only the fields count."""
    pairs = zip(sources[:-1], found, strict=False)
    return any(spelled(value) for source, value in pairs if is_field(source) or not has_label)


def is_field(source: str) -> bool:
    """Tell whether a source lies in the record's value."""
    return source not in ("", "@key", *FROM_CONTENT) and not source.startswith("@header.")


def field_names(sources: Sequence[str]) -> list[str]:
    """Return the top-level fields that these sources may read."""
    fields = list(filter(is_field, sources))
    return list(dict.fromkeys([*fields, *(source.partition(".")[0] for source in fields)]))


def _beside(source: str, records: Records) -> list[Any]:
    if not source or source in FROM_CONTENT:
        return [None] * len(records)
    return [look_up(source, {}, *records.beside(at)) for at in range(len(records))]


def spelled(value: Any) -> str | list[str] | None:
    """Give 7, 7.0 and "7" one spelling. A list names several values, and "" none."""
    if isinstance(value, str):
        return (value if value.isascii() else value.encode(errors="replace").decode()) or None
    if isinstance(value, list):
        values = (spelled(each) for each in value if not isinstance(each, list))
        return list(dict.fromkeys(each for each in values if isinstance(each, str)))[:MAX_VALUES]
    if isinstance(value, dict):
        unwrapped = value.get("$oid") or from_extended_json(value)
        return None if isinstance(unwrapped, dict | list) else spelled(unwrapped)
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return None if value is None or value != value else str(value)


def _seconds(column: list[Any]) -> Floats:
    is_numeric = set(map(type, column)) <= {int, float, type(None)}
    try:
        times = np.array(column if is_numeric else list(map(_parse_time, column)), np.float64)
    except OverflowError:
        times = np.array(list(map(_parse_time, column)), np.float64)
    for _ in range(3):
        times[times > _LAST_SECOND] /= 1000
    return np.where((times >= 0) & (times <= _LAST_SECOND), times, np.nan)


def _parse_time(value: Any) -> float | None:
    """Read a number since 1970, or ISO 8601, which is in UTC unless it says otherwise."""
    if isinstance(value, dict):
        value = from_extended_json(value.get("$date", value))
    with suppress(ValueError, TypeError, OverflowError):
        return None if isinstance(value, bool) else float(value)
    with suppress(ValueError, TypeError, OverflowError):
        moment = (
            value if isinstance(value, datetime) else datetime.fromisoformat(str(value).strip())
        )
        return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
    return None
