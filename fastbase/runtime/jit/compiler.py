"""The decorators: ``kernel`` for what Python calls, ``inline`` for what kernels call."""

from __future__ import annotations

import importlib
import inspect
import json
import os
from collections.abc import Callable
from concurrent.futures import CancelledError
from contextvars import ContextVar
from threading import Event, RLock
from typing import Any, TypeVar

import numba
from numba.extending import register_jitable

from .cache import DiskCache, remember
from .signatures import numba_type

try:
    from numba.core.compiler_lock import global_compiler_lock
except ImportError:  # It is private. Ours keeps a fork from our own compilations, if not from other people's.
    global_compiler_lock = RLock()

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS = {
    # Division by zero gives NaN or infinity, without a branch in the loop.
    "error_model": "numpy",
    # Sums may be reordered so that they vectorise. The other fast-math flags would break checks for NaN.
    "fastmath": {"reassoc", "contract"},
    # Kernels never allocate, so slices need no reference counts, which would dominate on short series.
    "_nrt": False,
    # A call passes every field of every array on the stack, which costs more than a short series does.
    "forceinline": True,
    "no_cfunc_wrapper": True,
}

_kernels: dict[tuple[str, str], Kernel] = {}

cancellation: ContextVar[Event | None] = ContextVar("cancellation", default=None)
"""Once a thread's event is set, its next call of a kernel raises. Every long loop calls a kernel, and so stops."""

if hasattr(os, "register_at_fork"):
    # A child forked while another thread compiles would inherit a lock that nobody releases.
    os.register_at_fork(
        before=global_compiler_lock.acquire,
        after_in_parent=global_compiler_lock.release,
        after_in_child=global_compiler_lock.release,
    )


class Kernel:
    """A serial function that releases the GIL, compiled on first use for its annotated types alone."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = remember(function)
        self._compiled: Callable[..., Any] | None = None
        _kernels[function.__module__, function.__name__] = self

    def __reduce__(self) -> tuple[Any, ...]:
        # Pickled by name: a copy of the function would call copies of its callees, which Numba does not know.
        return _named, (self.function.__module__, self.function.__name__)

    def __call__(self, *args: Any) -> Any:
        if (cancelled := cancellation.get()) and cancelled.is_set():
            raise CancelledError
        compiled = self._compiled or self.compile()
        try:
            return compiled(*args)
        except TypeError as error:
            error.add_note(f"The arguments of {self.function.__name__} must have just the types of its annotations.")
            raise

    def compile(self) -> Callable[..., Any]:
        with global_compiler_lock:
            if self._compiled is None:
                self._compiled = self.function if numba.config.DISABLE_JIT else self._dispatcher()
            return self._compiled

    def _dispatcher(self) -> Callable[..., Any]:
        annotations = inspect.get_annotations(self.function, eval_str=True)
        signature = tuple(numba_type(each) for name, each in annotations.items() if name != "return")
        dispatcher = numba.njit(nogil=True, **_OPTIONS)(self.function)
        own = getattr(dispatcher, "_cache", None)
        if hasattr(own, "load_overload") and hasattr(own, "save_overload"):
            dispatcher._cache = DiskCache(self.function, repr(signature) + json.dumps(_OPTIONS, default=sorted))
        try:
            dispatcher.compile(signature)
        except numba.NumbaError as error:
            error.add_note(
                f"{self.function.__name__} did not compile. Kernels cannot allocate or sort: pass scratch space."
            )
            raise
        dispatcher.disable_compile()
        return dispatcher


def _named(module: str, name: str) -> Kernel:
    importlib.import_module(module)
    return _kernels[module, name]


def kernel(function: Callable[..., Any]) -> Kernel:
    """Make a compiled function for Python to call. It does not check array indices, so its caller must."""
    return Kernel(function)


def inline(function: Function) -> Function:
    """Let kernels call this function. It stays plain Python for everyone else."""
    register_jitable(**_OPTIONS)(function)
    return remember(function)


def warmup() -> int:
    """Compile every kernel now, or load it from the cache, and return how many there are.

    Run it when building an image, so that no job pays for compilation.
    """
    for each in list(_kernels.values()):
        each.compile()
    return len(_kernels)
