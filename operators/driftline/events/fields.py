"""How the fields of a user's own JSON map onto an event's."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from driftline.errors import SettingsError
from driftline.events.connect import from_extended_json
from driftline.events.records import Headers

if TYPE_CHECKING:
    from driftline.features.spec import FeatureSpec

CONTENT_FIELDS = ("text", "url", "email", "features")
EVENT_FIELDS = (*CONTENT_FIELDS, "label", "id", "feedback", "labeller", "is_report")
PREDICTION_FIELDS = (
    *("id", "prediction", "probabilities", "label", "model_version", "source"),
    *("review", "campaign", "action", "rule", "shadow_rules", "signals", "reasons", "cut"),
)

HEADER = "@header."
_OTHER_FIELDS = "*"

FieldMapping = tuple[tuple[str, str], ...]
"""Pairs of an event field and a source, as `--field` gives them."""


def merge_mappings(first: FieldMapping, second: FieldMapping) -> FieldMapping:
    """Return the first mapping, and the second's sources for the fields that the first lacks."""
    named = {name for name, _ in first}
    pairs = [*first, *(pair for pair in second if pair[0] not in named)]
    return tuple(sorted(pairs, key=lambda pair: pair[0]))


def describe_mapping(mapping: FieldMapping) -> str:
    return " ".join(map("=".join, mapping))


@dataclass(frozen=True)
class EventFormat:
    """How input records are read, and what of them is copied into predictions."""

    fields: FieldMapping = ()
    label_map: Mapping[str, str] = field(default_factory=dict)
    keep: tuple[str, ...] = ()
    """Each is `SOURCE`, or `NAME=SOURCE` to copy it under another name."""
    all_feedback: bool = False
    keep_headers: tuple[str, ...] = ()
    envelope: str | None = None
    plain_topics: frozenset[str] = frozenset()
    """Topics in Driftline's own JSON. Of the settings above, only what is kept applies to them."""
    stored: FieldMapping = ()
    """The model's own mapping. It yields to `fields`, and falls back to the standard names."""
    signal_sources: tuple[str, ...] = ()
    """The model's own too, as `FeatureSpec` gives them."""

    def __post_init__(self) -> None:
        for name, source in self.mapping:
            if name not in EVENT_FIELDS or not source:
                raise SettingsError(
                    f"--field {name + '=' + source!r} is not FIELD=SOURCE. FIELD is one of "
                    f"{', '.join(EVENT_FIELDS)}, and SOURCE is your name for it, as in text=body."
                )
        for name, source in self.kept.items():
            if not (name and source):
                raise SettingsError(f"--keep {name + '=' + source!r} is not SOURCE or NEW=SOURCE.")
            if name in PREDICTION_FIELDS:
                raise SettingsError(
                    f"--keep {name} would replace a prediction's own field {name!r}. Copy it under "
                    f"another name: --keep sent_{name}={source}."
                )

    def over(self, stored: FieldMapping) -> "EventFormat":
        return replace(self, stored=stored)

    def with_entities(self, features: "FeatureSpec") -> "EventFormat":
        return replace(self, signal_sources=features.signal_sources)

    @cached_property
    def mapping(self) -> FieldMapping:
        return merge_mappings(self.fields, self.stored)

    @cached_property
    def fallbacks(self) -> frozenset[str]:
        """The fields that are read from their standard name where their sources have no value."""
        named = {name for name, _ in self.fields} | {a for a, b in self.stored if a == b}
        return frozenset(name for name, _ in self.stored) - named

    @cached_property
    def kept(self) -> dict[str, str]:
        """The source of each field that is copied into predictions, by its name there."""
        return {entry.partition("=")[0]: entry.split("=", 1)[-1] for entry in self.keep}

    def describe(self) -> dict[str, str]:
        """Return, by flag, the settings that decide what is learned. Defaults are left out.

        Formats that differ only in the order of unrelated flags have one description.

        >>> EventFormat((("text", "body"), ("id", "@key")), {"junk": "spam"}).describe()
        {'--field': 'text=body id=@key', '--label-map': 'junk=spam'}
        """
        mapped = {name: found for name, found in self.sources().items() if found != [name]}
        flags = {
            "--field": " ".join(f"{name}={one}" for name, found in mapped.items() for one in found),
            "--label-map": " ".join(f"{old}={new}" for old, new in sorted(self.label_map.items())),
            "--labels-are": "feedback" if self.all_feedback else "",
            "--envelope": self.envelope,
        }
        return {flag: value for flag, value in flags.items() if value}

    def sources(self, *, fallbacks: bool = True) -> dict[str, list[str]]:
        """Return where each event field is read from."""
        pairs = [*self.mapping, *((name, name) for name in self.fallbacks if fallbacks)]
        return {
            name: [source for target, source in pairs if target == name] or [name]
            for name in EVENT_FIELDS
        }

    def with_other_fields(self, document: dict[str, Any]) -> dict[str, Any]:
        """For `--field features=*`, add under that name the fields that nothing else reads."""
        if self._taken_names is None or _OTHER_FIELDS in document:
            return document
        others = {name: value for name, value in document.items() if name not in self._taken_names}
        if self.envelope:  # Debezium's own fields, such as __ts_ms, change with every update.
            others = {name: value for name, value in others.items() if not name.startswith("__")}
        return document | {_OTHER_FIELDS: others or None}

    @cached_property
    def _taken_names(self) -> set[str] | None:
        if ("features", _OTHER_FIELDS) not in self.mapping:
            return None
        sources = [source for found in self.sources().values() for source in found]
        sources += self.signal_sources
        return {*sources, *(source.partition(".")[0] for source in sources)}

    def renamed(self, document: dict[str, Any]) -> dict[str, Any]:
        """Return the document with its mapped fields moved to the names that events use."""
        document = self.with_other_fields(document)
        moved = {source for _, source in self.fields}
        renamed = {name: value for name, value in document.items() if name not in moved}
        for name, sources in self.sources().items():
            if (value := gather(name, sources, document, None, ())) is not None:
                renamed[name] = value
        return renamed


