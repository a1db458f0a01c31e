"""Kernels: functions that numba compiles once, and that then run without it.

Importing and starting numba takes longer than all the rest of a short command. So a kernel is
stored as machine code that stands alone, and numba is imported only to compile one that is missing.
"""

import functools
import threading
from collections.abc import Callable
from typing import Any, TypeVar, cast

from driftline.jit import arguments, machine_code, store
from driftline.jit.fingerprint import fingerprint

Function = TypeVar("Function", bound=Callable[..., Any])

_preparing = threading.RLock()


def kernel(function: Function) -> Function:
    """Make a function a kernel, which runs as machine code and without the GIL.

    From Python, give it positional arguments that are arrays, numbers, None or tuples of these.
    It returns the same kinds. It reports a failure in its result, as an exception loses its text.
    """
    return cast(Function, Kernel(function))


def prefetch(table: Any, row: Any) -> None:
    """Hint, in a kernel, that this row of an array will soon be read."""


class Kernel:
    """A function, with machine code for each set of argument types that it has been given."""

    def __init__(self, function: Callable[..., Any]) -> None:
        functools.update_wrapper(self, function)
        self._function = function
        self._variants: list[Callable[..., Any]] = []

    def __call__(self, *values: Any) -> Any:
        for variant in self._variants:
            if (result := variant(*values)) is not NotImplemented:
                return result
        return self._prepare(values)(*values)

    def __reduce__(self) -> str:
        """Copy and pickle by name, as a function does."""
        return self._function.__qualname__

    @property
    def _numba_type_(self) -> Any:
        """What numba takes this for, when another kernel calls it."""
        from driftline.jit import compiler

        return compiler.dispatcher(self._function)._numba_type_

    def _prepare(self, values: tuple[Any, ...]) -> Callable[..., Any]:
        with _preparing:
            key = fingerprint(self._function, arguments.signature(values), machine_code.target())
            name = f"{self._function.__module__}.{self._function.__name__}.{key}"
            code = store.fetch(name, lambda: self._compile(values, name))
            variant = machine_code.load(code, name, arguments.expectations(values))
            self._variants.append(variant)
            return variant

    def _compile(self, values: tuple[Any, ...], name: str) -> bytes:
        from driftline.jit import compiler

        return compiler.compile_kernel(self._function, values, name)
