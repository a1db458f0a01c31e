"""Values that connectors have to encode, as JSON has no type for them."""

import re
from base64 import b64decode
from contextlib import suppress
from typing import Any

_DECIMAL = "org.apache.kafka.connect.data.Decimal"
_MAIL_HEADER = re.compile(r"From |[A-Za-z][A-Za-z0-9-]*:")


def decode_bytes(schema: Any, value: Any) -> Any:
    """Decode what Kafka Connect's JSON converter wrote as base64, as its schema tells.

    >>> decode_bytes({"type": "array", "items": {"type": "bytes"}}, ["aGk="])
    ['hi']
    """
    # A value that does not fit its schema stays as it is.
    with suppress(ValueError, TypeError, KeyError, ArithmeticError, RecursionError):
        match schema, value:
            case {"type": "bytes"}, str() if schema.get("name") == _DECIMAL:
                unscaled = int.from_bytes(b64decode(value, validate=True), signed=True)
                return unscaled / 10.0 ** int(schema["parameters"]["scale"])
            case {"type": "bytes"}, str():
                return _text(value)
            case {"type": "array"}, list():
                return [decode_bytes(schema["items"], item) for item in value]
            case {"type": "struct"}, dict():
                fields = {field["field"]: field for field in schema["fields"]}
                return {name: decode_bytes(fields.get(name), part) for name, part in value.items()}
    return value


def decode_mail(value: Any) -> Any:
    """Return the raw mail that a value holds in base64, or else the value. It needs no schema."""
    if isinstance(value, str):
        with suppress(ValueError):
            if _MAIL_HEADER.match(text := _text(value)) and "\n" in text:
                return text
    return value


def from_extended_json(value: Any) -> Any:
    """Return the number or the text in one of MongoDB's wrappers, or else the value.

    >>> from_extended_json({"$numberLong": "1"})
    1
    """
    with suppress(ValueError):
        match value:
            case {"$numberLong": str(digits)} | {"$numberInt": str(digits)} if len(digits) <= 20:
                return int(digits)
            case {"$numberDouble": str(digits)} | {"$numberDecimal": str(digits)}:
                return float(digits)
            case {"$binary": str(encoded), "$type": "00"} | {
                "$binary": {"base64": str(encoded), "subType": "00"}
            }:
                return _text(encoded)
    return value


def _text(encoded: str) -> str:
    return b64decode(encoded, validate=True).decode(errors="surrogateescape")