def gather(
    name: str, sources: list[str], document: dict[str, Any], key: bytes | None, headers: Headers
) -> Any:
    """Return an event field's value from all of its sources, making the best of odd types."""
    values = {source: look_up(source, document, key, headers) for source in sources}
    found = {source: value for source, value in values.items() if value is not None}
    if name != "features":
        # Data frames write NaN for an empty cell.
        found = {source: value for source, value in found.items() if value == value}
    if not found:
        return None
    if name in ("text", "email"):
        return "\n".join(_strings_in(found))
    if name == "url":
        urls = list(_strings_in(found))
        return urls[0] if len(urls) == 1 else urls
    if name == "features":
        return _named_values(found)
    first = next((value for value in found.values() if value != ""), "")
    return from_extended_json(first) if name == "label" else first


def look_up(source: str, document: dict[str, Any], key: bytes | None, headers: Headers) -> Any:
    """Return the value at a field name, a dotted path, `@key` or `@header.NAME`, or None.

    >>> look_up("meta.tags.1", {"meta": {"tags": ["a", "b"]}}, None, ())
    'b'
    """
    if source in document:
        return document[source]
    if source == "@key":
        return _text(key)
    if source.startswith(HEADER):
        return _text(dict(headers).get(source.removeprefix(HEADER)))
    value: Any = document
    for step in source.split("."):
        if isinstance(value, dict):
            value = value.get(step)
        elif isinstance(value, list) and step.isdecimal() and int(step) < len(value):
            value = value[int(step)]
        else:
            return None
    return value


def _strings_in(value: Any) -> Iterator[str]:
    """Yield every scalar within a JSON value as text, in order."""
    stack = [value]
    while stack:
        value = stack.pop()
        if isinstance(value, dict):
            stack.extend(reversed(value.values()))
        elif isinstance(value, list):
            stack.extend(reversed(value))
        elif value is not None and value == value:
            yield str(value)


def _named_values(values: dict[str, Any]) -> dict[str, Any]:
    named: dict[str, Any] = {}
    for source, value in values.items():
        if isinstance(value, list):
            named |= {f"{source}.{index}": item for index, item in enumerate(value)}
        else:
            named |= value if isinstance(value, dict) else {source: value}
    return named


def _text(raw: bytes | None) -> str | None:
    return None if raw is None else raw.decode(errors="replace")
