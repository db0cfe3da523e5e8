"""A digest of all the code behind a kernel, so that an object made from other code is never loaded."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Callable, Iterator
from importlib.util import find_spec
from types import CodeType, EllipsisType, FunctionType, ModuleType
from typing import Any

import numpy as np

from .signatures import signature_of

inlined: set[Callable[..., Any]] = set()
"""The functions that kernels may call."""


def digest_of(kernel: Callable[..., Any]) -> bytes:
    return _hashed(_COMPILER, signature_of(kernel), *_body(kernel, set()))


def _hashed(*ingredients: object) -> bytes:
    return hashlib.sha256(repr(ingredients).encode()).digest()


def _body(function: Any, seen: set[FunctionType]) -> Iterator[object]:
    seen.add(function)
    cells = tuple(cell.cell_contents for cell in function.__closure__ or ())
    return _ingredients((function.__code__, function.__defaults__, cells, _named(function)), seen)


def _ingredients(value: Any, seen: set[FunctionType]) -> Iterator[object]:
    """All that Numba freezes into machine code: bytecode and constants, and those of every callee.

    Source files would not do: an upgrade can replace them under a running process.
    """
    if isinstance(value, int | float | complex | str | bytes | range | EllipsisType | None):
        yield value.item() if isinstance(value, np.generic) else value
    elif isinstance(value, FunctionType) and value in inlined and value not in seen:
        yield from _body(value, seen)
    elif isinstance(value, CodeType):
        yield value.co_code, value.co_names, value.co_varnames
        yield from _ingredients(value.co_consts, seen)
    elif isinstance(value, tuple):
        yield len(value)
        for each in value:
            yield from _ingredients(each, seen)
    elif isinstance(value, np.ndarray | np.generic):
        yield value.dtype.str, value.shape, value.tobytes()
    elif isinstance(value, slice):
        yield from _ingredients(("slice", value.start, value.stop, value.step), seen)
    elif isinstance(value, type) and issubclass(value, tuple):
        yield value.__name__, getattr(value, "_fields", ())
    elif isinstance(value, frozenset):
        yield sorted(map(repr, value))
    else:
        # Modules, classes and other people's functions go by name. Anything else never matches a stored digest.
        yield getattr(value, "__name__", None) or os.urandom(16)


def _named(function: FunctionType) -> tuple[Any, ...]:
    """The globals that a function names, and the attributes that it names of those that are modules of ours."""
    names = _names(function.__code__)
    found = [function.__globals__.get(name) for name in names]
    # What NumPy and math hold differs between their versions, and Numba has its own code for it.
    modules = [each for each in found if isinstance(each, ModuleType) and each.__name__ not in ("numpy", "math")]
    return (*found, *(vars(each).get(name) for each in modules for name in names))


def _names(code: CodeType) -> list[str]:
    return [*code.co_names, *(name for each in code.co_consts if isinstance(each, CodeType) for name in _names(each))]


def _code_of(module: str) -> CodeType:
    """Without running it, which would import Numba."""
    spec: Any = find_spec(f".{module}", __package__)
    return spec.loader.get_code(spec.name)


_COMPILER = _hashed(*_ingredients((_code_of("compiler"), _code_of("entry")), set()))
