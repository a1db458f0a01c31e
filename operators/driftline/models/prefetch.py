"""A hint that a row of a table will soon be read."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic


def _prefetch(_: Any, table: Any, row: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        array = context.make_array(table)(context, builder, arguments[0])
        place = [context.cast(builder, arguments[1], row, types.intp), cgutils.intp_t(0)]
        address = cgutils.get_item_pointer(context, builder, table, array, place)  # type: ignore[no-untyped-call]
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        hint = builder.module.declare_intrinsic("llvm.prefetch", [cgutils.voidptr_t], kind)
        to_read_as_data_and_keep = [cgutils.int32_t(flag) for flag in (0, 3, 1)]
        builder.call(hint, [builder.bitcast(address, cgutils.voidptr_t), *to_read_as_data_and_keep])
        return context.get_dummy_value()

    return types.void(table, row), generate


#: `prefetch(table, row)` starts to load that row into the cache. Only a kernel can call it.
prefetch: Any = intrinsic(_prefetch)
