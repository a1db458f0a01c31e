"""Avro bodies as JSON's types."""

import io
import json
import math
from collections.abc import Callable, Iterator, Mapping
from decimal import Decimal
from graphlib import CycleError, TopologicalSorter
from typing import Any

import fastavro
from fastavro import _read_py

_WRAPPER = "_DriftlineRoot"
_FOR_EVOLUTION = ("default", "aliases")


def avro_decoder(schema: str, imports: Mapping[str, str]) -> Callable[[bytes], Any]:
    """Return a decoder of bodies. `imports` holds each schema after those that it needs."""
    root = _load(schema)
    if (root.get("type") if isinstance(root, dict) else root) == "bytes":
        return _plain  # Confluent's serializers write such a body without Avro's length.
    named: dict[str, Any] = {}
    for text in imports.values():
        fastavro.parse_schema(_load(text), named)
    # fastavro resolves references only within a record. One of one field adds no bytes.
    wrapper = {"type": "record", "name": _WRAPPER, "fields": [{"name": "root", "type": root}]}
    parsed = fastavro.parse_schema(wrapper, named)
    # The compiled reader overflows the C stack on a deep value. Python's raises an error.
    read: Any = _read_py.schemaless_reader if _is_recursive(named) else fastavro.schemaless_reader
    needs_conversion = any('"bytes"' in t or '"fixed"' in t for t in (schema, *imports.values()))

    def decode(body: bytes) -> Any:
        value = read(io.BytesIO(body), parsed, None, handle_unicode_errors="replace")["root"]
        return _plain(value) if needs_conversion else value

    return decode


def _load(schema: str) -> Any:
    return json.loads(schema, object_hook=_only_encoding)


def _only_encoding(part: dict[str, Any]) -> dict[str, Any]:
    """Drop what is not needed to read a body, as fastavro is stricter about it than producers are.

    Times stay numbers and UUIDs text, so that none out of range can spoil a record.
    """
    unneeded = _FOR_EVOLUTION if _is_valid_decimal(part) else (*_FOR_EVOLUTION, "logicalType")
    return {name: value for name, value in part.items() if name not in unneeded}


def _is_valid_decimal(part: dict[str, Any]) -> bool:
    match part | {"scale": part.get("scale", 0)}:
        case {"logicalType": "decimal", "precision": int(precision), "scale": int(scale)}:
            size = part["size"] if part.get("type") == "fixed" else math.inf
            return scale >= 0 and max(scale, 1) <= precision <= math.log10(2) * (8 * size - 1)
    return False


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
