"""Walks: kernels that pass once along a series, and write a row of results at each origin on the way.

Every model is written once, as a walk. A forecast is a walk with one origin, a backtest has several, and fitted
values have all. Nothing can leak from the future as long as row ``o`` is made from ``y[:stops[o]]`` alone.

``y`` has NaN where a value is missing. A stop may lie past its end, and the periods between are then missing.
A walk writes NaN where it has no answer. It cannot allocate, so scratch space is one of its parameters, and
holds whatever the previous series left there.
"""

import inspect
from collections.abc import Callable
from types import GenericAlias
from typing import Any, NamedTuple

import numpy as np

from ..runtime.jit import Floats, Ints, Kernel, OutFloats, OutMatrix, inline, kernel
from .batch import Batch


class Spread(NamedTuple):
    """What a textbook interval is made from."""

    se: OutMatrix
    """Standard errors, by origin and step."""
    df: OutFloats
    """Degrees of freedom of Student's t, by origin. Infinite for a normal distribution."""


NO_SPREAD = Spread(np.empty((0, 0)), np.empty(0))


def walk(function: Callable[..., None]) -> Callable[..., OutMatrix]:
    """Compile ``function(y, stops, out, *parameters)``, to be called as ``f(batch, out, *parameters)``.

    ``out`` has a row for each origin. The call returns it.
    """
    one_series = inline(function)

    def every_series(
        values: Floats, starts: Ints, ends: Ints, offsets: Ints, stops: Ints, out: OutMatrix, parameters: Any
    ) -> None:
        for s in range(len(starts)):
            a, b = offsets[s], offsets[s + 1]
            if a < b:
                one_series(values[starts[s] : ends[s]], stops[a:b], out[a:b], *parameters)

    compiled = _kernel_for(function, every_series, outputs=1)

    def call(batch: Batch, out: OutMatrix, *parameters: Any) -> OutMatrix:
        compiled(batch.values, batch.starts, batch.ends, batch.offsets, batch.stops, out, parameters)
        return out

    return call


def textbook_walk(function: Callable[..., None]) -> Callable[..., None]:
    """Compile ``function(y, stops, out, se, df, *parameters)``, to be called as ``f(batch, out, spread, ...)``.

    ``se`` and ``df`` are empty unless textbook intervals are wanted.
    """
    one_series = inline(function)

    def every_series(
        values: Floats, starts: Ints, ends: Ints, offsets: Ints, stops: Ints,
        out: OutMatrix, se: OutMatrix, df: OutFloats, parameters: Any,
    ) -> None:  # fmt: skip
        for s in range(len(starts)):
            a, b = offsets[s], offsets[s + 1]
            if a < b:
                one_series(values[starts[s] : ends[s]], stops[a:b], out[a:b], se[a:b], df[a:b], *parameters)

    compiled = _kernel_for(function, every_series, outputs=3)

    def call(batch: Batch, out: OutMatrix, spread: Spread, *parameters: Any) -> None:
        compiled(batch.values, batch.starts, batch.ends, batch.offsets, batch.stops, out, *spread, parameters)

    return call


def _kernel_for(function: Callable[..., None], loop: Callable[..., None], outputs: int) -> Kernel:
    annotations = inspect.get_annotations(function, eval_str=True)
    names = list(inspect.signature(function).parameters)[2 + outputs :]
    if lacking := [name for name in names if name not in annotations]:
        raise TypeError(f"Annotate {lacking[0]} of {function.__name__}: a kernel is compiled for those types alone.")
    own = [annotations[name] for name in names]
    loop.__annotations__["parameters"] = GenericAlias(tuple, tuple(own))
    # Compiled symbols and object files go by name, so each walk's loop needs its own.
    loop.__module__ = function.__module__
    loop.__name__ = loop.__qualname__ = f"{function.__name__}_over_batch"
    return kernel(loop)


@inline
def first_observed(y: Floats) -> int:
    """The position of the first value that is not NaN, or ``len(y)``."""
    t = 0
    while t < len(y) and y[t] != y[t]:
        t += 1
    return t


@inline
def end_of_observations(y: Floats, begin: int, end: int) -> int:
    """The position after the last observation in ``y[begin:end]``, or 0."""
    while end > begin and y[end - 1] != y[end - 1]:
        end -= 1
    return end if end > begin else 0


@inline
def count_observed(y: Floats) -> int:
    n = 0
    for t in range(len(y)):
        n += y[t] == y[t]
    return n


@inline
def pack_observed(y: Floats, out: OutFloats, n: int) -> int:
    """Append the observed values to ``out[:n]``, and return the new length."""
    for t in range(len(y)):
        if y[t] == y[t]:
            out[n] = y[t]
            n += 1
    return n


@inline
def fill(row: OutFloats, value: float) -> None:
    for j in range(len(row)):
        row[j] = value
