"""The demo stream as a team meets it: without labels, and with campaigns of near-copies."""

import io
from collections.abc import Iterable, Iterator
from itertools import islice
from random import Random
from typing import Any

import msgspec

from driftline.classifier.classifier import Classifier
from driftline.events.fields import EventFormat
from driftline.overrides import Overrides, new_settings
from driftline.replay.demo_stream import TOPICS, as_demo_records, demo_events, made_up_name
from driftline.replay.loop import Replay, ReplayOptions

DEMO_RATES = Overrides(benign="benign", review_rate=0.04, audit_rate=0.02)

_EVENTS = 8_000
_STRETCH = 500
_LABEL_DELAY = 300
# In each cycle of events, a new campaign runs for the last part.
_CYCLE, _CAMPAIGN_FROM = 8_000, 5_500
_CAMPAIGN_SHARE = 0.15


def campaign_events() -> Iterator[dict[str, str]]:
    """The demo's events, with phishing campaigns that look like an honest site's pages."""
    random = Random(0)
    for number, event in enumerate(demo_events()):
        if number % _CYCLE == 0:
            page = "-".join(random.sample(TOPICS, 6))
            template = f"https://www.{made_up_name(random)}.example/events/{page}/{{}}-{{}}"
        if number % _CYCLE >= _CAMPAIGN_FROM and random.random() < _CAMPAIGN_SHARE:
            url = template.format(random.choice(TOPICS), made_up_name(random))
            event = {"id": f"copy-{number}", "url": url, "label": "phishing"}
        yield event


def without_labels(events: Iterable[dict[str, str]]) -> Iterator[dict[str, str]]:
    """Move each label into the id, where the model never looks and `true_label` finds it."""
    return ({"id": f"{event['id']}.{event['label']}", "url": event["url"]} for event in events)


def true_label(event_id: str) -> str | None:
    """Return the label that `without_labels` hid, or None for an event that is not the demo's."""
    origin, _, label = event_id.partition(".")
    return label if origin.startswith(("demo-", "copy-")) and label.isalpha() else None


def play_labelling_loop() -> list[dict[str, Any]]:
    """Let an empty model learn from only the labels that it asks for. Describe each stretch."""
    output = io.BytesIO()
    options = ReplayOptions(EventFormat(), True, _LABEL_DELAY, output, labels_for="review")
    run = Replay(Classifier(new_settings(DEMO_RATES)), options)
    for records in as_demo_records(campaign_events(), _EVENTS):
        run.feed(records)
    predictions = iter(msgspec.json.Decoder().decode_lines(output.getvalue()))
    stops = range(_STRETCH, _EVENTS + 1, _STRETCH)
    return [_describe(list(islice(predictions, _STRETCH)), stop) for stop in stops]


def _describe(predictions: list[dict[str, Any]], stop: int) -> dict[str, Any]:
    copies = [found for found in predictions if found["id"].startswith("copy-")]
    return {
        "events": stop,
        "accuracy": sum(p["prediction"] == p["label"] for p in predictions) / len(predictions),
        "labels_asked": sum(found["review"] is not None for found in predictions),
        "copies": len(copies),
        "copies_asked": sum(found["review"] is not None for found in copies),
        "copies_blocked": sum(found["action"] == "block" for found in copies),
    }
