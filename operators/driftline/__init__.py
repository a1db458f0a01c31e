"""Driftline: online spam and URL classification on Kafka."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from driftline.errors import DriftlineError
    from driftline.estimator.model import Model, load_model
    from driftline.features.transformers import (
        EmailFeaturizer,
        EventFeaturizer,
        TextFeaturizer,
        URLFeaturizer,
        ValueFeaturizer,
    )
    from driftline.models.blend import Blend
    from driftline.models.iis import IIS, IISClassifier
    from driftline.models.lslda import LSLDA

__all__ = [
    "IIS",
    "LSLDA",
    "Blend",
    "DriftlineError",
    "EmailFeaturizer",
    "EventFeaturizer",
    "IISClassifier",
    "Model",
    "TextFeaturizer",
    "URLFeaturizer",
    "ValueFeaturizer",
    "load_model",
]

_HOMES = dict.fromkeys(__all__, "features.transformers") | {
    "Blend": "models.blend",
    "DriftlineError": "errors",
    "IIS": "models.iis",
    "IISClassifier": "models.iis",
    "LSLDA": "models.lslda",
    "Model": "estimator.model",
    "load_model": "estimator.model",
}


def __getattr__(name: str) -> Any:
    # River takes seconds to import, which `driftline --help` should not pay.
    if name not in _HOMES:
        raise AttributeError(f"module 'driftline' has no attribute {name!r}")
    return getattr(import_module(f"driftline.{_HOMES[name]}"), name)
