"""Protobuf schemas as file descriptors. Some registries serve them compiled, others as source."""

import base64
import re
from collections.abc import Iterable, Mapping
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

# Importing this puts Confluent's standard types into the default pool.
from confluent_kafka.schema_registry import protobuf as _standard_types  # noqa: F401
from google.protobuf import descriptor_pool
from google.protobuf.descriptor_pb2 import FileDescriptorProto, FileDescriptorSet
from grpc_tools import protoc

_BASE64 = re.compile(r"[A-Za-z0-9+/]+=*")
_STANDARD_IMPORT = re.compile(r"""import\s+(?:\w+\s+)?["']((?:google|confluent)/[^"']+)""")
_GOOGLE_TYPE = re.compile(r"google/(protobuf|type|api|rpc)/\w+\.proto")
_OWN_NAME = "driftline-schema.proto"
# Java producers register a map as its entry message, which protoc refuses. So the entry is
# compiled with another option, which has no effect on the encoding, as a marker.
_MAP_ENTRY = re.compile(r"\boption\s+map_entry(?=\s*=)")
_MARKER = "no_standard_descriptor_accessor"


def compile_files(schema: str, imports: Mapping[str, str]) -> list[Any]:
    """Return the schema's descriptor, after those of all that it imports."""
    files: dict[str, Any] = {}
    for name, text in {**imports, _OWN_NAME: schema}.items():
        file = _compile(text, files)
        file.name = name
        _add(file, files)
    return list(files.values())


def _compile(text: str, files: dict[str, Any]) -> Any:
    if _BASE64.fullmatch(text):
        return FileDescriptorProto.FromString(base64.b64decode(text))
    for name in _STANDARD_IMPORT.findall(text):
        _add_standard(name, files)
    with TemporaryDirectory() as folder:
        source, known, result = (Path(folder, name) for name in (_OWN_NAME, "known", "result"))
        source.write_text(_MAP_ENTRY.sub(f"option {_MARKER}", text), "utf-8")
        known.write_bytes(FileDescriptorSet(file=files.values()).SerializeToString())
        flags = [f"-I{folder}", f"--descriptor_set_in={known}", f"--descriptor_set_out={result}"]
        if protoc.main(["protoc", *flags, str(source)]):
            raise ValueError("protoc refuses it, for the reason above")
        file = FileDescriptorSet.FromString(result.read_bytes()).file[0]
    _arrange_map_entries(file.message_type)
    return file


def _arrange_map_entries(messages: Iterable[Any]) -> None:
    """Put the entries that protoc made last, since a record's indexes count written messages."""
    for message in messages:
        message.nested_type.sort(key=lambda nested: nested.options.map_entry)
        _arrange_map_entries(message.nested_type)
        has_entry_fields = [field.name for field in message.field] == ["key", "value"]
        if getattr(message.options, _MARKER) and has_entry_fields:
            message.options.map_entry = True


def _add(file: Any, files: dict[str, Any]) -> None:
    for name in file.dependency:
        _add_standard(name, files)
    files.setdefault(file.name, file)


def _add_standard(name: str, files: dict[str, Any]) -> None:
    """Add an import that registries take for granted."""
    if name not in files:
        if _GOOGLE_TYPE.fullmatch(name):
            import_module(name.removesuffix(".proto").replace("/", ".") + "_pb2")
        compiled = descriptor_pool.Default().FindFileByName(name).serialized_pb
        _add(FileDescriptorProto.FromString(compiled), files)
