"""Turns a kernel into an object file that needs only Python, NumPy and the C library."""

import functools
from collections.abc import Callable
from typing import Any

import llvmlite.binding as llvm
import numba
from llvmlite import ir
from numba.core import cgutils, types
from numba.core.compiler_lock import global_compiler_lock
from numba.extending import lower_builtin, type_callable

from driftline.jit import machine_code, prefetch
from driftline.jit.allocator import ALLOCATOR
from driftline.jit.entry import Entry, numba_type

# No fastmath: reordered float operations would let replicas on different CPUs drift apart.
_OPTIONS: dict[str, Any] = {
    "error_model": "numpy",
    "no_cpython_wrapper": True,
    "no_cfunc_wrapper": True,
}


@functools.cache
def dispatcher(function: Callable[..., Any]) -> Any:
    """Return numba's version of a function. It has no wrapper, so only kernels can call it."""
    return numba.njit(**_OPTIONS)(function)


def compile_kernel(function: Callable[..., Any], values: tuple[Any, ...], name: str) -> bytes:
    """Compile a function for arguments like these, as an object file that exports only `name`."""
    signature = tuple(map(numba_type, values))
    with global_compiler_lock:
        dispatcher(function).compile(signature)
        compiled = dispatcher(function).overloads[signature]
        module = llvm.parse_assembly(compiled.library.get_llvm_str())
        for source in (str(Entry(compiled, name).module), ALLOCATOR):
            part = llvm.parse_assembly(source)
            part.triple, part.data_layout = module.triple, module.data_layout
            module.link_in(part)
    module.verify()
    machine = machine_code.target_machine()
    _keep_only(module, name, machine)
    _require_self_contained(module, function.__name__)
    code: bytes = machine.emit_object(module)
    return code


def _keep_only(module: Any, name: str, machine: Any) -> None:
    for symbol in (*module.functions, *module.global_variables):
        if not symbol.is_declaration and symbol.name != name:
            symbol.linkage = "internal"
    passes = llvm.create_new_module_pass_manager()
    # Every slice in a loop counts a reference. Inlined, most of that is seen to do nothing.
    passes.add_always_inliner_pass()
    passes.add_global_dead_code_eliminate_pass()
    passes.add_ipsccp_pass()
    passes.add_dead_arg_elimination_pass()
    passes.add_simplify_cfg_pass()
    passes.add_sroa_pass()  # These two finish the work of a numba that was told not to optimise.
    passes.add_aggressive_dce_pass()
    passes.add_global_dead_code_eliminate_pass()
    passes.run(module, llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options()))


def _require_self_contained(module: Any, kernel: str) -> None:
    for symbol in (*module.functions, *module.global_variables):
        is_numbas = symbol.is_declaration and ("numba" in symbol.name or "NRT_" in symbol.name)
        if is_numbas or symbol.name.startswith("numba.dynamic"):  # an address in this process
            raise TypeError(
                f"The kernel {kernel} needs numba at run time, for {symbol.name}. Use loops in "
                "place of lists, dicts, strings, sorting, random numbers and `a[:] = array`, and "
                "pass large arrays as arguments."
            )


@type_callable(prefetch)  # type: ignore[untyped-decorator]
def _type_prefetch(_: Any) -> Any:
    return lambda table, row: types.void


@lower_builtin(prefetch, types.Array, types.Integer)  # type: ignore[untyped-decorator]
def _lower_prefetch(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    table, row = signature.args
    array = context.make_array(table)(context, builder, arguments[0])
    place = [context.cast(builder, arguments[1], row, types.intp)]
    place += [cgutils.intp_t(0)] * (table.ndim - 1)
    address = cgutils.get_item_pointer(context, builder, table, array, place)
    kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
    hint = builder.module.declare_intrinsic("llvm.prefetch", [cgutils.voidptr_t], kind)
    to_read_as_data_and_keep = [cgutils.int32_t(flag) for flag in (0, 3, 1)]
    builder.call(hint, [builder.bitcast(address, cgutils.voidptr_t), *to_read_as_data_and_keep])
    return context.get_dummy_value()
