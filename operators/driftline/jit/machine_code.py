"""The processor that kernels are compiled for, and how their code becomes a Python function."""

import ctypes
import functools
from collections.abc import Callable, Iterable
from typing import Any

import llvmlite.binding as llvm
from numpy._core._multiarray_umath import _ARRAY_API  # type: ignore[import-not-found]

# What x86-64-v3 adds to the first x86-64, as LLVM names it. Servers have had it since about 2015.
_LEVEL_3 = (
    *("avx", "avx2", "bmi", "bmi2", "cx16", "f16c", "fma", "lzcnt", "movbe", "popcnt", "sahf"),
    *("sse3", "sse4.1", "sse4.2", "ssse3", "xsave"),
)
_METH_VARARGS = 1


class _MethodDef(ctypes.Structure):
    _fields_ = (
        ("name", ctypes.c_char_p),
        ("address", ctypes.c_void_p),
        ("flags", ctypes.c_int),
        ("doc", ctypes.c_char_p),
    )


_new_function = ctypes.PYFUNCTYPE(
    ctypes.py_object, ctypes.POINTER(_MethodDef), ctypes.py_object, ctypes.c_void_p
)(("PyCFunction_NewEx", ctypes.pythonapi))
_loaded: dict[str, _MethodDef] = {}


def target() -> str:
    """Name what code must have been compiled for to run in this process."""
    return f"{llvm.get_process_triple()} {processor()} {object.__basicsize__}"


@functools.cache
def processor() -> str:
    """Name a family of processors and not this model, so that a build runs on other machines."""
    if not llvm.get_process_triple().startswith("x86_64"):
        return "generic"
    features = llvm.get_host_cpu_features()
    return "x86-64-v3" if all(map(features.get, _LEVEL_3)) else "x86-64"


def target_machine() -> Any:
    """Return a code generator. It fuses a product and a sum only under fastmath."""
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    return llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine(
        cpu=processor(), opt=3, codemodel="jitdefault", jit=True
    )


def load(code: bytes, name: str, expectations: Iterable[Any]) -> Callable[..., Any]:
    """Link an object file into this process, and return its function `name`: see `entry`."""
    if name not in _loaded:
        linker = _linker()
        linker.add_object_file(llvm.ObjectFileRef.from_data(code))
        linker.finalize_object()
        _loaded[name] = _MethodDef(name.encode(), linker.get_function_address(name), _METH_VARARGS)
    bound = (_ARRAY_API, NotImplemented, *expectations)
    function: Callable[..., Any] = _new_function(_loaded[name], bound, None)
    return function


@functools.cache
def _linker() -> Any:
    # numba's code means the class itself by this name, where Python exports a pointer to it.
    llvm.add_symbol("PyExc_RuntimeError", id(RuntimeError))
    return llvm.create_mcjit_compiler(llvm.parse_assembly(""), target_machine())
