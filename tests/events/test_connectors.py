"""Change events in the shapes that Debezium's converters and transforms give them."""

import json
from base64 import b64encode

import pytest
from hypothesis import given
from hypothesis import strategies as st

from driftline.events.debezium import UNAVAILABLE
from driftline.events.fields import EventFormat
from driftline.events.reader import BatchReader
from harness.events import FEATURES, as_records, read

FORMAT = EventFormat((("text", "body"),), envelope="debezium")
MAIL = b"Subject: caf\xe9\r\n\r\nfree prize"


def encoded(raw):
    return b64encode(raw).decode()


def struct(**fields):
    return {"type": "struct", "fields": [{"field": name} | kind for name, kind in fields.items()]}


def outcome(batch):
    assert not batch.rejections
    events = batch.events
    return list(zip([c.text for c in events.contents], events.labels.spelled(), strict=True))


@pytest.mark.parametrize(
    "placeholder",
    [
        "X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ==",
        ["X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ=="],
        UNAVAILABLE.encode().hex(),
        [UNAVAILABLE],
        [ord(letter) for letter in UNAVAILABLE],
        [float(ord(letter)) for letter in UNAVAILABLE],
        ["b68a35a7-17ad-35b3-af2a-ae46edb4545a"],
        {UNAVAILABLE: UNAVAILABLE},
        f'{{"{UNAVAILABLE}":"{UNAVAILABLE}"}}',
        [{"key": UNAVAILABLE, "value": UNAVAILABLE}],
    ],
)
@pytest.mark.parametrize("is_flat", [False, True])
def test_the_placeholder_of_any_type_of_column_is_no_content(placeholder, is_flat):
    rows = [{"id": 1, "body": "hi"}, *[{"id": 1, "body": placeholder, "label": "spam"}] * 2]
    changes = [{"op": op, "after": row} for op, row in zip("cuu", rows, strict=True)]
    batch = read(rows if is_flat else changes, FORMAT, late_labels=True)
    assert (outcome(batch), batch.skipped) == ([("hi", None)], {"unchanged": 1})
    assert [(label.id, label.label) for label in batch.label_records] == [("1", "spam")]


@pytest.mark.parametrize("is_flat", [False, True])
def test_bytes_are_decoded_as_the_schema_says(is_flat):
    decimal = {"name": "org.apache.kafka.connect.data.Decimal", "parameters": {"scale": "2"}}
    schema = struct(
        body={"type": "bytes"},
        word={"type": "string"},
        parts={"type": "array", "items": {"type": "bytes"}},
        price={"type": "bytes"} | decimal,
    )
    row = {"body": encoded(b"win"), "word": "spam", "parts": [encoded(b"a"), None]}
    row["price"] = encoded((-125).to_bytes(2, signed=True))
    if not is_flat:
        schema, row = struct(before=schema, after=schema), {"op": "c", "before": None, "after": row}
    keeping = EventFormat(FORMAT.fields, keep=("word", "parts", "price"), envelope="debezium")
    batch = read([{"schema": schema, "payload": row}], keeping)
    assert (outcome(batch), batch.events.kept) == ([("win", None)], [["spam", ["a", None], -1.25]])


@pytest.mark.parametrize(
    ("column", "expected"), [(encoded(MAIL), MAIL), ("spam", b"spam"), ("YTpi", b"YTpi")]
)
def test_a_mail_in_base64_is_decoded_without_a_schema(column, expected):
    row = {"id": 1, "email": column}
    changes = [{"op": "c", "after": row}, {"op": "u", "before": row, "after": row}]
    [content] = read(changes, EventFormat(envelope="debezium")).events.contents
    assert content.email.encode(errors="surrogateescape") == expected


FLATTENINGS = {
    "bare": lambda row, op: row,
    "schema": lambda row, op: {"schema": struct(), "payload": row},
    "rewrite": lambda row, op: row | {"__deleted": "false"},
    "metadata": lambda row, op: row | {"__op": op, "__ts_ms": row["likes"]},
}


