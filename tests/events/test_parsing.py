import json

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from driftline.errors import SettingsError
from driftline.events.fields import EVENT_FIELDS, EventFormat
from driftline.events.limits import MAX_ECHOED_DEPTH, MAX_ID_LENGTH, MAX_RECORD_BYTES
from driftline.events.reader import BatchReader
from driftline.scoring.predictions import as_records as encode_predictions
from driftline.scoring.step import Scorer
from harness.events import FEATURES, as_records, learn, new_fold, read

GOOD = {"text": "lunch today?", "label": "ham"}

json_values = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | st.text(st.characters(), max_size=8),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner),
    max_leaves=6,
)
FIELDS = ["text", "url", "email", "features", "label", "id", "feedback", "labeller", "extra"]


def row_of(event, event_format=None):
    rows = read([event], event_format).events.rows.trimmed()
    return rows.indices.tolist(), rows.values.tolist()


def published(batch, keep=()):
    fold = new_fold()
    learn(fold, batch.events)
    decisions = Scorer().score(batch.events, fold.model, 7)
    keys, values, _ = encode_predictions(decisions, EventFormat(keep=keep))
    return keys, list(map(json.loads, values))


@pytest.mark.parametrize(
    ("value", "reason", "hint"),
    [
        (b"{broken", "invalid_json", "JSON"),
        (b"", "invalid_json", "JSON"),
        (b'{"text": "caf\xe9"}', "not_utf8", "byte 13"),
        (b"\0\0\0\0\x07\x02hi", "invalid_json", "Schema Registry"),
        (b"[1, 2]", "not_an_object", "object"),
        (b'{"body": "hi"}', "no_content", "'body'"),
        (b'{"text": null}', "no_content", "--field"),
        (b'{"id": 7, "label": "spam"}', "no_content", "--label-window"),
        (None, "tombstone", "no value"),
        (b'{"text": "a", "x": ' + b"[" * 100_000, "too_deep", "nested"),
        (b'{"text": "' + b"a" * MAX_RECORD_BYTES + b'"}', "too_large", "16 MiB"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_record_is_rejected_alone_with_its_reason(value, reason, hint):
    batch = read([GOOD, value, GOOD])
    [rejection] = batch.rejections
    assert (rejection.position, rejection.reason) == (1, reason)
    assert hint in rejection.detail
    assert batch.events.records.offsets == [0, 2]


@pytest.mark.parametrize(
    "value",
    [
        b'{"text": "half an emoji \\ud83d"}',
        b'{"text": "hi", "unused": NaN}',
        b'\xef\xbb\xbf{"text": "after a byte order mark"}',
        b'{"text": "a raw\ttab"}',
        b'{"text": ""}',
        b'{"text": 12345}',
        b'{"features": {}}',
        b'{"features": {"size": 1e999, "n": ' + b"9" * 5000 + b"}}",
        b'{"url": ["http://[x", null, 5]}',
        b'{"text": "hi", "label": {"not": "usable"}, "id": [1], "feedback": "perhaps"}',
        b'{"text": "' + b"spam " * 1_000_000 + b'"}',
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_sender_cannot_opt_out_of_being_scored(value):
    batch = read([GOOD, {"text": "win", "label": "spam"}, value])
    assert not batch.rejections
    assert published(batch)[1][2]["prediction"] in ("ham", "spam")


def test_a_label_has_one_spelling():
    labels = [1, 1.0, "1", "1.0", True, "TRUE", " Spam\n", "e\u0301", "\xe9", None, "", "  "]
    labels += ["\uff33\uff50\uff41\uff4d", "\uff11"]
    batch = read([{"text": "a", "label": label} for label in labels])
    expected = ["1"] * 4 + ["true"] * 2 + ["spam"] + ["\xe9"] * 2 + [None] * 3 + ["spam", "1"]
    assert batch.events.labels.spelled() == expected
    assert batch.unusable_labels == 0


def test_an_unusable_label_is_counted_and_not_learned():
    batch = read([{"text": "a", "label": label} for label in ("x" * 101, ["spam"], float("inf"))])
    assert batch.events.labels.spelled() == [None] * 3
    assert batch.unusable_labels == 3


def test_a_label_of_endless_accents_is_refused_without_being_sorted(endless_accents):
    assert read([{"text": "a", "label": endless_accents}]).unusable_labels == 1


def test_an_id_is_echoed_as_a_string_and_defaults_to_the_position():
    ids = [7, "a", None, "", "x" * 5000]
    batch = read([{"text": "a", "id": given} for given in ids], first=10, partition=3)
    assert batch.events.ids == ["7", "a", "in:3:12", "in:3:13", "x" * MAX_ID_LENGTH]


def test_whole_numbers_as_ids_read_the_same_in_a_clean_batch():
    assert read([{"text": "a", "id": number} for number in (0, 7)]).events.ids == ["0", "7"]


def test_fields_map_names_paths_keys_and_headers_onto_an_event():
    fields = [("text", "subject"), ("text", "body"), ("label", "meta.verdict"), ("id", "@key")]
    event_format = EventFormat((*fields, ("url", "@header.link")), {"junk": "spam"})
    records = as_records([{"subject": "Hi", "body": "there", "meta": {"verdict": "JUNK"}}])
    records.keys, records.headers = [b"k1"], [[("link", b"http://a.example/")]]
    events = BatchReader(event_format, FEATURES).read(records).events
    assert (events.ids, events.labels.spelled()) == (["k1"], ["spam"])
    expected, _ = row_of({"text": "Hi\nthere", "url": "http://a.example/"})
    assert events.rows.trimmed().indices.tolist() == expected


def test_renaming_a_document_gives_the_event_that_the_mapping_reads():
    event_format = EventFormat((("text", "body"), ("features", "size"), ("url", "a.links")))
    document = {"body": "hi", "size": 3, "a": {"links": ["x.test", "y.test"]}}
    assert row_of(event_format.renamed(document)) == row_of(document, event_format)


def test_a_label_can_be_dropped():
    batch = read([{"text": "a", "label": "Pending"}], EventFormat(label_map={"pending": ""}))
    assert (batch.events.labels.spelled(), batch.unusable_labels) == ([None], 0)


@pytest.mark.parametrize("default", [False, True])
def test_an_events_feedback_field_overrides_the_default(default):
    marks = [True, False, None, "yes", "0"]
    events = [GOOD | {"feedback": mark} for mark in marks]
    feedback = read(events, EventFormat(all_feedback=default)).events.labels.feedback
    assert feedback.tolist() == [True, False, default, True, False]


@pytest.mark.parametrize("wrong", [{"fields": (("body", "text"),)}, {"keep": ("prediction",)}])
def test_a_wrong_mapping_is_refused(wrong):
    with pytest.raises(SettingsError, match=r"--field|--keep"):
        EventFormat(**wrong)


def test_a_prediction_has_the_public_shape():
    batch = read([GOOD | {"id": 1}, {"text": "win", "label": "spam"}, {"text": "win"}])
    batch.events.records.keys[0] = b"account"
    keys, predictions = published(batch)
    assert keys == [b"account", b"in:0:1", b"in:0:2"]
    probabilities = predictions[2].pop("probabilities")
    assert probabilities.keys() == {"ham", "spam"}
    assert sum(probabilities.values()) == pytest.approx(1)
    assert predictions[2] == {
        "id": "in:0:2",
        "prediction": "spam",
        "label": None,
        "model_version": 7,
        "source": {"topic": "in", "partition": 0, "offset": 2},
        "review": None,
        "campaign": None,
    }


def test_there_is_no_prediction_until_two_classes_were_seen():
    _, predictions = published(read([GOOD] * 3))
    assert [(p["prediction"], p["probabilities"]) for p in predictions] == [(None, {})] * 3


def test_kept_fields_are_copied_unless_the_record_would_be_too_large():
    keep = ("meta.user", "text")
    events = [{"text": "hi", "meta": {"user": [1]}}, {"text": "x" * 600_000}]
    _, (small, large) = published(read(events, EventFormat(keep=keep)), keep)
    assert (small["meta.user"], small["text"]) == ([1], "hi")
    assert large["cut"] is True
    assert "text" not in large


@pytest.mark.parametrize("name", ["review", "action", "campaign"])
def test_a_senders_field_cannot_pose_as_the_verdict(name):
    with pytest.raises(SettingsError, match=f"--keep sent_{name}={name}"):
        EventFormat(keep=(name,))
    keep = (f"sent_{name}={name}",)
    _, [prediction] = published(read([GOOD | {name: "mine"}], EventFormat(keep=keep)), keep)
    assert prediction.get(name) is None
    assert prediction[f"sent_{name}"] == "mine"


def test_nesting_at_every_depth_is_scored_or_rejected():
    def event(nested):
        return f'{{"text": {nested}, "id": {nested}, "features": {{"a": {nested}}}, "x": {nested}}}'

    values = [event("[" * depth + "]" * depth).encode() for depth in range(1, 1101)]
    batch = read(values, EventFormat(keep=("x",)))
    _, predictions = published(batch, ("x",))
    assert len(predictions) + len(batch.rejections) == len(values)
    assert len(predictions) > 800
    assert sum(prediction["x"] is not None for prediction in predictions) == MAX_ECHOED_DEPTH


def test_a_record_with_an_empty_label_is_no_late_label():
    batch = read([{"id": 1, "body": "hi", "label": ""}], late_labels=True)
    assert [rejection.reason for rejection in batch.rejections] == ["no_content"]


@given(st.lists(st.dictionaries(st.sampled_from(FIELDS), json_values), max_size=4))
def test_any_object_gives_a_well_formed_prediction_or_a_rejection(documents):
    batch = read(documents, EventFormat(keep=("extra",)))
    _, predictions = published(batch, ("extra",))
    assert len(predictions) + len(batch.rejections) == len(documents)
    assert {rejection.reason for rejection in batch.rejections} <= {"no_content"}


@given(st.dictionaries(st.sampled_from(FIELDS), json_values))
def test_an_event_reads_the_same_on_the_fast_and_the_careful_path(document):
    assume(isinstance(document.get("features"), dict | None))

    def outcome(document, event_format):
        events = read([document], event_format).events
        rows, labels = events.rows.trimmed(), events.labels
        marks = labels.spelled(), labels.feedback.tolist(), events.labellers
        return events.ids, marks, rows.indices.tolist()

    careful = outcome(document, EventFormat(keep=("extra",)))
    assert outcome(document, EventFormat()) == careful
    renamed = {f"my {name}": value for name, value in document.items()}
    assert outcome(renamed, EventFormat(tuple((f, f"my {f}") for f in EVENT_FIELDS))) == careful


@given(st.lists(st.binary(max_size=30) | st.none(), max_size=4))
def test_any_bytes_are_accounted_for(values):
    batch = read([*values, GOOD])
    assert len(batch.events) + len(batch.rejections) == len(values) + 1
