"""The score step for requests. Nothing here can teach the model."""

import asyncio
import json
import secrets
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from itertools import repeat
from typing import NamedTuple

from driftline.classifier.explain import Contribution, explain
from driftline.events.batch import Batch, BatchReader, Events, Rejection
from driftline.events.fields import EventFormat
from driftline.events.records import Records
from driftline.features.content import Content
from driftline.features.featurizer import Featurizer
from driftline.monitoring.metrics import Metrics
from driftline.scoring.predictions import Scored, as_lines
from driftline.scoring.selection import Selector
from driftline.server import metric_definitions as m
from driftline.server.models import Served

_REASONS = 20
# Deeply nested HTML takes milliseconds a kilobyte, and even such a slice must be short.
_SLICE_BYTES = 32 << 10
_SLICE_EVENTS = 500


class Result(NamedTuple):
    """An event's id, and its prediction as JSON."""

    id: str
    prediction: bytes


class Scorer:
    """Scores on the event loop's thread. Only reading a large request is done beside it."""

    def __init__(self, served: Served, event_format: EventFormat, metrics: Metrics) -> None:
        self._served = served
        self._keep = event_format.keep
        self._metrics = metrics
        self._selector = Selector()
        features = served.current()[0].settings.features
        self._reader, self._thread_reader = (BatchReader(event_format, features) for _ in range(2))
        self._thread = ThreadPoolExecutor(1, "reading")
        # An event without an id is named after its place, which this makes unique.
        self._name, self._count = f"http-{secrets.token_hex(8)}", 0
        self._waiting: list[bytes] = []
        self._results: list[Result | Rejection] = []

    def warm_up(self) -> None:
        """Score and explain one event, so that no request waits for imports or compiled code."""
        model = self._served.current()[0]
        Featurizer(model.settings.features).warm_up()
        if len(model.classes) > 1:
            explain(model, Content(text="a", url="a.test"))

    async def score_small(self, values: list[bytes]) -> list[Result] | Rejection:
        """Score a request in one batch with all others that have arrived by now."""
        waiting, results, first = self._waiting, self._results, len(self._waiting)
        waiting += values
        await asyncio.sleep(0)
        if waiting is self._waiting:
            self._waiting, self._results = [], []
            batch = self._reader.read(self._records(waiting))
            results += self._score(batch.events)
            for rejection in batch.rejections:
                results.insert(rejection.position, rejection)
        own = []
        for position in range(len(values)):
            if isinstance(result := results[first + position], Rejection):
                return result._replace(position=position)
            own.append(result)
        return own

    async def score_large(
        self, values: list[bytes], *, with_reasons: bool
    ) -> list[Result] | Rejection:
        """Score a request in slices, so that others take turns with it and it can be cancelled."""
        loop, results = asyncio.get_running_loop(), list[Result]()
        for part in _slices(values, 1 if with_reasons else _SLICE_EVENTS):
            batch = await loop.run_in_executor(self._thread, self._read_aside, self._records(part))
            if batch.rejections:
                first = batch.rejections[0]
                return first._replace(position=len(results) + first.position)
            results += self._score(batch.events, with_reasons=with_reasons)
        return results

    def _read_aside(self, records: Records) -> Batch:
        self._thread_reader.use_features(self._served.current()[0].settings.features)
        return self._thread_reader.read(records)

    def _records(self, values: list[bytes]) -> Records:
        count, first = len(values), self._count
        self._count += count
        offsets = list(range(first, self._count))
        zeros = [0] * count
        return Records([self._name] * count, zeros, offsets, zeros, [None] * count, list(values))

    def _score(self, events: Events, *, with_reasons: bool = False) -> list[Result]:
        if not events:
            return []
        with self._served.lock:
            model, version = self._served.current()
            if events.features != model.settings.features:  # A deployment has changed them.
                self._reader.use_features(model.settings.features)
                events = self._reader.read(events.records).events
            verdicts = model.score(events.rows)
            picks = self._selector.pick(events, verdicts, model)
            scored = Scored(events, verdicts, repeat(version), model.settings.benign, picks)
            can_explain = with_reasons and verdicts.classes
            parts = explain(model, events.contents[0]).parts if can_explain else []
        lines = as_lines(scored, self._keep).split(b"\n")
        if with_reasons:
            strongest = sorted(parts, key=lambda part: -abs(part.weight))[:_REASONS]
            lines = [b'%b,"reasons":%b}' % (lines[0][:-1], _encode_reasons(strongest))]
        for code in verdicts.predicted.tolist():
            self._metrics.add(m.PREDICTIONS, 1, verdicts.classes[code] if code >= 0 else "")
        return list(map(Result, events.ids, lines))


def _slices(values: list[bytes], max_events: int) -> Iterator[list[bytes]]:
    part, size = list[bytes](), 0
    for value in values:
        if part and (len(part) == max_events or size + len(value) > _SLICE_BYTES):
            yield part
            part, size = [], 0
        part.append(value)
        size += len(value)
    if part:
        yield part


def _encode_reasons(parts: list[Contribution]) -> bytes:
    # Unlike msgspec, this takes half an emoji.
    return json.dumps(list(map(asdict, parts)), separators=(",", ":")).encode()
