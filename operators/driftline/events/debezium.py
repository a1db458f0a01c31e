"""Debezium's change events: the envelope around a table's row, or the row alone."""

import json
from base64 import b64encode
from hashlib import md5
from typing import Any, NamedTuple
from uuid import UUID

from driftline.events.connect import decode_bytes
from driftline.events.decoding import Reason, Unreadable, as_object

UNAVAILABLE = "__debezium_unavailable_value"
"""What stands in an update for a large value that it did not change."""

CREATE, READ, UPDATE, DELETE, TRUNCATE, MESSAGE = "c", "r", "u", "d", "t", "m"
_WITH_A_ROW = (CREATE, READ, UPDATE)
_WITHOUT_A_ROW = (DELETE, TRUNCATE, MESSAGE)

_BYTES = UNAVAILABLE.encode()
_HSTORE = {UNAVAILABLE: UNAVAILABLE}
_AS_TEXT = (UNAVAILABLE, b64encode(_BYTES).decode(), _BYTES.hex())
# Debezium's UnchangedToastedPlaceholder gives each type of column a placeholder of that type.
_PLACEHOLDERS = (
    *_AS_TEXT,
    *([text] for text in _AS_TEXT),
    list(_BYTES),
    [str(UUID(bytes=md5(_BYTES, usedforsecurity=False).digest(), version=3))],
    _HSTORE,
    json.dumps(_HSTORE, separators=(",", ":")),
    [{"key": UNAVAILABLE, "value": UNAVAILABLE}],  # a map, from the Protobuf converter
)

Row = dict[str, Any]


class Change(NamedTuple):
    """One change event. `after` is None for a delete, a truncation and a message."""

    operation: str
    before: Row | None
    after: Row | None


def unwrap(document: dict[str, Any]) -> Change | None:
    """Return the change in a record, with or without the schema wrapper. None if nothing marks one.

    >>> unwrap({"schema": {}, "payload": {"op": "c", "before": None, "after": {"id": 1}}})
    Change(operation='c', before=None, after={'id': 1})
    """
    has_schema = document.keys() == {"schema", "payload"}
    if has_schema:
        if document["payload"] is None:
            return Change(DELETE, None, None)
        document = as_object(decode_bytes(document["schema"], document["payload"]))
    operation = document.get("op")
    if operation in _WITHOUT_A_ROW and document.keys() & {"before", "after", "source"}:
        return Change(operation, None, None)
    if operation in _WITH_A_ROW and document.keys() & {"after", "source"}:
        return _from_envelope(operation, document)
    return flattened(document) if has_schema or document.keys() & {"__op", "__deleted"} else None


def flattened(row: Row) -> Change:
    """Return the change of a row that `ExtractNewRecordState` took out of its envelope."""
    operation = row.get("__op")
    if operation == DELETE or row.get("__deleted") in ("true", True):
        return Change(DELETE, None, None)
    return Change(operation if operation in _WITH_A_ROW else UPDATE, None, row)


def unavailable_in(row: Row) -> list[str]:
    """Return the columns whose value the database left out."""
    return [name for name, value in row.items() if value in _PLACEHOLDERS]


def _from_envelope(operation: str, envelope: dict[str, Any]) -> Change:
    if envelope.get("after") is None:
        raise Unreadable(
            Reason.NO_CONTENT,
            "a change event without the row after it; for MongoDB, set the connector's "
            "capture.mode to change_streams_update_full_with_pre_image",
        )
    # MongoDB's connector sends each document as a string of Extended JSON.
    before = as_object(envelope["before"], extended=True) if envelope.get("before") else None
    after = as_object(envelope["after"], extended=True)
    if before and operation == UPDATE:
        known = {name: value for name, value in before.items() if value not in (None, "", [], {})}
        after = after | {name: known[name] for name in unavailable_in(after) if name in known}
    return Change(operation, before, after)
