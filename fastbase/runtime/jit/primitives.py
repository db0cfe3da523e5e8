"""What kernels need and Numba lacks, in plain Python. ``compiler.py`` has the machine code of each."""

from typing import TypeVar

import numpy as np

from .signatures import Bytes, OutBytes

Array = TypeVar("Array")


def word(text: Bytes, at: np.uint64) -> np.uint64:
    """``text[at : at + 8]`` as one number. All eight must be there."""
    return np.uint64(text[int(at) : int(at) + 8].view(np.uint64)[0])


def put_word(text: OutBytes, at: np.uint64, value: np.uint64) -> None:
    """The reverse of ``word``."""
    text[int(at) : int(at) + 8].view(np.uint64)[0] = value


def borrowed(array: Array) -> Array:
    """A view that does not keep the array alive."""
    return array
