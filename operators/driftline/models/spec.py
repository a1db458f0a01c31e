"""Which model to build. Importing this loads no numpy."""

from numbers import Real

import msgspec

SOLVERS = {
    "blend": ("auto", "diagonal"),
    "lslda": ("auto", "full", "dual", "diagonal"),
    "iis": ("auto", "exact", "iterative"),
}
DEFAULT_BETA = 0.9999
DEFAULT_RIDGE = 0.1

# Within these ranges no kernel can overflow. A smaller beta would remember under two events.
_BETA_RANGE = (0.5, 1.0)
_RIDGE_RANGE = (1e-9, 1e9)


class ModelSpec(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The settings that shape a model."""

    model: str = "lslda"
    solver: str = "auto"
    beta: float = DEFAULT_BETA
    ridge: float = DEFAULT_RIDGE

    def check(self) -> None:
        """Raise a `ValueError` that names the wrong value and the allowed ones."""
        _check_choice("model", self.model, tuple(SOLVERS))
        _check_choice(f"solver for {self.model}", self.solver, SOLVERS[self.model])
        _check_range("beta", self.beta, *_BETA_RANGE)
        _check_range("ridge", self.ridge, *_RIDGE_RANGE)


def _check_choice(name: str, value: object, allowed: tuple[str, ...]) -> None:
    if value not in allowed:
        raise ValueError(f"The {name} must be one of {', '.join(allowed)}, not {value!r}.")


def _check_range(name: str, value: object, low: float, high: float) -> None:
    if isinstance(value, bool) or not isinstance(value, Real) or not low <= float(value) <= high:
        raise ValueError(f"{name} must be a number from {low:g} to {high:g}, not {value!r}.")
