"""The one way that kernels are compiled."""

import inspect
import zlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

# No fastmath: reordered float operations would let replicas on different CPUs drift apart.
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy"}


def kernel(function: Function) -> Function:
    """Compile a function on first use, and cache it on disk if any cache folder is writable."""
    # numba notices changes only in a kernel's own file, not in the kernels and constants that it
    # takes from its neighbours. The cache file is named after the function, so put them in there.
    function.__qualname__ += f"_{_checksum(Path(inspect.getfile(function)).parent):08x}"
    try:
        return cast(Function, numba.njit(cache=True, **_OPTIONS)(function))
    except RuntimeError:
        return cast(Function, numba.njit(**_OPTIONS)(function))


@cache
def _checksum(folder: Path) -> int:
    return zlib.crc32(b"".join(path.read_bytes() for path in sorted(folder.glob("*.py"))))
