"""What is forwarded of a scored event: all but its label, and with the id that its answer had."""

import json
from typing import Any

from driftline.events.decoding import decode_object
from driftline.events.fields import EventFormat, gather

_TEACHING_FIELDS = ("label", "feedback", "labeller")


class LabelRemover:
    """Removes the fields that teach, under their own names and under those of `--field`."""

    def __init__(self, event_format: EventFormat) -> None:
        sources = event_format.sources()
        self._id_sources = sources["id"]
        self._teaching = {source for name in _TEACHING_FIELDS for source in (name, *sources[name])}

    def record(self, value: bytes, event_id: str) -> tuple[bytes | None, bytes]:
        """Return the key and the value to forward."""
        document = decode_object(value)
        if gather("id", self._id_sources, document, None, ()) in (None, ""):
            # A field whose name is a whole path, or even "@key", is found before anything else.
            document[self._id_sources[0]] = event_id
        for source in self._teaching:
            document.pop(source, None)
            _remove(document, source.split("."))
        key = None if "@key" in self._teaching else event_id.encode()
        text = json.dumps(document, ensure_ascii=False, separators=(",", ":"))
        return key, text.encode(errors="backslashreplace")


def _remove(value: Any, path: list[str]) -> None:
    step, *rest = path
    if isinstance(value, dict) and step in value:
        if rest:
            _remove(value[step], rest)
        else:
            del value[step]
    elif isinstance(value, list) and step.isdecimal() and int(step) < len(value):
        if rest:
            _remove(value[int(step)], rest)
        else:
            value[int(step)] = None
