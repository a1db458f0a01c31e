"""Schemas as producers really register them, which the libraries beneath would refuse."""

import base64
import io
import json

import fastavro
import pytest
from confluent_kafka.schema_registry import SchemaReference
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from confluent_kafka.serialization import SerializationContext
from google.protobuf import descriptor_pool, message_factory

from driftline.events.decoding import decode_object
from driftline.registry.access import RegistryAccess
from driftline.registry.descriptors import compile_files

TEXT = {"name": "text", "type": "string"}
HI = b"\x0a\x02hi"  # "hi" in field 1
SPEED = b"\x12\x09\x0a\x05speed\x10\x07"  # {"speed": 7} in field 2


def record(name, *fields):
    return {"type": "record", "name": name, "fields": list(fields)}


@pytest.fixture
def decode(stand_in):
    """Register a schema after its imports, and return what a body of it reads as."""

    def register(name, schema, kind, references):
        text = schema if kind == "PROTOBUF" else json.dumps(schema)
        posted = {"schema": text, "schemaType": kind, "references": references}
        return stand_in.answer(f"/subjects/{name.replace('/', '-')}", posted, None)[1]

    def decode(kind, schema, body, imports=()):
        references = []
        for name, imported in dict(imports).items():
            subject = register(name, imported, kind, references[:])["subject"]
            references.append(SchemaReference(name, subject, 1).to_dict())
        frame = b"\0" + register("root", schema, kind, references)["id"].to_bytes(4)
        return decode_object(frame + body, RegistryAccess(stand_in.url).open())

    return decode


def test_an_avro_root_may_be_a_union_of_references_or_one_reference(decode):
    types = {"a.Post": record("a.Post", TEXT), "Link": record("Link", TEXT | {"name": "url"})}
    assert decode("AVRO", list(types), b"\0\4hi", types) == {"text": "hi"}
    assert decode("AVRO", list(types), b"\2\4hi", types) == {"url": "hi"}
    assert decode("AVRO", "Link", b"\4hi", types) == {"url": "hi"}


def test_an_avro_root_of_bytes_has_no_length(url, producers_client, unique, decode):
    assert decode("AVRO", "bytes", b' {"text": "hi"}') == {"text": "hi"}
    serializer = AvroSerializer(producers_client, '"bytes"')
    value = serializer(b'\n{"text": "hi"}', SerializationContext(unique, "value"))
    assert decode_object(value, RegistryAccess(url).open()) == {"text": "hi"}


@pytest.mark.parametrize(
    "odd",
    [
        {"type": "string", "default": None},
        {"type": ["null", "int"], "default": "null"},
        {"type": {"type": "double"}, "default": 0},
        {"type": {"type": "array", "items": "int"}, "default": {}},
        {"type": {"type": "enum", "name": "E", "symbols": ["A"], "default": "B"}},
        {"type": "int", "aliases": "former"},
    ],
)
def test_an_avro_reader_needs_no_default(decode, odd):
    schema = record("Post", TEXT, {"name": "odd"} | odd)
    assert decode("AVRO", schema, b"\4hi" + bytes(8))["text"] == "hi"


@pytest.mark.parametrize(
    ("more", "expected"),
    [
        ({}, "A"),
        ({"precision": 0}, "A"),
        ({"precision": "2"}, "A"),
        ({"precision": 2, "scale": 3}, "A"),
        ({"precision": 2, "scale": -1}, "A"),
        ({"precision": 3, "type": "fixed", "name": "F", "size": 1}, "A"),
        ({"precision": 2, "type": "fixed", "name": "F", "size": 1}, 65),
        ({"precision": 2, "scale": 1}, 6.5),
    ],
)
def test_an_invalid_decimal_is_read_as_its_underlying_type(decode, more, expected):
    kind = {"type": "bytes", "logicalType": "decimal"} | more
    plain = {name: kind[name] for name in kind.keys() & {"type", "name", "size"}}
    fastavro.schemaless_writer(body := io.BytesIO(), plain, b"A")
    schema = record("Post", {"name": "price", "type": kind})
    assert decode("AVRO", schema, body.getvalue()) == {"price": expected}


def spelled_out(label=""):
    return f"""
        repeated SignalsEntry signals = 2;
        message SignalsEntry {{
          option map_entry = true;
          {label} string key = 1;
          {label} int32 value = 2;
        }}"""


def thread(signals):
    return f"""syntax = "proto3"; package posts;
        message Thread {{
          {signals}
          message Post {{ string text = 1; }}
          message Link {{ string url = 1; }}
        }}"""


MAP = "map<string, int32> signals = 2;"


@pytest.mark.parametrize(
    "schema",
    [
        thread(MAP),
        thread(spelled_out()),
        thread(spelled_out("optional")),
        f'syntax = "proto2"; message Thread {{ {spelled_out("optional")} }}',
    ],
)
def test_a_protobuf_map_may_be_spelled_out_as_its_entry(decode, schema):
    assert decode("PROTOBUF", schema, b"\0" + SPEED) == {"signals": {"speed": 7}}


@pytest.mark.parametrize(
    ("signals", "index", "field"),
    [
        (MAP, 0, "text"),
        (MAP, 1, "url"),
        (spelled_out(), 1, "text"),
        (spelled_out(), 2, "url"),
        (spelled_out(), 0, "text"),  # from a producer that normalizes
    ],
)
def test_protobuf_indexes_count_the_messages_that_are_written(decode, signals, index, field):
    assert decode("PROTOBUF", thread(signals), bytes([4, 0, 2 * index]) + HI) == {field: "hi"}


def test_confluents_python_serializer_counts_map_entries(url, producers_client, unique):
    [file] = compile_files(thread(MAP), {})
    file.message_type[0].nested_type.sort(key=lambda nested: not nested.options.map_entry)
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    post = message_factory.GetMessageClass(pool.FindMessageTypeByName("posts.Thread.Post"))
    serializer = ProtobufSerializer(post, producers_client)
    value = serializer(post(text="hi"), SerializationContext(unique, "value"))
    assert decode_object(value, RegistryAccess(url).open()) == {"text": "hi"}


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("google/type/decimal", "google.type.Decimal"),
        ("google/type/interval", "google.type.Interval"),
        ("google/type/phone_number", "google.type.PhoneNumber"),
        ("google/type/localized_text", "google.type.LocalizedText"),
        ("google/rpc/status", "google.rpc.Status"),
        ("confluent/type/decimal", "confluent.type.Decimal"),
    ],
)
def test_protobuf_may_import_any_standard_type(decode, name, kind):
    schema = f"""syntax = "proto3"; import "{name}.proto";
        message Post {{ string text = 1; {kind} more = 2; }}"""
    found = decode("PROTOBUF", schema, b"\0" + HI + b"\x12\0")
    assert (found["text"], type(found["more"])) == ("hi", dict)


@pytest.mark.parametrize("compiled", [False, True])
def test_a_protobuf_file_may_only_pass_another_on(decode, compiled):
    passes_on = 'syntax = "proto3"; package outer; import public "{}";'.format
    imports = {"a/posts.proto": thread(MAP), "b/middle.proto": passes_on("a/posts.proto")}
    schema = passes_on("b/middle.proto")
    if compiled:
        schema = base64.b64encode(compile_files(schema, imports)[-1].SerializeToString()).decode()
    assert decode("PROTOBUF", schema, b"\4\0\2" + HI, imports) == {"url": "hi"}
