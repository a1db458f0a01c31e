import json
import threading

import pytest

from driftline.events.fields import EventFormat
from driftline.events.reader import BatchReader
from driftline.kafka.client import DeliveryError, RecordTooLarge
from driftline.server import limits
from driftline.server.unlabelled import LabelRemover
from harness.events import FEATURES, as_records
from harness.server import serving
from harness.waiting import wait_until

URL = {"url": "http://a.test/"}
TEACHING = {"label": "spam", "feedback": True, "labeller": "ann"}


@pytest.mark.parametrize(
    ("fields", "event"),
    [
        ({}, TEACHING),
        ({"label": "verdict", "labeller": "by"}, TEACHING | {"verdict": "spam", "by": "ann"}),
        ({"label": "meta.verdict"}, {"meta": {"verdict": "spam"}, "meta.verdict": "spam"}),
        ({"label": "votes.0.is", "feedback": "marks.00"}, {"votes": [{"is": 1}], "marks": [1]}),
        ({"label": "@key"}, {"id": "spam", "@key": "spam"}),
        ({"label": "@header.verdict"}, {"@header.verdict": "spam"}),
        ({"id": "@key"}, TEACHING),
        ({"id": "post.number"}, TEACHING | {"post": "no object"}),
    ],
)
@pytest.mark.parametrize("twice", [False, True])
def test_a_worker_finds_the_id_and_no_label_even_without_the_header(fields, event, twice):
    event_format, value = EventFormat(tuple(fields.items())), json.dumps(URL | event)
    event_id = event.get("id", "given")
    sent = (json.dumps(value) if twice else value).encode()
    key, forwarded = LabelRemover(event_format).record(sent, event_id)
    records = as_records([forwarded])
    records.keys = [key]
    events = BatchReader(event_format, FEATURES).read(records).events
    assert (events.ids, events.contents[0].url) == ([event_id], URL["url"])
    assert (events.labels.spelled(), events.labellers) == ([None], None)
    assert not events.labels.feedback.any()
    assert not TEACHING.keys() & json.loads(forwarded).keys()


class Outage:
    """A cluster whose writes wait, or fail, for as long as the test likes."""

    def __init__(self, cluster):
        self.admin, self._cluster = cluster.admin, cluster
        self.is_over, self.errors = threading.Event(), []

    def producer(self):
        producer = self._cluster.producer()
        confirm = producer.confirm

        def confirm_later(timeout):
            is_done = self.is_over.wait(timeout) and confirm(timeout)
            if self.errors:
                raise self.errors.pop()
            return is_done

        producer.confirm = confirm_later
        return producer


def test_an_outage_stops_no_scoring_and_every_event_is_accounted_for(
    pipeline, model_path, monkeypatch
):
    monkeypatch.setattr(limits, "MAX_QUEUED_BYTES", 10_000)
    monkeypatch.setattr(limits, "CONFIRM_SECONDS", 0.1)
    outage = Outage(pipeline.cluster)
    with serving(model_path, outage, token="sesame", forward=pipeline.input) as server:
        assert len(server.score([URL] * 100)) == 100
        dropped = server.metric("forwarded_total", outcome="queue_full")
        assert 0 < dropped < 100
        assert 0 < server.metric("forward_queue_bytes") <= 10_000
        assert server.post(URL, "/v1/events").json["error"] == "unconfirmed"
        monkeypatch.setattr(limits, "CONFIRM_SECONDS", 60)
        outage.is_over.set()
        assert server.post(URL, "/v1/events").status == 202
        # Events are counted before their room is given back, which the next one needs.
        wait_until(lambda: not server.metric("forward_queue_bytes"), "the queue to empty")
        assert server.metric("forwarded_total") == 100
        assert server.metric("forwarded_total", outcome="written") == 100 - dropped
        for error, outcome in (DeliveryError, "written"), (RecordTooLarge, "refused"):
            before = server.metric("forwarded_total", outcome=outcome)
            outage.errors.append(error("The topic refuses it."))
            server.score(URL)
            wait_until(lambda: not server.metric("forward_queue_bytes"), "the queue to empty")
            assert server.metric("forwarded_total", outcome=outcome) == before + 1
        outage.errors.append(DeliveryError("The topic refuses it."))
        assert "refuses" in server.post(URL, "/v1/events").json["detail"]


def test_an_event_too_large_for_kafka_is_scored_and_spoils_no_other(pipeline, model_path):
    large = URL | {"unused": "a" * 1_000_000}
    with serving(model_path, pipeline.cluster, token="sesame", forward=pipeline.input) as server:
        server.score([large, URL | {"id": "small"}], traceparent="00-trace")
        wait_until(lambda: server.metric("forwarded_total") == 2, "both to be counted")
        assert server.metric("forwarded_total", outcome="too_large") == 1
        assert server.post([URL, large], "/v1/events").status == 413
        assert server.post([URL, URL | {"label": ["spam"]}], "/v1/events").status == 400
        assert server.post([URL, {"body": "hi"}]).status == 400
    [message] = pipeline.read(pipeline.input)
    assert (message.key, message.headers["traceparent"]) == (b"small", b"00-trace")
