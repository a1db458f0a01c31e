"""The types of a kernel's arguments, which choose its machine code."""

from collections.abc import Iterator
from typing import Any

import numpy as np


def signature(value: Any) -> str:
    """Describe a value as far as the code that reads it depends on it."""
    if isinstance(value, np.ndarray):
        flags = value.flags
        return f"array({value.dtype.str}, {value.ndim}, {flags.c_contiguous}, {flags.writeable})"
    if isinstance(value, tuple):
        return f"{getattr(value, '_fields', '')}({', '.join(map(signature, value))})"
    return "None" if value is None else number_type(value).name


def number_type(value: Any) -> np.dtype[Any]:
    """Return the type that a number has in a kernel."""
    if isinstance(value, np.bool_ | np.integer | np.floating):
        return value.dtype
    for kind in (bool, int, float):
        if isinstance(value, kind):
            return np.dtype(kind)
    raise TypeError(
        f"A kernel cannot take a {type(value).__name__}. Give arrays, numbers, None or tuples."
    )


def expectations(value: Any) -> Iterator[Any]:
    """Yield the classes and dtypes that `entry` holds later arguments against, in its order."""
    yield type(value)
    if isinstance(value, np.ndarray):
        yield value.dtype
    elif isinstance(value, tuple):
        for item in value:
            yield from expectations(item)
