"""The only place that knows Numba: its options, its types and its cache."""

from .compiler import Kernel, cancellation, compile_all, inline, kernel
from .signatures import (
    Bytes,
    Floats,
    Ints,
    Matrix,
    OutFlags,
    OutFloats,
    OutInts,
    OutMatrix,
)

__all__ = [
    "Bytes",
    "Floats",
    "Ints",
    "Kernel",
    "Matrix",
    "OutFlags",
    "OutFloats",
    "OutInts",
    "OutMatrix",
    "cancellation",
    "compile_all",
    "inline",
    "kernel",
]
