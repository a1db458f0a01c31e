"""From a record's bytes to an object, or to the reason why it holds none."""

import json
from contextlib import suppress
from enum import StrEnum
from typing import Any, Protocol

from driftline.events.connect import from_extended_json
from driftline.events.limits import MAX_RECORD_BYTES

# Confluent's framing: a zero byte, then the schema's id in four bytes.
_FRAME_MARK = b"\0"
_FRAME_BYTES = 5


class Reason(StrEnum):
    """Why a record became a dead letter."""

    TOMBSTONE = "tombstone"
    TOO_LARGE = "too_large"
    NOT_UTF8 = "not_utf8"
    INVALID_JSON = "invalid_json"
    TOO_DEEP = "too_deep"
    NOT_AN_OBJECT = "not_an_object"
    NO_CONTENT = "no_content"
    UNKNOWN_SCHEMA = "unknown_schema"
    INVALID_BODY = "invalid_body"


class Unreadable(Exception):
    """A record is no event. The message names the cause and the remedy."""

    def __init__(self, reason: Reason, detail: str) -> None:
        super().__init__(detail)
        self.reason = reason


class Schemas(Protocol):
    """A schema registry, as far as reading needs one."""

    def decode(self, schema_id: int, body: bytes) -> Any:
        """Return a record's value in JSON's types.

        Only a fault of the record raises `Unreadable`. An outage raises something else.
        """


def decode_object(value: bytes | None, schemas: Schemas | None = None) -> dict[str, Any]:
    """Return the object in a record, or raise `Unreadable`."""
    if value is None:
        raise Unreadable(Reason.TOMBSTONE, "the record has no value")
    if len(value) > MAX_RECORD_BYTES:
        raise Unreadable(
            Reason.TOO_LARGE, f"larger than {MAX_RECORD_BYTES >> 20} MiB; cut its content"
        )
    is_framed = value.startswith(_FRAME_MARK) and len(value) >= _FRAME_BYTES
    return as_object(_decode_framed(value, schemas) if is_framed else decode_json(value))


def as_object(document: Any, *, extended: bool = False) -> dict[str, Any]:
    """Return a decoded value that is an object, or a string that holds one as (Extended) JSON."""
    if isinstance(document, str):
        with suppress(Unreadable):
            document = _parse(document, _EXTENDED if extended else _LENIENT)
    if not isinstance(document, dict):
        raise Unreadable(Reason.NOT_AN_OBJECT, 'readable, but no object such as {"text": "..."}')
    return document


def decode_json(value: bytes) -> Any:
    """Return any JSON value, or raise `Unreadable`."""
    try:
        return _parse(value.decode("utf-8-sig"), _LENIENT)
    except UnicodeDecodeError as error:
        detail = f"byte {error.start} is not UTF-8; {_ADVICE}"
        raise Unreadable(Reason.NOT_UTF8, detail) from None


def _decode_framed(value: bytes, schemas: Schemas | None) -> Any:
    schema_id, body = int.from_bytes(value[1:_FRAME_BYTES]), value[_FRAME_BYTES:]
    try:
        if schemas is None or body.startswith(b"{"):
            return as_object(decode_json(body))
    except Unreadable as error:
        if schemas is None and body.startswith(b'{"'):
            raise
        if schemas is None:
            raise Unreadable(
                error.reason if error.reason is Reason.NOT_UTF8 else Reason.INVALID_JSON,
                f"it has Schema Registry framing, with schema {schema_id}, and is not JSON; "
                "give the worker --schema-registry URL to read Avro and Protobuf",
            ) from None
    return schemas.decode(schema_id, body)


def _parse(text: str, decoder: json.JSONDecoder) -> Any:
    try:
        return decoder.decode(text)
    except json.JSONDecodeError as error:
        detail = f"not JSON ({error.msg}: character {error.pos}); {_ADVICE}"
        raise Unreadable(Reason.INVALID_JSON, detail) from None
    except RecursionError:
        raise Unreadable(Reason.TOO_DEEP, "nested too deeply; flatten it") from None


def _parse_integer(digits: str) -> int | float:
    # Python refuses to convert very long integers, as that takes quadratic time.
    return int(digits) if len(digits) < 300 else float(digits)


# Unlike msgspec, json accepts NaN, lone surrogates and raw control characters.
_LENIENT = json.JSONDecoder(strict=False, parse_int=_parse_integer)
_EXTENDED = json.JSONDecoder(strict=False, parse_int=_parse_integer, object_hook=from_extended_json)
_ADVICE = "send one UTF-8 JSON object, not Avro or another format"
