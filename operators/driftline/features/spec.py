"""The settings that decide which row an event becomes. They are stored with every model."""

import re

import msgspec

from driftline.mentions import MAX_ENTITIES

VERSIONS = (1, 2, 3)
NEWEST_VERSION = VERSIONS[-1]
MIN_BITS = 8
MAX_BITS = 24

_ENTITY_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]{0,63}")


class FeatureSpec(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Equal specs give equal rows, in every release that knows the version."""

    version: int = 1
    bits: int = 20
    seed: int = 0
    entities: tuple[tuple[str, str], ...] = ()
    """The name and the source of each entity whose signals go with a row, sorted by name."""
    time: str = ""
    """The source of an event's time, if it is not the record's timestamp."""
    hosts_only: bool = False
    """Whether each URL in `url` is read as its host."""

    @property
    def entity_names(self) -> tuple[str, ...]:
        return tuple(name for name, _ in self.entities)

    @property
    def signal_sources(self) -> tuple[str, ...]:
        """The source of each entity, and last that of the time. Empty without entities."""
        return (*dict(self.entities).values(), self.time) if self.entities else ()

    def reads_content_as(self, other: "FeatureSpec") -> bool:
        """Tell whether the rows of the two differ in their signals at most."""
        return msgspec.structs.replace(self, entities=other.entities, time=other.time) == other

    def check(self) -> None:
        """Raise `ValueError` unless this build can make the rows that the spec describes."""
        if self.version not in VERSIONS:
            raise ValueError(
                f"Feature version {self.version} is unknown to this build, whose newest is "
                f"{NEWEST_VERSION}. Upgrade Driftline to the release that made the model."
            )
        if not MIN_BITS <= self.bits <= MAX_BITS:
            raise ValueError(
                f"Feature bits must be from {MIN_BITS} to {MAX_BITS}, but are {self.bits}."
            )
        self._check_entities()

    def _check_entities(self) -> None:
        for name, source in self.entities:
            if not (_ENTITY_NAME.fullmatch(name) and source):
                raise ValueError(
                    f"--entity {name + '=' + source!r} is not NAME=SOURCE. NAME is your own, of "
                    "letters, digits and _, and SOURCE is a field, @link or @from, as in "
                    "user=author.id"
                )
            if self.entity_names.count(name) > 1:
                raise ValueError(f"--entity names {name!r} twice. Give each source its own name")
        if len(self.entities) > MAX_ENTITIES:
            raise ValueError(f"--entity repeats up to {MAX_ENTITIES} times. Leave some out")
