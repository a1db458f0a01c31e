"""Generated events, and short ways to take them through the pipeline's core."""

import json
from itertools import islice
from random import Random

from driftline.classifier.classifier import Classifier
from driftline.events.fields import EventFormat
from driftline.events.reader import BatchReader
from driftline.events.records import Records
from driftline.features.spec import FeatureSpec
from driftline.fold.fold import Fold
from driftline.fold.log import Create
from driftline.fold.log_format import encode_record
from driftline.fold.migrations import migrate_record
from driftline.fold.snapshots import decode_snapshot, encode_snapshot
from driftline.fold.state import Snapshot
from driftline.labels.examples import Examples
from driftline.replay.demo_stream import demo_events
from driftline.settings import FORMAT, Settings
from driftline.worker.batching import BatchSplitter

FEATURES = FeatureSpec(bits=16)
SWAPPED = {"benign": "phishing", "phishing": "benign"}
WORDS = [f"{letter}{number}" for number in range(40) for letter in "abcdefghij"]


def urls(count, start=0, seed=0):
    """Labelled URL events. The first 10,000 have two classes and no drift."""
    return list(islice(demo_events(seed), start, start + count))


def messages(label, count, seed):
    """Texts whose two classes share half of their words, so that many are close calls."""
    random = Random(seed)
    words = WORDS[:300] if label == "ham" else WORDS[100:]
    return [{"text": " ".join(random.choices(words, k=6)), "label": label} for _ in range(count)]


def mixed(ham, spam, seed=0):
    events = messages("ham", ham, seed) + messages("spam", spam, seed + 1)
    Random(seed).shuffle(events)
    return events


def swapped(events):
    return [event | {"label": SWAPPED[event["label"]]} for event in events]


def unlabelled(events, prefix=""):
    return [{"id": prefix + event["id"], "url": event["url"]} for event in events]


def labels_only(events):
    return [{"id": event["id"], "label": event["label"]} for event in events]


def write_events(path, events):
    path.write_text("".join(json.dumps(event) + "\n" for event in events))
    return path


def as_records(events, first=0, partition=0, timestamp=0):
    """Dicts become JSON; bytes and None stay as they are."""
    values = [json.dumps(e).encode() if isinstance(e, dict) else e for e in events]
    count = len(values)
    offsets = list(range(first, first + count))
    return Records(
        ["in"] * count, [partition] * count, offsets, [timestamp] * count, [None] * count, values
    )


def read(events, event_format=None, late_labels=False, features=FEATURES, key=b"", **place):
    reader = BatchReader(event_format or EventFormat(), features, key=key)
    return reader.read(as_records(events, **place), late_labels=late_labels)


def updates(events, size=10**6, features=FEATURES, **place):
    """The update records that a worker would write for these events."""
    batch = read(events, late_labels=True, features=features, **place)
    splitter = BatchSplitter(batch, {"in": "input-id"}, features)
    parts = []
    while splitter:
        parts.append(splitter.take(size, 0, 0))
    return [part.update for part in parts if part.update]


def settings_at(level=FORMAT, **settings):
    """Settings with the behaviour that a pipeline of this format has until it is migrated."""
    return migrate_record(Create(Settings(level=level, **settings)), level).settings


def new_fold(level=FORMAT, **settings):
    return Fold(Classifier(settings_at(level, features=FEATURES, **settings)))


def learn(fold, events):
    """Teach the fold a batch's events without a log, and return the `LearnResult`."""
    return fold.apply(Examples(events.rows, events.labels)).result


def apply(fold, *records, timestamp=0):
    """Append records to the fold's log, and return the last one's outcome."""
    return [
        fold.apply_encoded(encode_record(record), fold.version, timestamp) for record in records
    ][-1]


def through_a_snapshot(fold):
    return Fold.restore(decode_snapshot(encode_snapshot(fold.snapshot("log-id"))))


def model_bytes(fold):
    return encode_snapshot(Snapshot(fold.model.state()))
