"""Numba: its options, its types, and the machine code of our primitives. Imported only in order to compile."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any

import llvmlite
import llvmlite.binding as llvm
import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic, overload, register_jitable

from .digest import inlined
from .primitives import borrowed, put_word, word
from .signatures import Array, Fields, signature_of

_OPTIONS = {
    # Division by zero gives NaN or infinity, without a branch in the loop.
    "error_model": "numpy",
    # Sums may be reordered so that they vectorise. The other fast-math flags would break checks for NaN.
    "fastmath": {"reassoc", "contract"},
    # Kernels never allocate, so slices need no reference counts, which would dominate on short series.
    "_nrt": False,
    # A call passes every field of every array on the stack, which costs more than a short series does.
    "forceinline": True,
    "no_cfunc_wrapper": True,
}

_registered: set[Callable[..., Any]] = set()


def jit(function: Callable[..., Any], *signature: Any, **options: Any) -> Any:
    """A dispatcher that releases the GIL, and may call every ``inline`` function."""
    for each in inlined - _registered:
        register_jitable(**_OPTIONS)(each)
        _registered.add(each)
    return numba.njit(*signature, nogil=True, **options)(function)


def compile_kernel(function: Callable[..., Any], **options: Any) -> Any:
    try:
        return jit(function, tuple(map(numba_type, signature_of(function))), **_OPTIONS, **options)
    except numba.NumbaError as error:
        error.add_note(f"{function.__name__} did not compile. Kernels cannot allocate or sort: pass scratch space.")
        raise


def numba_type(ours: Any) -> Any:
    if isinstance(ours, Array):
        return types.Array(numba_type(ours.dtype), ours.ndim, ours.layout, readonly=not ours.writable)
    if isinstance(ours, Fields):
        return types.BaseTuple.from_types([numba_type(each) for each in ours.types], ours.holder)
    if isinstance(ours, list):
        return types.Tuple([numba_type(each) for each in ours])
    return numba.from_dtype(np.dtype(ours))


def processor() -> tuple[str, str]:
    """The name and the features of the CPU for which Numba compiles."""
    from numba.core.codegen import get_host_cpu_features

    name, features = numba.config.CPU_NAME, numba.config.CPU_FEATURES
    return llvm.get_host_cpu_name() if name is None else name, get_host_cpu_features() if features is None else features


def settings() -> str:
    """All but the kernel itself that decides what Numba makes of it."""
    versions = (sys.version, numba.__version__, llvmlite.__version__)
    return repr((versions, llvm.get_process_triple(), processor(), numba.config.BOUNDSCHECK, numba.config.OPT))


def _address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    start = context.make_array(signature.args[0])(context, builder, args[0]).data
    return builder.bitcast(builder.gep(start, [args[1]]), ir.IntType(64).as_pointer())


@intrinsic
def _load(typing_context: Any, text: Any, at: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, signature, args), align=1)

    return types.uint64(text, at), generate


@intrinsic
def _store(typing_context: Any, text: Any, at: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, signature, args), align=1)

    return types.void(text, at, types.uint64), generate


@intrinsic
def _without_owner(typing_context: Any, array: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        view = context.make_array(array)(context, builder, args[0])
        view.meminfo, view.parent = view.meminfo.type(None), view.parent.type(None)
        return view._getvalue()

    return array(array), generate


@overload(word, jit_options=_OPTIONS, strict=False)
def _word(text: Any, at: Any) -> Any:
    def checked(text: Any, at: Any) -> Any:
        text[at + np.uint64(7)]  # Costs nothing, except under bounds checking.
        return _load(text, at)

    return checked


@overload(put_word, jit_options=_OPTIONS, strict=False)
def _put_word(text: Any, at: Any, value: Any) -> Any:
    def checked(text: Any, at: Any, value: Any) -> None:
        text[at + np.uint64(7)]
        _store(text, at, value)

    return checked


@overload(borrowed, strict=False)
def _borrowed(array: Any) -> Any:
    return lambda array: _without_owner(array)
