"""The only package that imports Numba: its options, its types and its cache."""

from .compiler import Kernel, cancellation, compile_all, inline, kernel
from .signatures import (
    Bytes,
    Floats,
    Ints,
    Matrix,
    OutBytes,
    OutFlags,
    OutFloats,
    OutInts,
    OutMatrix,
)
from .words import put_word, word

__all__ = [
    "Bytes",
    "Floats",
    "Ints",
    "Kernel",
    "Matrix",
    "OutBytes",
    "OutFlags",
    "OutFloats",
    "OutInts",
    "OutMatrix",
    "cancellation",
    "compile_all",
    "inline",
    "kernel",
    "put_word",
    "word",
]
