"""Generates the C function through which Python calls a compiled kernel.

It stands in for numba's wrapper, which needs numba at run time and unpickles its constants.
"""

import itertools
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils, types

from driftline.jit.arguments import number_type

_POINTER, _INT, _SIZE = ir.IntType(8).as_pointer(), ir.IntType(32), ir.IntType(64)
_NULL = _POINTER(None)

# From NumPy's C interface: what follows the object header in an array, two of its flags, and the
# places of a class and two functions in its table.
_ARRAY = (_POINTER, _INT, _SIZE.as_pointer(), _SIZE.as_pointer(), _POINTER, _POINTER, _INT)
_CONTIGUOUS, _WRITABLE = 0x1, 0x400
_ARRAY_CLASS, _NEW_ARRAY, _SET_BASE = 2, 93, 282
_EQUAL = 2  # Python's Py_EQ


def numba_type(value: Any) -> Any:
    """Return numba's type for all values that have this one's `arguments.signature`."""
    if isinstance(value, np.ndarray):
        layout = "C" if value.flags.c_contiguous else "A"
        element = numba.from_dtype(value.dtype)
        return types.Array(element, value.ndim, layout, readonly=not value.flags.writeable)
    if isinstance(value, tuple):
        return types.BaseTuple.from_types(tuple(map(numba_type, value)), type(value))
    return types.none if value is None else numba.from_dtype(number_type(value))


