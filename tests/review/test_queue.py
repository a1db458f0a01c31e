import json
from itertools import count

import pytest

from driftline.events.limits import CHUNK_BYTES
from driftline.review.queue import ReviewEncoder
from driftline.scoring.step import Scorer
from harness.events import read, unlabelled, urls
from harness.labelling import play
from harness.simulation.cluster import HandClock


@pytest.fixture(scope="module")
def model():
    return play(urls(300), audit_rate=1, label_window=60)[0].model


def encoded(model, events, clock=None):
    events = read(events, timestamp=5000, features=model.settings.features).events
    decisions = Scorer().score(events, model, 7)
    return ReviewEncoder(clock or HandClock()).records(decisions, model, 7).values


def test_a_record_holds_the_content_the_prediction_and_the_reasons(model):
    url = "http://prize-login.example/verify.php"
    [item] = map(json.loads, encoded(model, [{"id": "7", "url": url}]))
    assert (item["id"], item["url"], item["review"]) == ("7", url, "audit")
    assert (item["prediction"], item["model_version"], item["expires_at"]) == (
        "phishing",
        7,
        65_000,
    )
    assert all(reason["text"] in url or reason["text"][0] == "(" for reason in item["reasons"])
    assert item["reasons"][0]["weight"] > 0


@pytest.mark.parametrize(
    "event",
    [
        {"text": "\x01" * 500_000, "url": ["\x02" * 1000] * 1000, "email": "\x03" * 500_000},
        b'{"text": "half an emoji \\ud83d"}',
        {"text": "x", "features": {f"name{n}": "v" * 100 for n in range(10_000)}},
    ],
    ids=["long", "surrogate", "wide"],
)
def test_any_event_gives_a_record_that_a_default_broker_takes(model, event):
    [value] = encoded(model, [event])
    assert len(value) < CHUNK_BYTES
    assert json.loads(value)["cut"]


def test_reasons_are_left_out_once_they_would_slow_the_worker(model, monkeypatch):
    clock, ticks = HandClock(), count()
    monkeypatch.setattr(clock, "monotonic", lambda: next(ticks) * 0.1)
    reasons = [
        json.loads(value)["reasons"] for value in encoded(model, unlabelled(urls(40)), clock)
    ]
    assert all(reasons[:5])
    assert reasons.count(None) > 30
