"""What a log record did to the fold, or why it did nothing."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple

from driftline.classifier.results import LearnResult
from driftline.errors import SettingsError
from driftline.fold import log
from driftline.labels.examples import Examples
from driftline.labels.label_entries import Match
from driftline.labels.records import Origin


class Judged(NamedTuple):
    """A late sample, and the prediction that was served for its event."""

    origin: Origin
    label: str
    served: str


@dataclass(slots=True)
class Outcome:
    """What one record did, for those who act on it."""

    record: log.LogRecord | Examples | None = None
    refusal: str | None = None
    """Why the record changed nothing, if it was invalid."""
    newly_waiting: list[str] = field(default_factory=list)
    matches: list[Match] = field(default_factory=list)
    """The late labels that were learned or held."""
    judged: list[Judged] = field(default_factory=list)
    examples: Examples = field(default_factory=Examples)
    """The rows that reached the model: no repeats, and of a join those that met their label."""
    result: LearnResult = field(default_factory=LearnResult)
    excluded: list[str] = field(default_factory=list)
    """The event ids of the labels that an undo kept out."""


class InvalidRecord(Exception):
    """A log record is refused before it has changed anything."""


@contextmanager
def validating() -> Iterator[None]:
    """Mark the checks on a record, so that a fault elsewhere cannot pass for a bad record."""
    try:
        yield
    except (ValueError, SettingsError) as error:
        raise InvalidRecord(str(error)) from None