def flat_life(flatten, name="id"):
    row = {name: 1, "body": "buy", "label": None, "likes": 0}
    updates = [row | {"label": "spam", "likes": likes} for likes in range(4)]
    return [flatten(row, "c"), *(flatten(update, "u") for update in updates)]


@pytest.mark.parametrize("flatten", FLATTENINGS.values(), ids=FLATTENINGS)
@pytest.mark.parametrize(("name", "key"), [("id", None), ("post_id", b'{"post_id":1}')])
def test_a_flattened_row_is_learned_once_across_a_restart(flatten, name, key):
    records = as_records(flat_life(flatten, name))
    records.keys = [key] * 5
    first = BatchReader(FORMAT, FEATURES).read(records[:3])
    second = BatchReader(FORMAT, FEATURES, reread=lambda *_: [records[:3]]).read(records[3:])
    assert outcome(first) + outcome(second) == [("buy", None), ("buy", "spam")]
    assert (first.skipped, second.skipped) == ({"unchanged": 1}, {"unchanged": 2})


@pytest.mark.parametrize("mark", [{"__deleted": "true"}, {"__deleted": True}, {"__op": "d"}])
@pytest.mark.parametrize("row", [{"id": 1}, {"id": 1, "body": "buy", "label": "spam"}])
def test_a_flattened_delete_is_skipped(row, mark):
    batch = read([row | mark, {"schema": struct(), "payload": row | mark}], FORMAT)
    assert (outcome(batch), batch.skipped) == ([], {"delete": 2})


def test_debeziums_own_fields_are_no_features():
    every = EventFormat((("features", "*"),), keep=("likes",), envelope="debezium")
    rows = [{"id": 1, "age": 3, "__op": "u", "__ts_ms": time} for time in range(2)]
    assert [content.features for content in read(rows, every).events.contents] == [{"age": 3}]


def test_plain_events_under_one_senders_key_are_all_scored_and_learned():
    records = as_records([{"body": body, "label": "spam"} for body in "aab"])
    records.keys = [b"ann"] * 3
    assert outcome(BatchReader(FORMAT, FEATURES).read(records)) == [(b, "spam") for b in "aab"]


def test_a_late_label_among_flattened_rows_leaves_their_history_alone():
    row = {"id": 1, "body": "buy"}
    batch = read([row, {"id": 1, "label": "spam"}, row], FORMAT, late_labels=True)
    assert (outcome(batch), len(batch.label_records)) == ([("buy", None)], 1)


@pytest.mark.parametrize("kind", ["$numberLong", "$numberInt", "$numberDouble", "$numberDecimal"])
def test_a_mongodb_number_is_a_label_and_a_feature(kind):
    document = {"body": "buy", "label": {kind: "1"}, "features": {"age": {kind: "7"}}}
    batch = read([{"op": "c", "after": json.dumps(document)}], FORMAT)
    assert (outcome(batch), batch.events.contents[0].features) == ([("buy", "1")], {"age": 7})
    assert outcome(read([document], EventFormat(FORMAT.fields))) == [("buy", "1")]


@pytest.mark.parametrize(
    "binary", [{"$binary": "d2lu", "$type": "00"}, {"$binary": {"base64": "d2lu", "subType": "00"}}]
)
def test_mongodbs_binary_is_decoded(binary):
    batch = read([{"op": "c", "after": json.dumps({"body": binary})}], FORMAT)
    assert outcome(batch) == [("win", None)]


words = st.sampled_from(
    [
        "type",
        "bytes",
        "struct",
        "array",
        "fields",
        "field",
        "items",
        "body",
        "id",
        "label",
        "op",
        "after",
        "c",
        "u",
        "d2lu",
        "__op",
        "__deleted",
        "$numberLong",
        "$numberDouble",
        "$binary",
        "1",
    ]
)
values = st.recursive(
    st.none() | st.integers() | words,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(words, inner, max_size=4),
)


@given(values, values)
def test_any_schema_and_payload_is_scored_skipped_or_rejected(schema, payload):
    mongo = {"op": "c", "after": json.dumps(payload)}
    batch = read([{"schema": schema, "payload": payload}, mongo], FORMAT)
    assert len(batch.events) + len(batch.rejections) + sum(batch.skipped.values()) == 2
