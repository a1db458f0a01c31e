import pytest

from driftline.events.fields import EventFormat
from driftline.events.limits import MAX_LABELLER_LENGTH
from driftline.events.reader import BatchReader
from driftline.events.records import SCORE_ONLY_HEADER
from harness.events import FEATURES, as_records, read

NAN = float("nan")


def test_a_labeller_is_read_as_text_of_bounded_length():
    given = ["ann", 7, None, " ", "x" * 5000]
    events = read([{"text": "a", "label": "ham", "labeller": name} for name in given]).events
    assert events.labellers == ["ann", "7", "", "", "x" * MAX_LABELLER_LENGTH]
    assert events[1:3].labellers == ["7", ""]
    assert read([{"text": "a"}, {"text": "b", "labeller": ""}]).events.labellers is None


def test_a_late_label_names_its_labeller():
    labels = [{"id": 1, "label": "ham", "by": {"name": "ann"}}, {"id": 2, "label": "ham"}]
    batch = read(labels, EventFormat((("labeller", "by.name"),)), late_labels=True)
    assert [label.labeller for label in batch.label_records] == ["ann", ""]


def test_contents_are_sliced_with_their_events():
    events = read([{"text": "a"}, b"broken", {"url": "b.test"}, {"text": "c"}]).events[1:]
    assert [(one.text, one.url) for one in events.contents] == [(None, "b.test"), ("c", None)]


def test_a_plain_topic_is_read_without_the_mapping():
    fields = (("text", "body"), ("label", "verdict"), ("id", "key"))
    event_format = EventFormat(
        fields, {"junk": "spam"}, all_feedback=True, plain_topics=frozenset({"labels"})
    )
    records = as_records(
        [
            {"key": 1, "body": "a", "verdict": "junk"},
            {"id": 2, "text": "b", "label": "junk"},
            {"id": 3, "label": "junk"},
            {"key": 4, "verdict": "junk"},
        ]
    )
    records.topics[1:3] = ["labels"] * 2
    batch = BatchReader(event_format, FEATURES).read(records, late_labels=True)
    assert (batch.events.ids, batch.events.labels.spelled()) == (["1", "2"], ["spam", "junk"])
    assert batch.events.labels.feedback.tolist() == [True, False]
    late = [(label.id, label.label, label.feedback) for label in batch.label_records]
    assert late == [("3", "junk", False), ("4", "spam", True)]


@pytest.mark.parametrize("name", ["text", "url", "email", "label", "id", "feedback", "labeller"])
def test_nan_is_a_missing_value(name):
    def outcome(event):
        batch = read([event], EventFormat(all_feedback=True))
        events, labels = batch.events, batch.events.labels
        marks = labels.spelled(), labels.feedback.tolist(), events.labellers, batch.unusable_labels
        return events.ids, events.rows.trimmed().indices.tolist(), marks

    assert outcome({"features": {"a": 2}, name: NAN}) == outcome({"features": {"a": 2}})


def test_nested_features_reach_the_featurizer_whole():
    features = {"device": {"emulator": True}, "tags": ["a", "b"]}
    for event_format in (EventFormat(), EventFormat(keep=("x",))):
        assert read([{"features": features}], event_format).events.contents[0].features == features


def test_a_description_ignores_only_the_order_that_does_not_matter():
    def describe(*fields):
        return EventFormat(fields, keep=("x",)).describe()

    subject, body, key = ("text", "subject"), ("text", "body"), ("id", "@key")
    assert describe(key, subject, body) == describe(subject, body, key, ("url", "url"))
    assert describe(subject, body) != describe(body, subject)
    assert describe() == {}


@pytest.mark.parametrize(
    "value",
    [b'\0\0\0\0\7{"text": "hi"}', b'\0\0\0\1\0 {"text": "hi"}', b'"{\\"text\\": \\"hi\\"}"'],
)
def test_framed_and_twice_encoded_json_need_no_option(value):
    assert [content.text for content in read([value]).events.contents] == ["hi"]


@pytest.mark.parametrize("body", [b"\2\4hi", b"\2\xc8\1" + b"a" * 100, b"2", b""])
def test_avro_without_a_registry_names_the_option(body):
    assert "--schema-registry" in read([b"\0\0\0\0\7" + body]).rejections[0].detail


@pytest.mark.parametrize("keep", [(), ("x",)], ids=["fast", "careful"])
def test_no_label_is_read_from_a_score_only_record(keep):
    records = as_records([{"id": 1, "text": "a", "verdict": "ham", "labeller": "ann"}] * 2)
    records.headers = [[(SCORE_ONLY_HEADER, b"")], [("traceparent", b"0")]]
    event_format = EventFormat((("label", "verdict"),), keep=keep)
    events = BatchReader(event_format, FEATURES).read(records).events
    assert (events.labels.spelled(), events.labellers) == ([None, "ham"], ["", "ann"])


def test_a_star_stands_for_the_fields_that_nothing_else_reads():
    event_format = EventFormat((("features", "*"), ("label", "meta.verdict")))
    event = {"id": 1, "text": "hi", "meta": {"verdict": "ham"}, "age": 3, "plan": "free"}
    assert read([event], event_format).events.contents[0].features == {"age": 3, "plan": "free"}
