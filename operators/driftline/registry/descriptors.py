"""Protobuf schemas as file descriptors. Some registries serve them compiled, others as source."""

import base64
import re
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

# Importing this puts Google's and Confluent's standard types into the default pool.
from confluent_kafka.schema_registry import protobuf as _standard_types  # noqa: F401
from google.protobuf import descriptor_pool
from google.protobuf.descriptor_pb2 import FileDescriptorProto, FileDescriptorSet
from grpc_tools import protoc

_BASE64 = re.compile(r"[A-Za-z0-9+/]+=*")
_STANDARD_IMPORT = re.compile(r"""import\s+(?:\w+\s+)?["']((?:google|confluent)/[^"']+)""")
_OWN_NAME = "driftline-schema.proto"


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
        source.write_text(text, "utf-8")
        known.write_bytes(FileDescriptorSet(file=files.values()).SerializeToString())
        flags = [f"-I{folder}", f"--descriptor_set_in={known}", f"--descriptor_set_out={result}"]
        if protoc.main(["protoc", *flags, str(source)]):
            raise ValueError("protoc refuses it, for the reason above")
        return FileDescriptorSet.FromString(result.read_bytes()).file[0]


def _add(file: Any, files: dict[str, Any]) -> None:
    for name in file.dependency:
        _add_standard(name, files)
    files.setdefault(file.name, file)


def _add_standard(name: str, files: dict[str, Any]) -> None:
    """Add an import that registries take for granted."""
    if name not in files:
        compiled = descriptor_pool.Default().FindFileByName(name).serialized_pb
        _add(FileDescriptorProto.FromString(compiled), files)
