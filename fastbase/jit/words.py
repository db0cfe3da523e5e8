"""Eight bytes from any position of a byte array, which Numba has no way to spell."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic, overload

from .cache import remember
from .signatures import Bytes


@remember
def word(text: Bytes, at: np.uint64) -> np.uint64:
    """``text[at : at + 8]`` as one number. All eight must be there."""
    return np.uint64(text[int(at) : int(at) + 8].view(np.uint64)[0])


@intrinsic
def _load(typing_context: Any, text: Any, at: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = builder.gep(context.make_array(text)(context, builder, args[0]).data, [args[1]])
        return builder.load(builder.bitcast(address, ir.IntType(64).as_pointer()), align=1)

    return types.uint64(text, at), generate


@overload(word, jit_options={"forceinline": True, "_nrt": False}, strict=False)
def _compiled_word(text: Any, at: Any) -> Any:
    def checked(text: Any, at: Any) -> Any:
        text[at + np.uint64(7)]  # Costs nothing, except under bounds checking.
        return _load(text, at)

    return checked
