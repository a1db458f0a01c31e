"""A model's state as named arrays, and the checks that make a stored one safe to use."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

Array = NDArray[Any]
State = dict[str, Array]


def read(
    state: State,
    name: str,
    dtype: DTypeLike,
    shape: tuple[int | None, ...],
    low: float = -1e200,
    high: float = 1e200,
) -> Array:
    """Return a writable copy of one array. `None` in `shape` allows any length."""
    array = state.get(name)
    if not isinstance(array, np.ndarray):
        raise ValueError(f"The model's state has no array {name!r}.")
    fits = array.ndim == len(shape) and all(
        wanted in (None, found) for wanted, found in zip(shape, array.shape, strict=True)
    )
    if array.dtype != dtype or not fits:
        raise ValueError(
            f"The model's {name!r} is {array.dtype}{list(array.shape)}, "
            f"but should be {np.dtype(dtype)}{list(shape)}."
        )
    # NaN fails both comparisons.
    if array.size and not (low <= float(array.min()) and float(array.max()) <= high):
        raise ValueError(f"The model's {name!r} has values outside {low:g} to {high:g}.")
    return np.array(array, order="C")
