"""The settings that shape a model, and how a user's overrides are held against them."""

import math
from collections.abc import Mapping
from typing import Any

import msgspec
from msgspec.structs import asdict, replace

from driftline.errors import DriftlineError, SettingsError
from driftline.features.spec import FeatureSpec
from driftline.models.spec import ModelSpec

FOLD_VERSION = 1
MIN_FPR = 0.0001
MAX_LABEL_CAPACITY = 5_000_000
LIVE = ("max_fpr", "benign", "label_window", "label_capacity")


class NewerFormat(DriftlineError):
    """Something was written by a later release. Skipping it would fork the model."""

    def __init__(self, what: str, found: int, known: int) -> None:
        super().__init__(
            f"{what} has version {found}, but this release of Driftline knows only up to "
            f"version {known}. Upgrade Driftline."
        )


class Settings(msgspec.Struct, frozen=True):
    """All that the fold needs besides the log. A `max_fpr` or `label_window` of 0 means off."""

    model: ModelSpec = ModelSpec()
    features: FeatureSpec = FeatureSpec()
    fold_version: int = FOLD_VERSION
    max_fpr: float = 0.0
    benign: str = ""
    label_window: float = 0.0
    label_capacity: int = 200_000

    @property
    def n_features(self) -> int:
        return 1 << self.features.bits

    def options(self) -> dict[str, object]:
        """Return the settings that have a flag, under the names of `Overrides`."""
        return asdict(self.model) | {name: getattr(self, name) for name in LIVE}

    def check(self) -> None:
        """Raise `ValueError` if a value is out of range, or `NewerFormat`."""
        if self.fold_version > FOLD_VERSION:
            raise NewerFormat("The model's fold", self.fold_version, FOLD_VERSION)
        if self.features.version > FeatureSpec().version:
            raise NewerFormat("The featurizer", self.features.version, FeatureSpec().version)
        self.model.check()
        self.features.check()
        if self.max_fpr and not MIN_FPR <= self.max_fpr <= 0.5:
            raise ValueError(
                f"--max-fpr is a share from {MIN_FPR} to 0.5, such as 0.005, or 0 for no budget; "
                f"got {self.max_fpr}"
            )
        if self.max_fpr and not self.benign:
            raise ValueError("--max-fpr needs --benign LABEL, the label of the good events")
        if not 0 <= self.label_window < math.inf:
            raise ValueError(f"--label-window is 0 or more seconds; got {self.label_window}")
        if not 1 <= self.label_capacity <= MAX_LABEL_CAPACITY:
            raise ValueError(
                f"--label-capacity is from 1 to {MAX_LABEL_CAPACITY:,}; got {self.label_capacity}"
            )


class Overrides(msgspec.Struct, frozen=True, omit_defaults=True):
    """The settings that a user named. None leaves one to the pipeline, or to its default."""

    model: str | None = None
    solver: str | None = None
    beta: float | None = None
    ridge: float | None = None
    max_fpr: float | None = None
    benign: str | None = None
    label_window: float | None = None
    label_capacity: int | None = None

    def given(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if value is not None}

    def live(self) -> "Overrides":
        """Return the overrides that may change once a model exists."""
        return Overrides(**{name: getattr(self, name) for name in LIVE})

    def applied_to(self, settings: Settings) -> Settings:
        """Return the settings with these overrides made, or raise `SettingsError`."""
        live = self.live().given()
        shaping = {name: value for name, value in self.given().items() if name not in live}
        chosen = replace(settings, model=replace(settings.model, **shaping), **live)
        try:
            chosen.check()
        except ValueError as error:
            raise SettingsError(f"{str(error).rstrip('.')}.") from None
        return chosen

    def check(self) -> None:
        """Raise `SettingsError` for a value that no pipeline could have."""
        model = self.model or ("iis" if self.solver in ("exact", "iterative") else "lslda")
        self.applied_to(Settings(ModelSpec(model), benign="the pipeline's"))

    def require(self, owner: str, *accepted: Settings) -> None:
        """Raise `SettingsError` unless each choice agrees with one of the accepted settings."""
        for name, value in self.given().items():
            stored = [settings.options()[name] for settings in accepted]
            if value not in stored:
                flag = "--" + name.replace("_", "-")
                way_out = "change it with `driftline set`" if name in LIVE else "start a new one"
                raise SettingsError(
                    f"{owner} has {flag} {stored[0]!r}, but {flag} {value!r} was given. "
                    f"Leave out {flag} to adopt the stored value, or {way_out}."
                )


def describe_options(values: Mapping[str, object]) -> str:
    return ", ".join(f"{name}={value!r}" for name, value in values.items())
