"""Compiled kernels on disk, one file each.

Numba's own cache fails where no folder is writable, cannot read a read-only one, raises on a truncated
file, and runs old code after a callee in another file changes. Here a file starts with a digest of its own
contents and of all the code behind the kernel, so anything stale or damaged is simply a miss.
"""

from __future__ import annotations

import hashlib
import os
import pickle
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from types import CodeType, EllipsisType, FunctionType, ModuleType
from typing import Any, TypeVar, cast

import llvmlite
import numba
import numpy as np

Function = TypeVar("Function", bound=Callable[..., Any])

_DIGEST_SIZE = 32
_compilable: set[FunctionType] = set()


def remember(function: Function) -> Function:
    """Register a function, so that a change to it invalidates the cache of every kernel that calls it."""
    _compilable.add(cast(FunctionType, function))
    return function


def _ingredients(value: Any, seen: set[FunctionType]) -> Iterator[object]:
    """All that Numba freezes into machine code: bytecode and constants, and those of every callee.

    Source files would not do: an upgrade can replace them under a running process.
    """
    if isinstance(value, FunctionType) and value in _compilable and value not in seen:
        seen.add(value)
        cells = tuple(cell.cell_contents for cell in value.__closure__ or ())
        yield from _ingredients((value.__code__, value.__defaults__, cells, _named(value)), seen)
    elif isinstance(value, CodeType):
        yield value.co_code, value.co_names, value.co_varnames
        yield from _ingredients(value.co_consts, seen)
    elif isinstance(value, tuple):
        yield len(value)
        for each in value:
            yield from _ingredients(each, seen)
    elif isinstance(value, np.ndarray | np.generic):
        yield value.dtype, value.shape, value.tobytes()
    elif isinstance(value, slice):
        yield from _ingredients(("slice", value.start, value.stop, value.step), seen)
    elif isinstance(value, frozenset):
        yield sorted(map(repr, value))
    elif isinstance(value, int | float | complex | str | bytes | range | EllipsisType | None):
        yield value
    else:
        # Modules, classes and other people's functions go by name. Anything else never matches a stored digest.
        yield getattr(value, "__name__", None) or os.urandom(16)


def _named(function: FunctionType) -> tuple[Any, ...]:
    """The globals that a function names, and the attributes that it names of those that are modules."""
    names = _names(function.__code__)
    found = [function.__globals__.get(name) for name in names]
    return (*found, *(vars(each).get(name) for each in found if isinstance(each, ModuleType) for name in names))


def _names(code: CodeType) -> list[str]:
    return [*code.co_names, *(name for each in code.co_consts if isinstance(each, CodeType) for name in _names(each))]


def folders() -> list[Path]:
    """Where compiled kernels are kept, in order. Never a shared temporary folder: the files are pickles."""
    if numba.config.CACHE_DIR:
        return [Path(numba.config.CACHE_DIR, "fastbase")]
    from numba.misc.appdirs import user_cache_dir

    home = Path(user_cache_dir("fastbase", appauthor=False))
    return [Path(__file__).parents[2] / "__pycache__", *([home] if home.is_absolute() else [])]


class DiskCache:
    """One kernel's cache. Numba calls ``load_overload`` before it compiles, and ``save_overload`` afterwards.

    Both rest on names that are private to Numba. Whatever goes wrong in them, the kernel is simply compiled.
    """

    cache_path = None

    def __init__(self, function: Callable[..., Any], settings: str) -> None:
        """``settings`` spells out the signature and options with which the function is compiled."""
        self._name = f"{function.__module__}.{function.__name__}"
        self._stamp = repr([settings, *_ingredients(function, set())]).encode()

    def _paths(self, codegen: Any) -> list[Path]:
        versions = (sys.version, numba.__version__, llvmlite.__version__, np.__version__)
        target = repr((versions, codegen.magic_tuple(), numba.config.BOUNDSCHECK, numba.config.OPT))
        name = f"{self._name}-{hashlib.sha256(target.encode()).hexdigest()[:16]}.nbc"
        return [folder / name for folder in folders()]

    def _digest(self, payload: bytes) -> bytes:
        return hashlib.sha256(self._stamp + payload).digest()

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        with suppress(Exception):
            from numba.core.compiler import CompileResult

            for path in self._paths(target_context.codegen()):
                with suppress(OSError):
                    stored = path.read_bytes()
                    digest, payload = stored[:_DIGEST_SIZE], stored[_DIGEST_SIZE:]
                    if digest == self._digest(payload):
                        return CompileResult._rebuild(target_context, *pickle.loads(payload))
        return None

    def save_overload(self, sig: Any, cres: Any) -> None:
        with suppress(Exception):
            from numba.core.serialize import dumps

            self._save(dumps(cres._reduce()), self._paths(cres.codegen))

    def _save(self, payload: bytes, paths: list[Path]) -> None:
        for path in paths:
            draft = path.with_suffix(f".{os.urandom(8).hex()}.tmp")
            try:
                path.parent.mkdir(parents=True, exist_ok=True)
                draft.write_bytes(self._digest(payload) + payload)
                draft.replace(path)
                return
            except OSError:
                with suppress(OSError):
                    draft.unlink()
