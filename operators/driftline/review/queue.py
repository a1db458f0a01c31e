"""The records of the review topic: a chosen event with its content, prediction and reasons."""

from contextlib import suppress
from itertools import compress, count
from typing import Any

import msgspec

from driftline.classifier.classifier import Classifier
from driftline.classifier.explain import Contribution, explain
from driftline.clock import Clock
from driftline.events.batch import Events
from driftline.events.label_details import Source
from driftline.events.limits import CHUNK_BYTES
from driftline.review.keys import offered_labels
from driftline.scoring.decisions import Campaign, Decisions
from driftline.scoring.predictions import OutputRecords

_REASONS = 6
_CUT_LENGTH = 16_000
_LONGEST_REASON = 200
# Explaining costs as much as scoring a hundred events, so it gets a share of the worker's time.
# That covers far more events than people can review.
_EXPLAINING_SHARE = 0.03
_EXPLAINING_BURST_SECONDS = 0.5


class ReviewItem(msgspec.Struct, omit_defaults=True):
    """An event that awaits its label."""

    id: str
    review: str
    prediction: str | None
    probabilities: dict[str, float]
    label: str | None
    model_version: int
    source: Source
    campaign: Campaign | None
    expires_at: int
    """The time in milliseconds after which a label can no longer be joined to the event."""
    reasons: list[Contribution] | None
    """The strongest parts, with weights towards the prediction. None if there was no time."""
    text: str | None = None
    url: str | list[str] | None = None
    email: str | None = None
    features: dict[str, Any] | None = None
    cut: bool = False
    rule: str | None = None
    """The rule that set its action."""
    labels: list[str] = []
    """The answers to offer."""


class ReviewEncoder:
    """Turns the chosen events of a batch into records that a default broker accepts."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._paid_until = clock.monotonic()

    def records(self, decisions: Decisions, model: Classifier, version: int) -> OutputRecords:
        events, verdicts, reviews = decisions.events, decisions.verdicts, decisions.reviews or []
        chosen = list(compress(count(), reviews))
        if not chosen:
            return OutputRecords([], [])
        records, window = events.records, round(model.settings.label_window * 1000)
        predictions, labels = verdicts.predictions(), events.labels.spelled()
        rules = decisions.ruling.matches.names() if decisions.ruling else None
        offered, values = offered_labels(model.settings, model.classes), []
        for at, shares in zip(chosen, verdicts.probabilities[chosen].tolist(), strict=True):
            content = events.contents[at]
            item = ReviewItem(
                events.ids[at],
                reviews[at] or "",
                predictions[at],
                dict(zip(verdicts.classes, shares, strict=True)),
                labels[at],
                version,
                Source(records.topics[at], records.partitions[at], records.offsets[at]),
                decisions.campaigns[at] if decisions.campaigns else None,
                records.timestamps[at] + window,
                self._reasons(model, events, at) if verdicts.classes else [],
                content.text,
                content.url,
                content.email,
                content.features,
                labels=offered,
            )
            item.rule = rules[at] if rules else None
            values.append(_encode(item))
        return OutputRecords([events.ids[at].encode() for at in chosen], values)

    def _reasons(self, model: Classifier, events: Events, at: int) -> list[Contribution] | None:
        started = self._clock.monotonic()
        if self._paid_until - started > _EXPLAINING_BURST_SECONDS / _EXPLAINING_SHARE:
            return None
        parts = explain(
            model, events.contents[at], mentions=events.rows[at : at + 1].mentions
        ).parts
        strongest = sorted(parts, key=lambda part: -abs(part.weight))
        cost = self._clock.monotonic() - started
        self._paid_until = max(self._paid_until, started) + cost / _EXPLAINING_SHARE
        return [
            Contribution(part.field, _cut(part.text, _LONGEST_REASON), round(part.weight, 3))
            for part in strongest[:_REASONS]
        ]


def _encode(item: ReviewItem) -> bytes:
    with suppress(UnicodeEncodeError, RecursionError):
        if len(value := msgspec.json.encode(item)) <= CHUNK_BYTES:
            return value
    urls = "\n".join(item.url) if isinstance(item.url, list) else item.url
    item.text, item.url, item.email = (
        field and _cut(field, _CUT_LENGTH) for field in (item.text, urls, item.email)
    )
    item.features, item.cut = None, True
    return msgspec.json.encode(item)


def _cut(text: str, length: int) -> str:
    return text[:length].encode(errors="replace").decode()
