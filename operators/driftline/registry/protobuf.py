"""Protobuf bodies as JSON's types, with no generated code."""

import io
from collections.abc import Callable, Mapping
from typing import Any

from fastavro.io.binary_decoder import BinaryDecoder
from google.protobuf import descriptor_pool, json_format, message_factory

from driftline.registry.descriptors import compile_files

_JSON_TYPES = {f"google.protobuf.{name}" for name in ("Struct", "Value", "ListValue")}


def protobuf_decoder(schema: str, imports: Mapping[str, str]) -> Callable[[bytes], Any]:
    """Return a decoder of bodies. `imports` holds each schema after those that it needs."""
    pool = descriptor_pool.DescriptorPool()
    *_, root = files = compile_files(schema, imports)
    for file in files:
        pool.Add(file)
    while not root.message_type and root.public_dependency:  # It only passes another file on.
        [root] = [file for file in files if file.name == root.dependency[root.public_dependency[0]]]

    def decode(body: bytes) -> Any:
        # The body starts with the path to its message in the file, in zigzag varints as Avro's.
        stream = io.BytesIO(body)
        numbers: Any = BinaryDecoder(stream)  # type: ignore[no-untyped-call]
        members, names = root.message_type, [root.package] if root.package else []
        for index in [numbers.read_long() for _ in range(numbers.read_long())] or [0]:
            if members[index].options.map_entry:  # No record is one, so these were not counted.
                members = [member for member in members if not member.options.map_entry]
            names.append(members[index].name)
            members = members[index].nested_type
        kind = message_factory.GetMessageClass(pool.FindMessageTypeByName(".".join(names)))
        return _plain(kind.FromString(stream.read()))

    return decode


def _plain(message: Any) -> Any:
    """Convert a message. Unlike `MessageToDict`, keep 64-bit numbers and bytes readable."""
    kind = message.DESCRIPTOR
    if kind.full_name in _JSON_TYPES:
        return json_format.MessageToDict(message)
    if kind.file.name == "google/protobuf/wrappers.proto":
        return _single(kind.fields[0], message.value)
    return {
        field.name: _field(field, getattr(message, field.name))
        for field in kind.fields
        if not field.has_presence or message.HasField(field.name)
    }


def _field(field: Any, value: Any) -> Any:
    if field.message_type and field.message_type.GetOptions().map_entry:
        values = field.message_type.fields_by_name["value"]
        return {str(key): _single(values, value[key]) for key in sorted(value)}
    return [_single(field, item) for item in value] if field.is_repeated else _single(field, value)


def _single(field: Any, value: Any) -> Any:
    if field.message_type:
        return _plain(value)
    if field.enum_type and value in field.enum_type.values_by_number:
        return field.enum_type.values_by_number[value].name
    return value.decode(errors="surrogateescape") if isinstance(value, bytes) else value
