"""Decoding and featurizing: raw records become hashed rows and labels."""

from collections import Counter
from dataclasses import replace
from functools import lru_cache
from itertools import groupby
from typing import Any

import numpy as np

from driftline.events.batch import Batch, Events, LabelRecord, Rejection
from driftline.events.changes import ChangeReader, Reread, Skip
from driftline.events.decoding import Schemas, Unreadable
from driftline.events.entities import EntityReader
from driftline.events.fields import EventFormat
from driftline.events.label_details import DetailReader
from driftline.events.labels import Labels, no_labels, spell_label
from driftline.events.limits import MAX_ID_LENGTH, MAX_LABELLER_LENGTH
from driftline.events.parsing import Event, EventParser
from driftline.events.records import NO_SAMPLE_HEADER, SCORE_ONLY_HEADER, Records
from driftline.events.served_signals import adopt_served
from driftline.features.featurizer import Featurizer
from driftline.features.spec import FeatureSpec


class BatchReader:
    """Parses and featurizes records. Reading a record again gives the same result."""

    def __init__(
        self,
        event_format: EventFormat,
        features: FeatureSpec,
        schemas: Schemas | None = None,
        reread: Reread | None = None,
        *,
        key: bytes = b"",
    ) -> None:
        """`key` is the settings' `audit_key`, by which the values of entities are hashed."""
        self._schemas, self._reread, self._key = schemas, reread, key
        self._plain_parser = EventParser(EventFormat(keep=event_format.keep))
        self._featurizer = Featurizer(features)
        self.use_format(event_format)

    def use_format(self, event_format: EventFormat) -> None:
        """Parse by this format from now on. It must keep the same fields."""
        spec = self._featurizer.spec
        self._format = event_format = event_format.with_entities(spec)
        self._entities = EntityReader(spec, self._key) if spec.entities else None
        self._details = DetailReader(event_format)
        self._parser = parser = EventParser(event_format, self._schemas)
        self._changes = (
            ChangeReader(event_format, parser, self._reread) if event_format.envelope else None
        )

    def use_features(self, features: FeatureSpec) -> None:
        """Featurize by this spec from now on."""
        if features != self._featurizer.spec:
            former, self._featurizer = self._featurizer.spec, Featurizer(features)
            if (features.entities, features.time) != (former.entities, former.time):
                self.use_format(self._format)

    def read(self, records: Records, *, late_labels: bool = False) -> Batch:
        """Whatever `schemas` or `reread` raise in an outage passes through."""
        is_uniform = not (self._changes or self._has_plain_topic(records))
        events = self._parser.parse_plain(records.values) if is_uniform else None
        score_only = records.marked(SCORE_ONLY_HEADER)
        if events is None:
            return self._read_one_by_one(records, late_labels, score_only)
        for position in score_only:
            events[position].drop_label()
        columns, unusable = self._columns(records, events)
        return Batch(records, columns, np.arange(len(records)), [], [], unusable)

    def _has_plain_topic(self, records: Records) -> bool:
        return any(map(records.topics.__contains__, self._format.plain_topics))

    def _read_one_by_one(self, records: Records, late_labels: bool, score_only: set[int]) -> Batch:
        events, positions, label_records, rejections = [], [], [], []
        unusable_label_records, skipped = 0, Counter[Skip]()
        if self._changes:
            self._changes.begin(records)
        decoded = self._decode_runs(records, late_labels)
        wholesale = records.marked(NO_SAMPLE_HEADER)
        for position in score_only:
            decoded[position] = None
        for position, topic in enumerate(records.topics):
            is_plain = topic in self._format.plain_topics
            try:
                event = decoded[position] or self._parse(
                    records, position, late_labels, position in score_only
                )
            except Unreadable as error:
                rejections.append(Rejection(position, error.reason, str(error)))
                continue
            if isinstance(event, Skip):
                skipped[event] += 1
            elif event.has_content:
                events.append(event)
                positions.append(position)
            elif label := (spell_label if is_plain else self._label)(event.label):
                feedback = self._format.all_feedback if event.feedback is None else event.feedback
                feedback = feedback or position in wholesale
                event_id = str(event.id)[:MAX_ID_LENGTH]
                document = self._parser.decode(records.values[position])
                details = self._details.read(document, is_plain=is_plain)
                label_records.append(
                    LabelRecord(position, event_id, label, feedback, _labeller(event), *details)
                )
            else:
                unusable_label_records += label != ""
        columns, unusable = self._columns(records.take(positions), events)
        unusable += unusable_label_records
        return Batch(
            records, columns, np.array(positions, int), label_records, rejections, unusable, skipped
        )

    def _decode_runs(self, records: Records, late_labels: bool) -> list[Event | None]:
        """Decode each run of one topic with its compiled decoder, as far as that goes."""
        decoded: list[Event | None] = []
        for topic, run in groupby(records.topics):
            values = records.values[len(decoded) : len(decoded) + len(list(run))]
            if topic in self._format.plain_topics:
                events = self._plain_parser.parse_each(values, late_labels=late_labels)
                for event in filter(None, events):
                    event.feedback = bool(event.feedback)
                decoded += events
            elif self._changes:
                decoded += [None] * len(values)
            else:
                decoded += self._parser.parse_each(values, late_labels=late_labels)
        return decoded

    def _parse(
        self, records: Records, position: int, late_labels: bool, is_score_only: bool
    ) -> Event | Skip:
        is_plain = records.topics[position] in self._format.plain_topics
        if self._changes and not (is_plain or is_score_only):
            return self._changes.parse(records, position, late_labels=late_labels)
        parser = self._plain_parser if is_plain else self._parser
        event = parser.parse(records, position, late_labels=late_labels and not is_score_only)
        if is_plain:
            event.feedback = bool(event.feedback)
        if is_score_only:
            event.drop_label()
        return event

    def _columns(self, records: Records, events: list[Any]) -> tuple[Events, int]:
        """Return the events as columns, and how many of their labels were unusable."""
        labels, unusable = self._labels(records, events)
        kept = [event.kept for event in events] if self._format.keep else None
        ids, labellers, spec = _ids(records, events), _labellers(events), self._featurizer.spec
        mentions, times = self._entities.read(events, records) if self._entities else (None, None)
        rows = self._featurizer.rows(events)  # Last, as it pushes the events out of the cache.
        if mentions is not None:
            adopt_served(mentions, records, self._key)
            rows = replace(rows, mentions=mentions)
        return Events(records, ids, rows, labels, kept, events, labellers, spec, times), unusable

    def _labels(self, records: Records, events: list[Event]) -> tuple[Labels, int]:
        given: list[Any] = [event.label for event in events]
        spellings = {value: self._label(value) for value in dict.fromkeys(given)}
        if spellings.keys() <= {None}:
            return no_labels(len(given)), 0
        has_plain_topic = self._has_plain_topic(records)
        if not has_plain_topic and all(value in (None, name) for value, name in spellings.items()):
            return Labels.of(given, self._feedback(events), spellings), 0
        spelled = self._spell(given, spellings)
        if has_plain_topic:
            for at, topic in enumerate(records.topics):
                if topic in self._format.plain_topics:
                    spelled[at] = spell_label(given[at])
        labels = Labels.of(spelled, self._feedback(events))
        return labels, 0 if labels.present.all() else spelled.count(None)

    def _spell(self, given: list[object], spellings: dict[object, str | None]) -> list[str | None]:
        if all(value is None or isinstance(value, str) for value in spellings):
            return list(map(spellings.__getitem__, given))
        # Typed, because True and 1 are equal keys but different labels.
        return list(map(lru_cache(maxsize=None, typed=True)(self._label), given))

    def _label(self, value: object) -> str | None:
        label = spell_label(value)
        return self._format.label_map.get(label, label) if label else label

    def _feedback(self, events: list[Event]) -> Any:
        default = self._format.all_feedback
        if not [event for event in events if event.feedback is not None]:
            return np.full(len(events), default)
        return [default if event.feedback is None else event.feedback for event in events]


def _labeller(event: Event) -> str:
    return "" if event.labeller is None else str(event.labeller).strip()[:MAX_LABELLER_LENGTH]


def _labellers(events: list[Event]) -> list[str] | None:
    if not [event for event in events if event.labeller is not None]:
        return None
    labellers = list(map(_labeller, events))
    return labellers if any(labellers) else None


def _ids(records: Records, events: list[Any]) -> list[str]:
    ids = [event.id for event in events]
    if int in set(map(type, ids)):
        ids = [given if given is None else str(given) for given in ids]
    if all(ids) and max(map(len, ids), default=0) <= MAX_ID_LENGTH:
        return ids
    places = zip(ids, records.topics, records.partitions, records.offsets, strict=True)
    return [
        given[:MAX_ID_LENGTH] if given else f"{topic}:{partition}:{offset}"
        for given, topic, partition, offset in places
    ]
