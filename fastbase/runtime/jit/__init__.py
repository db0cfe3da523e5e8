"""The only package that imports Numba: its options, its types and its cache."""

from .compiler import Kernel, cancellation, inline, kernel, warmup
from .signatures import (
    Bytes,
    Codes,
    Cube,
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
from .user import UserFunction, borrowed, user_loop
from .words import put_word, word

__all__ = [
    "Bytes",
    "Codes",
    "Cube",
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
