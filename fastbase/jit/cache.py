"""Compiled kernels on disk, one file each.

Numba's own cache fails where no folder is writable, cannot read a read-only one, raises on a truncated
file, and runs old code after a callee in another file changes. Here a file starts with a digest of its own
contents and of every source file behind the kernel, so anything stale or damaged is simply a miss.
"""

from __future__ import annotations

import hashlib
import os
import pickle
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import llvmlite
import numba
import numpy as np
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.serialize import dumps
from numba.misc.appdirs import user_cache_dir

Function = TypeVar("Function", bound=Callable[..., Any])

_HERE = Path(__file__).parent
_DIGEST_SIZE = 32
_sources: dict[str, bytes | None] = {}
_compilable: set[Callable[..., Any]] = set()


def _read_source(path: str) -> None:
    if path not in _sources:
        try:
            _sources[path] = hashlib.sha256(Path(path).read_bytes()).digest()
        except OSError:
            _sources[path] = None


_OWN_FILES = [str(_HERE / name) for name in ("cache.py", "compiler.py", "signatures.py")]
for _path in _OWN_FILES:
    _read_source(_path)


def remember_source(function: Function) -> Function:
    """Digest the function's file now: by the time it compiles, an upgrade may have replaced that file."""
    _read_source(function.__code__.co_filename)
    _compilable.add(function)
    return function


def _ingredients(function: Callable[..., Any]) -> Iterator[bytes | None]:
    """The source files and constants behind a function and all that it calls."""
    yield _sources[function.__code__.co_filename]
    named = [function.__globals__.get(name) for name in function.__code__.co_names]
    for value in [*named, *(cell.cell_contents for cell in function.__closure__ or ())]:
        if isinstance(value, int | float):
            yield repr(value).encode()
        elif callable(value) and value in _compilable:
            yield from _ingredients(value)


def folders() -> list[Path]:
    """Where compiled kernels are kept, in order. Never a shared temporary folder: the files are pickles."""
    if numba.config.CACHE_DIR:
        return [Path(numba.config.CACHE_DIR, "fastbase")]
    home = Path(user_cache_dir("fastbase", appauthor=False))
    return [_HERE.parent / "__pycache__", *([home] if home.is_absolute() else [])]


class DiskCache(NullCache):
    """What a Numba dispatcher asks before it compiles, and tells afterwards."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._name = f"{function.__module__}.{function.__name__}"
        parts = [*(_sources[path] for path in _OWN_FILES), *_ingredients(function)]
        # Without its source (a zipped install, a notebook cell) nothing could tell that a kernel is stale.
        self._stamp = None if None in parts else b"".join(filter(None, parts))

    def _paths(self, codegen: Any) -> list[Path]:
        if self._stamp is None:
            return []
        versions = (sys.version, numba.__version__, llvmlite.__version__, np.__version__)
        target = repr((versions, codegen.magic_tuple(), numba.config.BOUNDSCHECK, numba.config.OPT))
        name = f"{self._name}-{hashlib.sha256(target.encode()).hexdigest()[:16]}.nbc"
        return [folder / name for folder in folders()]

    def _digest(self, payload: bytes) -> bytes:
        return hashlib.sha256((self._stamp or b"") + payload).digest()

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        for path in self._paths(target_context.codegen()):
            with suppress(OSError):
                stored = path.read_bytes()
                digest, payload = stored[:_DIGEST_SIZE], stored[_DIGEST_SIZE:]
                if digest == self._digest(payload):
                    return CompileResult._rebuild(target_context, *pickle.loads(payload))
        return None

    def save_overload(self, sig: Any, cres: Any) -> None:
        payload = dumps(cres._reduce())
        for path in self._paths(cres.codegen):
            draft = path.with_suffix(f".{os.urandom(8).hex()}.tmp")
            try:
                path.parent.mkdir(parents=True, exist_ok=True)
                draft.write_bytes(self._digest(payload) + payload)
                draft.replace(path)
                return
            except OSError:
                with suppress(OSError):
                    draft.unlink()
