"""Records that Confluent's own serializers wrote."""

import json
import uuid
from datetime import UTC, datetime
from decimal import Decimal

from confluent_kafka.schema_registry import (
    Schema,
    SchemaReference,
    SchemaRegistryClient,
    topic_subject_name_strategy,
)
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.schema_registry.json_schema import JSONSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from confluent_kafka.serialization import MessageField, SerializationContext
from google.protobuf import descriptor_pool, message_factory
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from driftline.events.fields import EventFormat
from driftline.events.reader import BatchReader
from driftline.registry.access import RegistryAccess
from driftline.registry.descriptors import compile_files
from harness.events import FEATURES, as_records

BY_TOPIC = {"subject.name.strategy": topic_subject_name_strategy}
TEXT = {"name": "text", "type": ["null", "string"]}
JSON_SCHEMA = '{"$schema": "http://json-schema.org/draft-07/schema#", "title": "Post"}'
AUTHOR = 'syntax = "proto3"; package people; message Author { string name = 1; int64 age = 2; }'
POSTS = """
syntax = "proto3";
package posts;
import "people/author.proto";
import "google/protobuf/timestamp.proto";
import "google/protobuf/wrappers.proto";
message Other { int32 number = 1; }
message Thread {
  message Post {
    enum Verdict { PENDING = 0; SPAM = 1; }
    string post_body = 1;
    people.Author author = 2;
    Verdict verdict = 3;
    repeated string links = 4;
    map<string, double> signals = 5;
    google.protobuf.StringValue post_id = 6;
    google.protobuf.Timestamp at = 7;
  }
}
"""


def record(name, *fields):
    return {"type": "record", "name": name, "fields": list(fields)}


def write(serializer, value):
    return serializer(value, SerializationContext(uuid.uuid4().hex, MessageField.VALUE))


def avro(client, schema, value, references=()):
    schema = Schema(json.dumps(schema), "AVRO", list(references))
    return write(AvroSerializer(client, schema, conf=BY_TOPIC), value)


def frame(schema_id, body):
    return b"\0" + schema_id.to_bytes(4) + body


def read(url, values, *fields, **settings):
    reader = BatchReader(EventFormat(fields, **settings), FEATURES, RegistryAccess(url).open())
    return reader.read(as_records(values))


def texts(batch):
    assert not batch.rejections
    return [content.text for content in batch.events.contents]


def test_a_topic_may_mix_versions_of_a_schema_with_framed_and_plain_json(url, producers_client):
    inner = {"name": "post", "type": ["null", record("Inner", TEXT)], "default": None}
    json_schema = JSONSerializer(JSON_SCHEMA, producers_client, conf=BY_TOPIC)
    values = [
        avro(producers_client, record("Post", TEXT), {"text": "one"}),
        avro(producers_client, record("Post", inner, TEXT), {"text": "two"}),
        avro(producers_client, record("Post", inner, TEXT), {"post": {"text": "three"}}),
        write(json_schema, {"text": "four"}),
        {"text": "five"},
    ]
    batch = read(url, values, ("text", "text"), ("text", "post.text"))
    assert texts(batch) == ["one", "two", "three", "four", "five"]


def test_avro_may_refer_to_another_schema(url, producers_client, unique):
    body = record("Body", TEXT) | {"namespace": "shared"}
    producers_client.register_schema(unique, Schema(json.dumps(body), "AVRO"))
    schema = record("Post", *({"name": name, "type": "shared.Body"} for name in "ab"))
    reference = SchemaReference("shared.Body", unique, 1)
    value = avro(producers_client, schema, {"a": {"text": "x"}, "b": {"text": "y"}}, [reference])
    assert texts(read(url, [value], ("text", "b.text"))) == ["y"]


def test_logical_types_and_bytes_become_plain_values(url, producers_client):
    kinds = {
        "id": {"type": "string", "logicalType": "uuid"},
        "at": {"type": "long", "logicalType": "timestamp-millis"},
        "far": {"type": "long", "logicalType": "timestamp-millis"},
        "price": {"type": "bytes", "logicalType": "decimal", "precision": 5, "scale": 2},
        "email": "bytes",
        "label": {"type": "enum", "name": "Verdict", "symbols": ["HAM", "SPAM"]},
    }
    schema = record("Mail", *({"name": name, "type": kind} for name, kind in kinds.items()))
    mail = {"id": uuid.UUID(int=7), "at": datetime.fromtimestamp(9, UTC), "far": 2**62}
    mail |= {"price": Decimal("1.25"), "email": b"Subject: caf\xe9\n\nhi", "label": "SPAM"}
    events = read(url, [avro(producers_client, schema, mail)], keep=("at", "far", "price")).events
    assert (events.ids, events.labels.spelled()) == ([str(mail["id"])], ["spam"])
    assert events.kept == [[9000, 2**62, 1.25]]
    assert events.contents[0].email.encode(errors="surrogateescape") == mail["email"]


