"""Kernels: compiled by Numba when the package is built or on first use, and loaded as object code."""

from .kernels import Kernel, cancellation, inline, kernel, warmup
from .primitives import borrowed, put_word, word
from .signatures import (
    Bytes,
    Codes,
    Cube,
    Flags,
    Floats,
    Ints,
    Matrix,
    OutBytes,
    OutCodes,
    OutFlags,
    OutFloats,
    OutInts,
    OutMatrix,
    OutStrided,
)
from .user import UserFunction, user_loop

__all__ = [
    "Bytes",
    "Codes",
    "Cube",
    "Flags",
    "Floats",
    "Ints",
    "Kernel",
    "Matrix",
    "OutBytes",
    "OutCodes",
    "OutFlags",
    "OutFloats",
    "OutInts",
    "OutMatrix",
    "OutStrided",
    "UserFunction",
    "borrowed",
    "cancellation",
    "inline",
    "kernel",
    "put_word",
    "user_loop",
    "warmup",
    "word",
]
