"""Reads a few fields or dotted paths out of many JSON objects, and builds nothing else of them."""

import sys
from collections.abc import Sequence
from contextlib import suppress
from operator import attrgetter
from typing import Any

import msgspec


class Picker:
    """Gives what `fields.look_up` would, at a tenth of the cost of decoding each object."""

    def __init__(self, sources: Sequence[str]) -> None:
        self._sources = sources
        self._decode = None
        paths = [*([source] for source in sources), *(source.split(".") for source in sources)]
        with suppress(ValueError):  # A struct's keys cannot hold quotes or control characters.
            self._decode = msgspec.json.Decoder(_struct(paths)).decode

    def columns(self, values: list[Any]) -> dict[str, list[Any]] | None:
        """Return each source's values, or None if any object needs a closer look."""
        if self._decode is None:
            return None
        try:
            objects = list(map(self._decode, values))
            return {source: _column(source, objects) for source in self._sources}
        except (ValueError, TypeError, RecursionError):
            return None


def _struct(paths: list[list[str]]) -> Any:
    names = {_attribute(first): first for first, *_ in paths}
    fields = []
    for attribute, name in names.items():
        below = [rest for first, *rest in paths if first == name]
        if any(below) and not all(below):
            raise ValueError("One source lies within another.")
        fields.append((attribute, _struct(below) | None if all(below) else Any, None))
    return msgspec.defstruct("Picked", fields, rename=names, gc=False)


def _column(source: str, objects: list[Any]) -> list[Any]:
    whole_names = list(map(attrgetter(_attribute(source)), objects))
    if "." not in source:
        return whole_names
    for attribute in map(_attribute, source.split(".")):
        try:
            objects = list(map(attrgetter(attribute), objects))
        except AttributeError:  # Some have None in place of an object.
            objects = [getattr(each, attribute, None) for each in objects]
    if whole_names.count(None) == len(objects):
        return objects
    return [path if name is None else name for name, path in zip(whole_names, objects, strict=True)]


def _attribute(name: str) -> str:
    return sys.intern("at_" + name.encode(errors="surrogatepass").hex())
