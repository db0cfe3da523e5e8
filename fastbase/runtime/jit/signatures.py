"""Annotations that double as a kernel's one signature. Arrays are C-ordered; only ``Out`` ones are written."""

from __future__ import annotations

from typing import Annotated, Any, get_args, get_origin

import numpy as np
from numba import types
from numpy.typing import NDArray

Floats = Annotated[NDArray[np.float64], types.Array(types.float64, 1, "C", readonly=True)]
Matrix = Annotated[NDArray[np.float64], types.Array(types.float64, 2, "C", readonly=True)]
Cube = Annotated[NDArray[np.float64], types.Array(types.float64, 3, "C", readonly=True)]
Ints = Annotated[NDArray[np.int64], types.Array(types.int64, 1, "C", readonly=True)]
Codes = Annotated[NDArray[np.int32], types.Array(types.int32, 1, "C", readonly=True)]
Bytes = Annotated[NDArray[np.uint8], types.Array(types.uint8, 1, "C", readonly=True)]
OutFloats = Annotated[NDArray[np.float64], types.Array(types.float64, 1, "C")]
OutMatrix = Annotated[NDArray[np.float64], types.Array(types.float64, 2, "C")]
OutStrided = Annotated[NDArray[np.float64], types.Array(types.float64, 3, "A")]
"""A view with three axes, and the one type that need not be C-ordered."""
OutInts = Annotated[NDArray[np.int64], types.Array(types.int64, 1, "C")]
OutCodes = Annotated[NDArray[np.int32], types.Array(types.int32, 1, "C")]
OutBytes = Annotated[NDArray[np.uint8], types.Array(types.uint8, 1, "C")]
OutFlags = Annotated[NDArray[np.bool_], types.Array(types.boolean, 1, "C")]

_SCALARS = {int: types.int64, float: types.float64, bool: types.boolean}


def numba_type(annotation: Any) -> Any:
    if get_origin(annotation) is Annotated:
        return annotation.__metadata__[0]
    if get_origin(annotation) is tuple:
        return types.Tuple([numba_type(each) for each in get_args(annotation)])
    return _SCALARS[annotation]
