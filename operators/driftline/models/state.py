"""A model's state as named arrays, and the checks that make a stored one safe to use."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

Array = NDArray[Any]
State = dict[str, Array]


def require(condition: object, name: str, fault: str) -> None:
    """Refuse a stored array that fails a condition."""
    if not condition:
        raise ValueError(f"The model's {name!r} {fault}.")


def read(
    state: State,
    name: str,
    dtype: DTypeLike,
    shape: tuple[int | None, ...],
    low: float = -1e150,
    high: float = 1e150,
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
    in_range = not array.size or (low <= float(array.min()) and float(array.max()) <= high)
    require(in_range, name, f"has values outside {low:g} to {high:g}")
    return np.array(array, order="C")


def has_evidence(table: Array, features: Array) -> Array:
    """Tell which features were learned, of a table whose first column is their evidence."""
    evidence: Array = table[features, 0]
    return evidence > 0


def _touched_rows(table: Array) -> Array:
    return np.flatnonzero(table[:, 0] > 0).astype(np.uint32)


def with_column(table: Array, position: int) -> Array:
    """Insert a column of zeros. Untouched rows are not written, so they still take no memory."""
    touched = _touched_rows(table)
    wider = np.zeros((len(table), table.shape[1] + 1), table.dtype)
    wider[touched] = np.insert(table[touched], position, 0, axis=1)
    return wider


def write_table(name: str, table: Array) -> State:
    """Return the touched rows of a table with a row for each feature."""
    touched = _touched_rows(table)
    return {f"{name}.features": touched, f"{name}.table": table.take(touched, axis=0)}


def read_table(state: State, name: str, dtype: DTypeLike, shape: tuple[int, int]) -> Array:
    """Undo `write_table`."""
    touched = read_features(state, f"{name}.features", shape[0])
    rows = read(state, f"{name}.table", dtype, (len(touched), shape[1]))
    require((rows[:, 0] > 0).all(), f"{name}.table", "has a feature without evidence")
    table = np.zeros(shape, dtype)
    table[touched] = rows
    return table


def read_features(state: State, name: str, n_features: int) -> Array:
    """Return feature indices, which are stored in ascending order."""
    features = read(state, name, np.uint32, (None,), 0, n_features - 1)
    require((features[1:] > features[:-1]).all(), name, "is not in ascending order")
    return features
