"""The console's labels on Kafka: writing them, and indexing those of every labeller."""

import json
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress

import msgspec

from driftline.console.decision import Decision, place_of
from driftline.console.index.index import Index
from driftline.console.index.labels import Kind, Label, by_id
from driftline.console.sources.source import Answer
from driftline.errors import DriftlineError
from driftline.events.fields import HEADER
from driftline.events.label_details import Source
from driftline.events.labels import spell_label
from driftline.events.limits import CHUNK_BYTES
from driftline.events.records import NO_SAMPLE_HEADER, Partition, Records
from driftline.features.spec import FeatureSpec
from driftline.fold.log import Start, Update
from driftline.fold.log_format import decode_record
from driftline.kafka.client import Admin, Cluster, KafkaError, OutOfRange, Producer, Reader
from driftline.kafka.transfer import read_until

_CONFIRM_SECONDS = 5

ReadLabels = Callable[[Records], Iterator[Label]]


class _Record(msgspec.Struct):
    """A record of the label topic. Workers pass over `reason` and `covers`."""

    id: str | int
    label: str | int | float | bool
    labeller: str | int | None = None
    source: Source | None = None
    feedback: bool | None = None
    reason: str = ""
    covers: list[str] | None = None


class LabelWriter:
    """Lets many people share one producer."""

    def __init__(self, producer: Producer, topic: str) -> None:
        self._producer, self._topic, self._lock = producer, topic, threading.Lock()

    def write(
        self, answers: Sequence[Answer], with_content: Sequence[bool], spec: FeatureSpec
    ) -> None:
        """Return once Kafka has them all. Sending one again is safe, as the fold drops repeats."""
        values, cause = list(map(_encode, answers, with_content)), "It did not answer in time."
        if self._lock.acquire(timeout=_CONFIRM_SECONDS):
            try:
                for answer, value, is_whole in zip(answers, values, with_content, strict=True):
                    one = answer.decision
                    key, headers = _beside(one, spec) if is_whole else (one.served.id.encode(), [])
                    self._producer.send(self._topic, value, key=key, headers=headers)
                if self._producer.confirm(_CONFIRM_SECONDS):
                    return
            except KafkaError as error:
                cause = str(error)
            finally:
                self._lock.release()
        raise DriftlineError(f"Not saved: Kafka has not confirmed the label. {cause} Try again.")


def _beside(decision: Decision, spec: FeatureSpec) -> tuple[bytes | None, list[tuple[str, bytes]]]:
    """Return the key and headers of a label that carries its event. They may name its entities."""
    key: bytes | None = decision.served.id.encode()
    headers = [(NO_SAMPLE_HEADER, b"")]
    for name, source in spec.entities:
        values = [value.encode() for value in decision.sent.entities.get(name, ())]
        if source == "@key":
            key = values[0] if values else None
        elif source.startswith(HEADER):
            headers += ((source.removeprefix(HEADER), value) for value in values)
    return key, headers


def _encode(answer: Answer, with_content: bool) -> bytes:
    served, sent = answer.decision.served, answer.decision.sent
    is_feedback = answer.kind != Kind.ANSWER or with_content
    covers = list(answer.covers) if answer.kind == Kind.BULK else None
    given = served.id, answer.label, answer.labeller, served.source, is_feedback, answer.reason
    fields = msgspec.to_builtins(_Record(*given, covers))
    if with_content:
        if not answer.decision.text:
            raise DriftlineError(
                "Not saved: Kafka no longer has this event, so it cannot be learned."
            )
        # The other fields name its entities, whose reputation the label changes.
        fields = sent.fields | msgspec.to_builtins(sent.content) | fields
    value = json.dumps({name: one for name, one in fields.items() if one is not None}).encode()
    if len(value) > 2 * CHUNK_BYTES - (64 << 10):
        raise DriftlineError("Not saved: this event is too large to send again with its label.")
    return value


def labels_of_topic(records: Records) -> Iterator[Label]:
    for value, time in zip(records.values, records.timestamps, strict=True):
        with suppress(ValueError, RecursionError):
            one = msgspec.convert(json.loads(value or b""), _Record)
            kind = Kind.FEEDBACK if one.feedback else Kind.ANSWER
            kind = kind if one.covers is None else Kind.BULK
            target = place_of(one.source) if one.source else by_id(str(one.id))
            labeller, label = str(one.labeller or "").strip(), spell_label(one.label)
            given = labeller, kind, str(one.id), label or "", time, one.reason
            msgspec.json.encode([given, one.covers])  # SQLite takes no lone surrogate.
            yield from (Label(at, *given) for at in (target, *(one.covers or ())) if label)


def labels_of_log(starts: Sequence[Start], label_topic: str) -> ReadLabels:
    """Return a reader of the late labels that came by the input topics, in any format."""
    topics = {start.topic_id: start.topic for start in starts}

    def read(records: Records) -> Iterator[Label]:
        for value in records.values:
            with suppress(ValueError):
                record = decode_record(value)
                for late in record.late_labels if isinstance(record, Update) else ():
                    target, named = by_id(late.id), late.source
                    if named and (topic := topics.get(named.origin.topic_id)):
                        target = place_of(Source(topic, named.origin.partition, named.offset))
                    if topics.get(late.origin.topic_id) != label_topic:
                        kind = Kind.FEEDBACK if late.feedback else Kind.ANSWER
                        yield Label(
                            target, late.labeller, kind, late.id, late.label, late.timestamp
                        )

    return read


class LabelReader:
    """Follows every partition of one topic, from where the index has got to."""

    def __init__(self, cluster: Cluster, admin: Admin, topic: str, index: Index) -> None:
        self._cluster, self._admin, self._topic, self._index = cluster, admin, topic, index
        self._readers: dict[Partition, Reader] = {}

    def catch_up(self, read: ReadLabels) -> None:
        if (topic := self._admin.topic(self._topic)) is None:
            return
        partitions = [Partition(self._topic, number) for number in range(topic.partitions)]
        for partition, end in self._admin.end_offsets(partitions).items():
            name = f"position {topic.id} {self._topic} {partition.number}"
            if (stored := self._index.database.fact(name) or 0) >= end:
                continue
            if (reader := self._readers.get(partition)) is None:
                reader = self._readers[partition] = self._cluster.reader(*partition)
                reader.seek(stored)
            try:
                for records in read_until(reader, end, self._topic):
                    labels = list(read(records))
                    with self._index.database.writing():
                        self._index.labels.add(labels)
                        self._index.database.note(name, reader.position())
            except OutOfRange:
                reader.seek(self._admin.start_offsets([partition])[partition])
                self.catch_up(read)

    def close(self) -> None:
        for reader in self._readers.values():
            reader.close()
