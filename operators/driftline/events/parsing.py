"""From a record's bytes to an event, or to the reason why it is none."""

import json
import re
from collections.abc import Callable
from itertools import chain
from typing import Any, cast

import msgspec

from driftline.events.decoding import Reason, Schemas, Unreadable, decode_object
from driftline.events.entities import look_up_all, names_an_entity
from driftline.events.fields import EventFormat, gather, look_up
from driftline.events.labels import spell_label
from driftline.events.limits import MAX_ECHOED_DEPTH, MAX_RECORD_BYTES
from driftline.events.records import Headers, Records
from driftline.features.content import Content

__all__ = ["Event", "EventParser", "Reason", "Unreadable", "decode_object", "list_fields"]

_YES = ("true", "1", "yes")
_PLAIN_NAME = re.compile(r"[\w -]+")
_SURROGATE = re.compile("[\ud800-\udfff]")


class Event(Content, gc=False):
    """Content, with its label as the sender wrote it."""

    label: str | int | float | bool | None = None
    id: str | int | None = None
    feedback: bool | None = None
    labeller: str | int | None = None

    @property
    def has_content(self) -> bool:
        return not (self.url is self.text is self.email is None and self.features is None)

    def drop_label(self) -> None:
        self.label = self.feedback = self.labeller = None


class KeepingEvent(Event, gc=False):
    """An event with the values that `--keep` names, and those of `--entity` and `--time`."""

    kept: list[Any] = msgspec.field(default_factory=list)
    entities: list[Any] | None = None


class EventParser:
    """Reads events of one format."""

    def __init__(self, event_format: EventFormat, schemas: Schemas | None = None) -> None:
        self._format = event_format
        self._schemas = schemas
        self._keep = list(event_format.kept.values())
        self._sources = event_format.sources(fallbacks=False)
        self._decode_plain = (
            None if self._keep else _plain_decoder(self._sources, event_format.fallbacks)
        )

    def parse_plain(self, values: list[Any]) -> list[Event] | None:
        """Decode a batch in one sweep, or return None if any record needs a closer look."""
        if self._decode_plain is None:
            return None
        try:
            if max(map(len, values), default=0) > MAX_RECORD_BYTES:
                return None
            events = list(map(self._decode_plain, values))
        except (ValueError, TypeError, RecursionError):
            return None
        empty = [e for e in events if e.url is e.text is e.email is None and e.features is None]
        return None if empty else events

    def parse_each(self, values: list[Any], *, late_labels: bool) -> list[Event | None]:
        """Decode events and late labels, with None for each record that needs a closer look."""
        decode = self._decode_plain
        if decode is None:
            return [None] * len(values)
        events: list[Event | None] = []
        for value in values:
            try:
                event = decode(value) if len(value) <= MAX_RECORD_BYTES else None
            except (ValueError, TypeError, RecursionError):
                event = None
            if event is not None and not event.has_content:
                is_late_label = late_labels and event.id and spell_label(event.label) != ""
                # With an entity it would be an event.
                event = event if is_late_label and not self._format.signal_sources else None
            events.append(event)
        return events

    def parse(self, records: Records, position: int, *, late_labels: bool) -> Event:
        """Return one record's event, which lacks content only if it is a late label."""
        value = records.values[position]
        if plain := self.parse_plain([value]):
            return plain[0]
        return self.read(self.decode(value), records, position, late_labels=late_labels)

    def decode(self, value: bytes | None) -> dict[str, Any]:
        return decode_object(value, self._schemas)

    def read(
        self, document: dict[str, Any], records: Records, position: int, *, late_labels: bool
    ) -> Event:
        """Like `parse`, for a record whose value is decoded already."""
        event = self.from_document(document, *records.beside(position))
        is_late_label = bool(event.id) and spell_label(event.label) != ""
        if event.has_content or (late_labels and is_late_label):
            return event
        raise Unreadable(Reason.NO_CONTENT, _describe_missing_content(document, is_late_label))

    def from_document(
        self, document: dict[str, Any], key: bytes | None = None, headers: Headers = ()
    ) -> Event:
        """Map a decoded object onto an event, making the best of values of the wrong type."""
        document = self._format.with_other_fields(document)
        found = {
            name: gather(name, sources, document, key, headers)
            for name, sources in self._sources.items()
        }
        for name in self._format.fallbacks:
            standard = gather(name, [name], document, key, headers)
            if found[name] is None:
                found[name] = standard
            elif name == "features" and standard and "*" in self._sources[name]:
                found[name] |= standard  # Or any stray field would hide them.
        event = KeepingEvent(
            text=found["text"],
            url=found["url"],
            email=found["email"],
            features=found["features"],
            label=_label(found["label"]),
            id=_identifier(found["id"]),
            feedback=_truth(found["feedback"]),
            is_report=_truth(found["is_report"]),
            labeller=_identifier(found["labeller"]),
            kept=[_encodable(look_up(name, document, key, headers)) for name in self._keep],
        )
        if sources := self._format.signal_sources:
            event.entities = look_up_all(sources, document, key, headers)
            has_label = event.label is not None
            if not event.has_content and names_an_entity(
                sources, event.entities, has_label=has_label
            ):
                event.features = {}  # Who acts is enough to score.
        return event