class Entry:
    """An LLVM `module` with the function `PyObject *name(PyObject *self, PyObject *arguments)`.

    `self` is a tuple of NumPy's table of functions, the answer to arguments of other types than
    the kernel was compiled for, and then the `arguments.expectations`.
    """

    def __init__(self, compiled: Any, name: str) -> None:
        self._context = context = compiled.target_context
        self.module = context.create_module(name)
        function = ir.Function(self.module, ir.FunctionType(_POINTER, [_POINTER] * 2), name)
        self._self, self._arguments = function.args
        self._builder = builder = ir.IRBuilder(function.append_basic_block())
        self._expectations = itertools.count(2)
        given, returned = compiled.signature.args, compiled.signature.return_type

        values = self._read(types.Tuple(given), self._arguments)
        with builder.if_then(builder.icmp_unsigned("!=", self._call("PyErr_Occurred"), _NULL)):
            builder.ret(_NULL)  # An integer was too large.
        kernel = context.declare_function(self.module, compiled.fndesc)
        thread = self._call("PyEval_SaveThread")
        status, result = context.call_conv.call_function(
            builder, kernel, returned, given, cgutils.unpack_tuple(builder, values, len(given))
        )
        self._call("PyEval_RestoreThread", thread, returns=ir.VoidType())
        with builder.if_then(status.is_error):
            message = f"The kernel {compiled.fndesc.qualname} failed. It may have lacked memory."
            context.get_python_api(builder).err_set_string("PyExc_RuntimeError", message)
            builder.ret(_NULL)
        builder.ret(self._write(types.unliteral(returned), result))

    def _read(self, kind: Any, source: Any) -> Any:
        """Check a Python object, and return it as the kernel takes it."""
        builder = self._builder
        found = self._call("PyObject_Type", source)
        self._call("Py_DecRef", found, returns=ir.VoidType())  # The object keeps it alive.
        self._require(found, self._item(self._self, next(self._expectations)))
        if isinstance(kind, types.Array):
            return self._read_array(kind, source)
        if isinstance(kind, types.BaseTuple):
            self._require(self._call("PyTuple_Size", source, returns=_SIZE), _SIZE(len(kind)))
            items = [self._read(item, self._item(source, at)) for at, item in enumerate(kind)]
            return self._context.make_tuple(builder, kind, items)
        if kind == types.none:
            return self._context.get_dummy_value()
        if kind == types.boolean:
            return builder.trunc(self._call("PyObject_IsTrue", source, returns=_INT), ir.IntType(1))
        if kind == types.int64:
            return self._call("PyLong_AsLongLong", source, returns=_SIZE)
        return self._body(source, self._context.get_value_type(kind))

    def _read_array(self, kind: Any, source: Any) -> Any:
        builder = self._builder
        body = self._body(source, ir.LiteralStructType(_ARRAY))
        data, dimensions, shape, strides, _, dtype, flags = cgutils.unpack_tuple(builder, body)
        expected = self._item(self._self, next(self._expectations))
        equal = self._call("PyObject_RichCompareBool", dtype, expected, _INT(_EQUAL), returns=_INT)
        self._require(equal, _INT(1))
        self._require(dimensions, _INT(kind.ndim))
        wanted = _CONTIGUOUS * (kind.layout == "C") | _WRITABLE * kind.mutable
        self._require(builder.and_(flags, _INT(_CONTIGUOUS | _WRITABLE)), _INT(wanted))

        array = self._context.make_array(kind)(self._context, builder)
        self._context.populate_array(
            array,
            data=builder.bitcast(data, array.data.type),
            shape=[builder.load(builder.gep(shape, [_INT(at)])) for at in range(kind.ndim)],
            strides=[builder.load(builder.gep(strides, [_INT(at)])) for at in range(kind.ndim)],
            itemsize=_SIZE(np.dtype(str(kind.dtype)).itemsize),
            meminfo=None,  # The caller keeps it alive.
        )
        return array._getvalue()

    def _write(self, kind: Any, value: Any) -> Any:
        """Return a new Python object for what the kernel returned, or null after an error."""
        if isinstance(kind, types.Array):
            return self._write_array(kind, value)
        if isinstance(kind, types.Tuple | types.UniTuple):
            items = cgutils.unpack_tuple(self._builder, value, len(kind))
            objects = [self._write(types.unliteral(k), v) for k, v in zip(kind, items, strict=True)]
            form = self._context.insert_const_string(self.module, f"({'N' * len(objects)})")
            build = ir.FunctionType(_POINTER, [_POINTER], var_arg=True)
            callee = cgutils.get_or_insert_function(self.module, build, "Py_BuildValue")
            return self._builder.call(callee, [form, *objects])
        if isinstance(kind, types.NoneType | types.Boolean | types.Integer | types.Float):
            return self._context.get_python_api(self._builder).from_native_value(kind, value)
        raise TypeError(f"A kernel cannot return {kind} to Python. Use arrays, numbers and tuples.")

    def _write_array(self, kind: Any, value: Any) -> Any:
        builder = self._builder
        array = self._context.make_array(kind)(self._context, builder, value)
        shape, strides = (
            cgutils.alloca_once_value(builder, v) for v in (array.shape, array.strides)
        )
        result = self._call_numpy(
            _NEW_ARRAY, _POINTER,
            self._numpy(_ARRAY_CLASS), _INT(kind.ndim), shape, _INT(np.dtype(str(kind.dtype)).num),
            strides, array.data, _INT(0), _INT(_WRITABLE * kind.mutable), _NULL,
        )  # fmt: skip
        memory = builder.bitcast(array.meminfo, _POINTER)
        with (
            builder.if_then(cgutils.is_not_null(builder, result)),
            builder.if_else(cgutils.is_null(builder, memory)) as (of_an_argument, allocated),
        ):
            with of_an_argument:
                self._call("Py_IncRef", self._arguments, returns=ir.VoidType())
                self._call_numpy(_SET_BASE, _INT, result, self._arguments)
            with allocated:
                destructor = ir.FunctionType(ir.VoidType(), [_POINTER])
                release = cgutils.get_or_insert_function(self.module, destructor, "release_array")
                owner = self._call("PyCapsule_New", memory, _NULL, release)
                self._call_numpy(_SET_BASE, _INT, result, owner)
        return result

    def _require(self, found: Any, expected: Any) -> None:
        with self._builder.if_then(self._builder.icmp_unsigned("!=", found, expected), False):
            answer = self._item(self._self, 1)
            self._call("Py_IncRef", answer, returns=ir.VoidType())
            self._builder.ret(answer)

    def _body(self, source: Any, kind: Any) -> Any:
        """Load what follows an object's header."""
        address = self._builder.gep(source, [_SIZE(object.__basicsize__)])
        return self._builder.load(self._builder.bitcast(address, kind.as_pointer()))

    def _item(self, source: Any, position: int) -> Any:
        return self._call("PyTuple_GetItem", source, _SIZE(position))

    def _numpy(self, place: int) -> Any:
        table = self._call("PyCapsule_GetPointer", self._item(self._self, 0), _NULL)
        table = self._builder.bitcast(table, _POINTER.as_pointer())
        return self._builder.load(self._builder.gep(table, [_INT(place)]))

    def _call_numpy(self, place: int, returns: Any, *values: Any) -> Any:
        kind = ir.FunctionType(returns, [value.type for value in values]).as_pointer()
        return self._builder.call(self._builder.bitcast(self._numpy(place), kind), values)

    def _call(self, name: str, *values: Any, returns: Any = _POINTER) -> Any:
        kind = ir.FunctionType(returns, [value.type for value in values])
        return self._builder.call(cgutils.get_or_insert_function(self.module, kind, name), values)
