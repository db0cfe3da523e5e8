"""A compiled kernel as object code that needs no Numba, with one function: ``PyObject *entry(PyObject *arguments)``.

It checks each argument, releases the GIL and runs the kernel. It reads arrays through Python's buffer protocol, so it
depends on no version of NumPy, and it lets Numba write the call, so it follows any change to that convention.
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from functools import reduce
from typing import Any

import llvmlite.binding as llvm
import numba
from llvmlite import ir
from numba import types
from numba.core import cgutils

from .compiler import compile_kernel

_I8, _I32, _I64 = ir.IntType(8), ir.IntType(32), ir.IntType(64)
_POINTER, _SIZES = _I8.as_pointer(), _I64.as_pointer()
_BUFFER = {
    "buf": _POINTER, "obj": _POINTER, "len": _I64, "itemsize": _I64, "readonly": _I32, "ndim": _I32,
    "format": _POINTER, "shape": _SIZES, "strides": _SIZES, "suboffsets": _SIZES, "internal": _POINTER,
}  # fmt: skip
"""``Py_buffer``, which is part of Python's stable ABI."""
_WRITABLE, _FORMAT, _LAYOUTS = 0x1, 0x4, {"A": 0x18, "C": 0x38}
_LETTERS = {"float64": "d", "int64": "lq", "int32": "il", "uint8": "B", "bool": "?"}
_NATIVE = "=<" if sys.byteorder == "little" else "=>"
"""A format may spell out its byte order before its letter."""


def object_code(function: Callable[..., Any], *processors: tuple[str, str]) -> list[bytes]:
    """Compile it once, and write it out for each CPU's name and features."""
    # Numba's own wrapper would call its runtime, and would hold a second copy of the kernel to optimise.
    (compiled,) = compile_kernel(function, no_cpython_wrapper=True).overloads.values()
    entry, kernel = str(_Entry(compiled, function.__name__).module), compiled.library.get_llvm_str()
    target, objects = llvm.Target.from_triple(llvm.get_process_triple()), []
    for cpu, features in processors:
        module = llvm.parse_assembly(entry)
        module.link_in(llvm.parse_assembly(kernel))
        # The older linker may put code and constants gigabytes apart, which the small code model cannot span.
        machine = target.create_target_machine(cpu, features, opt=3, codemodel="jitdefault", jit=True)
        objects.append(machine.emit_object(module))
    return objects


class _Entry:
    def __init__(self, compiled: Any, name: str) -> None:
        self.context = context = compiled.target_context
        self.module = context.create_module(name)
        function = ir.Function(self.module, ir.FunctionType(_POINTER, [_POINTER]), "entry")
        self.builder = builder = ir.IRBuilder(function.append_basic_block())
        self.python = python = context.get_python_api(builder)
        self.refused, self.buffers = function.append_basic_block(), list[Any]()

        kinds, returned = compiled.signature.args, compiled.signature.return_type
        arguments = self.items(function.args[0], kinds)
        callee = context.declare_function(self.module, compiled.fndesc)
        thread = python.save_thread()
        status, result = context.call_conv.call_function(builder, callee, returned, kinds, arguments)
        python.restore_thread(thread)
        self.release()
        with builder.if_then(status.is_error):
            if numba.config.BOUNDSCHECK:
                self.fail("IndexError", f"An index in {name} is out of bounds.")
            else:
                self.fail("RuntimeError", f"{name} raised an error. Set NUMBA_DISABLE_JIT=1 to see it.")
        builder.ret(python.from_native_value(returned, result))

        builder.position_at_end(self.refused)
        self.release()
        self.fail("TypeError", f"The arguments of {name} must have just the types of its annotations.")

    def call(self, name: str, returns: Any, *arguments: Any) -> Any:
        kind = ir.FunctionType(returns, [each.type for each in arguments])
        return self.builder.call(cgutils.get_or_insert_function(self.module, kind, name), arguments)

    def require(self, condition: Any) -> None:
        accepted = self.builder.append_basic_block()
        self.builder.cbranch(condition, accepted, self.refused)
        self.builder.position_at_end(accepted)

    def equal(self, value: Any, constant: int | None) -> Any:
        return self.builder.icmp_signed("==", value, value.type(constant))

    def is_one_of(self, letter: Any, letters: str) -> Any:
        return reduce(self.builder.or_, [self.equal(letter, ord(each)) for each in letters])

    def fail(self, error: str, message: str) -> None:
        """``error`` is a symbol that ``objects.link`` defines."""
        self.python.err_set_string(error, message)
        self.builder.ret(_POINTER(None))

    def release(self) -> None:
        """A buffer that was never filled is all zeros, which Python passes over."""
        for each in self.buffers:
            self.call("PyBuffer_Release", ir.VoidType(), each)

    def items(self, given: Any, kinds: Any) -> list[Any]:
        self.require(self.equal(self.call("PyTuple_Size", _I64, given), len(kinds)))
        return [self.read(self.call("PyTuple_GetItem", _POINTER, given, _I64(i)), each) for i, each in enumerate(kinds)]

    def read(self, given: Any, kind: Any) -> Any:
        if isinstance(kind, types.BaseTuple):
            return self.context.make_tuple(self.builder, kind, self.items(given, kind))
        if isinstance(kind, types.Array):
            return self.array(given, kind)
        if kind == types.float64:
            value = self.call("PyFloat_AsDouble", ir.DoubleType(), given)
        elif kind == types.int64:
            value = self.call("PyLong_AsLongLong", _I64, given)
        else:
            value = self.equal(self.call("PyObject_IsTrue", _I32, given), 1)
        self.require(self.equal(self.call("PyErr_Occurred", _POINTER), None))
        return value

    def array(self, given: Any, kind: Any) -> Any:
        builder, size = self.builder, 1 if kind.dtype == types.boolean else kind.dtype.bitwidth // 8
        layout = ir.LiteralStructType(_BUFFER.values())
        with builder.goto_entry_block():
            self.buffers.append(buffer := builder.alloca(layout))
            builder.store(layout(None), buffer)
        wanted = _FORMAT | _LAYOUTS[kind.layout] | _WRITABLE * kind.mutable
        self.require(self.equal(self.call("PyObject_GetBuffer", _I32, given, buffer, _I32(wanted)), 0))
        field = {name: builder.load(cgutils.gep_inbounds(builder, buffer, 0, i)) for i, name in enumerate(_BUFFER)}
        skipped = builder.zext(self.is_one_of(builder.load(field["format"]), _NATIVE), _I64)
        self.require(self.is_one_of(builder.load(builder.gep(field["format"], [skipped])), _LETTERS[kind.dtype.name]))
        self.require(builder.and_(self.equal(field["itemsize"], size), self.equal(field["ndim"], kind.ndim)))

        shape, strides = (
            [builder.load(builder.gep(field[name], [_I64(axis)])) for axis in range(kind.ndim)]
            for name in ("shape", "strides")
        )
        array = self.context.make_array(kind)(self.context, builder)
        data = builder.bitcast(field["buf"], array.data.type)
        self.context.populate_array(array, data=data, shape=shape, strides=strides, itemsize=size, meminfo=None)
        return array._getvalue()
