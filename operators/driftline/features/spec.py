"""The settings that decide which row an event becomes. They are stored with every model."""

import msgspec

VERSIONS = (1, 2, 3)
NEWEST_VERSION = VERSIONS[-1]
MIN_BITS = 8
MAX_BITS = 24


class FeatureSpec(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Equal specs give equal rows, in every release that knows the version."""

    version: int = 1
    bits: int = 20
    seed: int = 0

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
