"""A digest of all that a kernel's machine code depends on, and of nothing else.

Paths, comments and the rest of a kernel's module are left out. So are the versions of numba and
LLVM, as stored code needs neither of those that made it.
"""

import functools
import hashlib
import os
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np


def fingerprint(function: Callable[..., Any], signature: str, target: str) -> str:
    """Digest a function with the kernels and constants that it reaches."""
    parts = [_toolchain(), signature, target, *_describe(function, (), [])]
    return hashlib.blake2b("\0".join(parts).encode(), digest_size=16).hexdigest()


@functools.cache
def _toolchain() -> str:
    """Describe Python's bytecode, numba's settings and this package, which generates code too."""
    source = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
    debugging = [os.environ.get(name) for name in ("NUMBA_OPT", "NUMBA_BOUNDSCHECK")]
    return f"{sys.implementation.cache_tag} {debugging} {hashlib.blake2b(source).hexdigest()}"


def _describe(value: Any, names: tuple[str, ...], seen: list[Any]) -> Iterator[str]:
    """`names` are those in the code that uses the value: any may be an attribute of a module."""
    if type(value).__module__ == __package__:
        value = value.__wrapped__
    if isinstance(value, FunctionType) and not value.__module__.startswith("numpy"):
        yield from _describe_function(value, seen)
    elif isinstance(value, ModuleType):
        yield value.__name__
        for name in names:
            if name in vars(value) and value.__name__.partition(".")[0] not in ("math", "numpy"):
                rest = tuple(other for other in names if other != name)
                yield from _describe(vars(value)[name], rest, seen)
    elif isinstance(value, CodeType):
        yield repr((value.co_code, value.co_names, value.co_argcount))
        yield from _describe(value.co_consts, names, seen)
    elif isinstance(value, np.ndarray):
        yield f"{value.dtype} {value.shape} {hashlib.blake2b(value.tobytes()).hexdigest()}"
    elif isinstance(value, np.generic):
        yield f"{value.dtype} {value.item()!r}"
    elif isinstance(value, tuple):
        yield f"{len(value)} {getattr(value, '_fields', '')}"
        for item in value:
            yield from _describe(item, names, seen)
    elif isinstance(value, type):
        members = getattr(value, "_fields", None) or getattr(value, "__members__", "")
        yield f"{value.__qualname__} {members} {getattr(value, '_field_defaults', '')}"
    else:
        yield getattr(value, "__name__", None) or repr(value)


def _describe_function(function: FunctionType, seen: list[Any]) -> Iterator[str]:
    if function in seen:
        yield f"function {seen.index(function)}"
        return
    seen.append(function)
    code = function.__code__
    names = tuple(dict.fromkeys(_names(code)))
    used = [function.__globals__[name] for name in names if name in function.__globals__]
    used += [cell.cell_contents for cell in function.__closure__ or ()]
    parameters = code.co_varnames[: code.co_argcount]
    yield from _describe((code, parameters, function.__defaults__, *used), names, seen)


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)
