"""Annotations that double as a kernel's one signature. Arrays are C-ordered; only ``Out`` ones are written."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Annotated, Any, NamedTuple, get_args, get_origin, get_type_hints

import numpy as np
from numpy.typing import NDArray


class Array(NamedTuple):
    dtype: str
    ndim: int = 1
    writable: bool = False
    layout: str = "C"


class Fields(NamedTuple):
    """The type of a named tuple."""

    holder: type
    names: tuple[str, ...]
    types: list[Any]


Floats = Annotated[NDArray[np.float64], Array("float64")]
Matrix = Annotated[NDArray[np.float64], Array("float64", 2)]
Cube = Annotated[NDArray[np.float64], Array("float64", 3)]
Ints = Annotated[NDArray[np.int64], Array("int64")]
Codes = Annotated[NDArray[np.int32], Array("int32")]
Bytes = Annotated[NDArray[np.uint8], Array("uint8")]
Flags = Annotated[NDArray[np.bool_], Array("bool")]
OutFloats = Annotated[NDArray[np.float64], Array("float64", writable=True)]
OutMatrix = Annotated[NDArray[np.float64], Array("float64", 2, writable=True)]
OutStrided = Annotated[NDArray[np.float64], Array("float64", 3, writable=True, layout="A")]
"""A view with three axes, and the one type that need not be C-ordered."""
OutInts = Annotated[NDArray[np.int64], Array("int64", writable=True)]
OutCodes = Annotated[NDArray[np.int32], Array("int32", writable=True)]
OutBytes = Annotated[NDArray[np.uint8], Array("uint8", writable=True)]
OutFlags = Annotated[NDArray[np.bool_], Array("bool", writable=True)]

_SCALARS = {int: "int64", float: "float64", bool: "bool"}


def type_of(annotation: Any) -> Any:
    """An ``Array``, the name of a scalar's dtype, a list of types for a tuple, or ``Fields``."""
    if get_origin(annotation) is Annotated:
        return annotation.__metadata__[0]
    if get_origin(annotation) is tuple:
        return [type_of(each) for each in get_args(annotation)]
    if issubclass(annotation, tuple):
        hints = get_type_hints(annotation, include_extras=True)
        return Fields(annotation, tuple(hints), [type_of(each) for each in hints.values()])
    return _SCALARS[annotation]


def signature_of(function: Callable[..., Any]) -> list[Any]:
    annotations = inspect.get_annotations(function, eval_str=True)
    return [type_of(each) for name, each in annotations.items() if name != "return"]


def as_declared(value: Any, declared: Any) -> Any:
    """An argument for Numba's dispatcher, which does not make the arrays in a named tuple read-only by itself."""
    if isinstance(declared, Fields):
        return declared.holder(*map(as_declared, value, declared.types))
    if isinstance(declared, Array) and not declared.writable:
        value = value.view()
        value.flags.writeable = False
    return value