def new_post():
    pool = descriptor_pool.DescriptorPool()
    for file in compile_files(POSTS, {"people/author.proto": AUTHOR}):
        pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("posts.Thread.Post"))(
        post_body="win",
        author={"name": "ann", "age": 2**40},
        verdict="SPAM",
        links=["a.test", "b.test"],
        signals={"speed": 0.5},
        post_id={"value": "p1"},
        at={"seconds": 9},
    )


def check_post(url, value):
    fields = {"text": "post_body", "url": "links", "label": "verdict", "id": "post_id"}
    more = [("features", "author"), ("features", "signals")]
    batch = read(url, [value], *fields.items(), *more, keep=("at.seconds",))
    assert texts(batch) == ["win"]
    events, [content] = batch.events, batch.events.contents
    assert (events.ids, events.labels.spelled(), events.kept) == (["p1"], ["spam"], [[9]])
    assert content.url == ["a.test", "b.test"]
    assert content.features == {"name": "ann", "age": 2**40, "speed": 0.5}


def test_protobuf_may_be_a_later_message_and_import_others(stand_in):
    post = new_post()
    with SchemaRegistryClient({"url": stand_in.url}) as client:
        check_post(stand_in.url, write(ProtobufSerializer(type(post), client, BY_TOPIC), post))


def test_protobuf_may_be_served_as_source(url, producers_client, unique):
    producers_client.register_schema(unique, Schema(AUTHOR, "PROTOBUF"))
    schema = Schema(POSTS, "PROTOBUF", [SchemaReference("people/author.proto", unique, 1)])
    schema_id = producers_client.register_schema(f"{unique}-posts", schema)
    check_post(url, frame(schema_id, b"\4\2\0" + new_post().SerializeToString()))


def test_an_unknown_schema_and_a_cut_body_are_told_apart(url, producers_client):
    value = avro(producers_client, record("Post", TEXT), {"text": "a long enough text"})
    batch = read(url, [frame(987_654, value[5:]), value[:-3], value[:5], value])
    unknown, cut, empty = batch.rejections
    assert (unknown.reason, cut.reason, empty.reason) == ("unknown_schema", *["invalid_body"] * 2)
    assert "987654" in unknown.detail
    assert f"cut or does not fit schema {int.from_bytes(value[1:5])}" in cut.detail
    assert len(batch.events) == 1


def test_endless_nesting_in_a_recursive_schema_is_a_dead_letter(url, producers_client):
    schema = record("Post", {"name": "parent", "type": ["null", "Post"]}, TEXT)
    value = avro(producers_client, schema, {"text": "reply", "parent": {"text": "first"}})
    batch = read(url, [value, value[:5] + b"\2" * 500_000], ("text", "parent.text"))
    assert [content.text for content in batch.events.contents] == ["first"]
    assert [rejection.reason for rejection in batch.rejections] == ["too_deep"]


def test_debezium_may_write_avro(url, producers_client):
    row = record("Row", {"name": "id", "type": "int"}, TEXT)
    images = [{"name": "before", "type": ["null", row]}, {"name": "after", "type": ["null", "Row"]}]
    schema = record("Envelope", *images, {"name": "op", "type": "string"})
    one = {"id": 1, "text": "hi"}
    changes = [{"op": "c", "after": one}, {"op": "u", "before": one, "after": one}]
    batch = read(url, [avro(producers_client, schema, c) for c in changes], envelope="debezium")
    assert (texts(batch), batch.skipped) == (["hi"], {"unchanged": 1})


def test_any_body_is_scored_or_rejected(url, producers_client, unique):
    links = {"name": "url", "type": {"type": "array", "items": "string"}}
    schemas = [Schema(json.dumps(record("Post", TEXT, links)), "AVRO"), Schema(AUTHOR, "PROTOBUF")]
    ids = [producers_client.register_schema(unique + s.schema_type, s) for s in schemas]
    reader = BatchReader(EventFormat(), FEATURES, RegistryAccess(url).open())

    @settings(suppress_health_check=[HealthCheck.too_slow])
    @given(st.sampled_from(ids), st.binary(max_size=20))
    def check(schema_id, body):
        batch = reader.read(as_records([frame(schema_id, body)]))
        assert len(batch.events) + len(batch.rejections) == 1

    check()