def _plain_decoder(
    sources: dict[str, list[str]], fallbacks: frozenset[str]
) -> Callable[[bytes], Event] | None:
    """Return a compiled decoder, if each field comes from one top-level name of its own."""
    spares = {f"standard_{field}": field for field in fallbacks}
    names = {field: found[0] for field, found in sources.items() if len(found) == 1} | spares
    if len(set(names.values())) < len(sources) + len(spares) or not all(
        map(_PLAIN_NAME.fullmatch, names.values())
    ):
        return None
    types = {field.name: field.type for field in msgspec.structs.fields(Event)}
    fields = [(name, types[spares.get(name, name)], None) for name in (*types, *spares)]
    pairs = tuple(spares.items())

    def fall_back(event: Event) -> None:
        for spare, field in pairs:
            if getattr(event, field) is None:
                setattr(event, field, getattr(event, spare))

    methods = {"__post_init__": fall_back} if spares else {}
    renamed = msgspec.defstruct(
        "Event", fields, bases=(Event,), namespace=methods, rename=names, gc=False
    )
    return cast(Callable[[bytes], Event], msgspec.json.Decoder(renamed).decode)


def list_fields(document: dict[str, Any]) -> str:
    return ", ".join(ascii(name[:40]) for name in list(document)[:12]) or "no fields"


def _describe_missing_content(document: dict[str, Any], is_late_label: bool) -> str:
    remedy = "name yours with --field, as in --field text=body"
    if document.keys() >= {"op", "after"} or document.keys() == {"schema", "payload"}:
        remedy = "for change events, give --envelope debezium; else " + remedy
    if is_late_label:
        remedy += "; a late label needs a worker with --label-window, and /v1/events over HTTP"
    return f"no text, url, email or features (it has {list_fields(document)}); {remedy}"


def _truth(value: Any) -> bool | None:
    return None if value in (None, "") else spell_label(value) in _YES


def _label(value: Any) -> str | int | float | None:
    if isinstance(value, dict | list):
        return float("nan")
    return _well_formed(value) if isinstance(value, str) else value


def _identifier(value: Any) -> str | None:
    value = _encodable(value)
    return value if value is None or isinstance(value, str) else json.dumps(value)


def _encodable(value: Any) -> Any:
    """Return what of a value can be echoed: no lone surrogates, and nothing nested too deeply."""
    if isinstance(value, dict | list):
        if is_too_deep(value):
            return None
        return json.loads(_well_formed(json.dumps(value, ensure_ascii=False)))
    return _well_formed(value) if isinstance(value, str) else value


def is_too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(MAX_ECHOED_DEPTH):
        members = (outer.values() if isinstance(outer, dict) else outer for outer in level)
        level = [inner for inner in chain.from_iterable(members) if isinstance(inner, dict | list)]
        if not level:
            return False
    return True


def _well_formed(text: str) -> str:
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)
