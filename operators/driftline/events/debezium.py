"""Debezium's change events: the envelope around a table's row."""

from typing import Any, NamedTuple

from driftline.events.decoding import Reason, Unreadable, as_object

UNAVAILABLE = "__debezium_unavailable_value"
"""What stands in an update for a large value that it did not change."""

CREATE, READ, UPDATE, DELETE, TRUNCATE, MESSAGE = "c", "r", "u", "d", "t", "m"
_WITHOUT_A_ROW = (DELETE, TRUNCATE, MESSAGE)

Row = dict[str, Any]


class Change(NamedTuple):
    """One change event. `after` is None for a delete, a truncation and a message."""

    operation: str
    before: Row | None
    after: Row | None


def unwrap(document: dict[str, Any]) -> Change | None:
    """Return the change in a record, with or without the schema wrapper. None if it is no change.

    >>> unwrap({"schema": {}, "payload": {"op": "c", "before": None, "after": {"id": 1}}})
    Change(operation='c', before=None, after={'id': 1})
    """
    if document.keys() == {"schema", "payload"}:
        if document["payload"] is None:
            return Change(DELETE, None, None)
        document = as_object(document["payload"])
    operation = document.get("op")
    if operation in _WITHOUT_A_ROW and document.keys() & {"before", "after", "source"}:
        return Change(operation, None, None)
    if operation not in (CREATE, READ, UPDATE) or not document.keys() & {"after", "source"}:
        return None
    if document.get("after") is None:
        raise Unreadable(
            Reason.NO_CONTENT,
            "a change event without the row after it; for MongoDB, set the connector's "
            "capture.mode to change_streams_update_full_with_pre_image",
        )
    # MongoDB's connector sends each document as a string of JSON.
    before = as_object(document["before"]) if document.get("before") else None
    after = as_object(document["after"])
    if before and operation == UPDATE:
        known = {name: value for name, value in before.items() if value not in (None, "")}
        after = after | {name: known[name] for name in unavailable_in(after) if name in known}
    return Change(operation, before, after)


def unavailable_in(row: Row) -> list[str]:
    """Return the columns whose value the database left out."""
    return [name for name, value in row.items() if value in (UNAVAILABLE, [UNAVAILABLE])]
