"""Avro bodies as JSON's types."""

import io
import json
from collections.abc import Callable, Iterator, Mapping
from decimal import Decimal
from graphlib import CycleError, TopologicalSorter
from typing import Any

import fastavro
from fastavro import _read_py


def avro_decoder(schema: str, imports: Mapping[str, str]) -> Callable[[bytes], Any]:
    """Return a decoder of bodies. `imports` holds each schema after those that it needs."""
    named: dict[str, Any] = {}
    for text in imports.values():
        _parse(text, named)
    parsed = _parse(schema, named)
    # The compiled reader overflows the C stack on a deep value. Python's raises an error.
    read: Any = _read_py.schemaless_reader if _is_recursive(named) else fastavro.schemaless_reader
    needs_conversion = any('"bytes"' in t or '"fixed"' in t for t in (schema, *imports.values()))

    def decode(body: bytes) -> Any:
        value = read(io.BytesIO(body), parsed, None, handle_unicode_errors="replace")
        return _plain(value) if needs_conversion else value

    return decode


def _parse(schema: str, named: dict[str, Any]) -> Any:
    return fastavro.parse_schema(json.loads(schema, object_hook=_without_conversion), named)


def _without_conversion(part: dict[str, Any]) -> dict[str, Any]:
    """Leave times as numbers and UUIDs as text, so that none out of range can spoil a record."""
    if part.get("logicalType") != "decimal":
        part.pop("logicalType", None)
    return part


def _is_recursive(named: dict[str, Any]) -> bool:
    uses = {name: set(_types_in(schema.get("fields", []))) for name, schema in named.items()}
    try:
        TopologicalSorter(uses).prepare()
    except CycleError:
        return True
    return False


def _types_in(part: Any) -> Iterator[str]:
    if isinstance(part, str):
        yield part
    elif isinstance(part, list):
        for member in part:
            yield from _types_in(member)
    elif isinstance(part, dict):
        yield from _types_in([part.get(key) for key in ("type", "items", "values", "fields")])


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _plain(member) for name, member in value.items()}
    if isinstance(value, list):
        return list(map(_plain, value))
    if isinstance(value, bytes):
        return value.decode(errors="surrogateescape")
    return float(value) if isinstance(value, Decimal) else value
