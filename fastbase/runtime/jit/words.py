"""Read and write eight bytes at once, at any position of a byte array. Numba has no such operation of its own."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic, overload

from .cache import remember
from .signatures import Bytes, OutBytes

_OPTIONS = {"forceinline": True, "_nrt": False}


@remember
def word(text: Bytes, at: np.uint64) -> np.uint64:
    """``text[at : at + 8]`` as one number. All eight must be there."""
    return np.uint64(text[int(at) : int(at) + 8].view(np.uint64)[0])


@remember
def put_word(text: OutBytes, at: np.uint64, value: np.uint64) -> None:
    """The reverse of ``word``."""
    text[int(at) : int(at) + 8].view(np.uint64)[0] = value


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


@overload(word, jit_options=_OPTIONS, strict=False)
def _compiled_word(text: Any, at: Any) -> Any:
    def checked(text: Any, at: Any) -> Any:
        text[at + np.uint64(7)]  # Costs nothing, except under bounds checking.
        return _load(text, at)

    return checked


@overload(put_word, jit_options=_OPTIONS, strict=False)
def _compiled_put_word(text: Any, at: Any, value: Any) -> Any:
    def checked(text: Any, at: Any, value: Any) -> None:
        text[at + np.uint64(7)]
        _store(text, at, value)

    return checked
