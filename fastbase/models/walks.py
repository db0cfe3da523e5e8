"""The kernel contract. Every model is written once, as a backtest of one series.

A *walk* is a function ``(y, stops, lead, mean, se, df, work, *parameters)``. For each of the ascending
``stops`` it forecasts, from ``y[:stop]`` alone, the periods from ``stop + lead`` on:

- ``y`` has NaN where a value is missing. A stop may lie past its end; the periods between are missing.
- ``mean[o]`` takes the forecasts from stop ``o``, NaN where there is no answer.
- ``se[o]`` and ``df[o]`` take standard errors and degrees of freedom (infinite for a normal quantile).
  Both are empty unless textbook intervals are wanted.
- ``work`` is scratch space, with whatever the previous series left in it.
"""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from types import GenericAlias
from typing import Any, Self

import numpy as np

from ..runtime.jit import Floats, Ints, OutFloats, OutMatrix, inline, kernel
from ..runtime.sums import offsets_of, run_starts

_CONTRACT_ARGUMENTS = 7


@dataclass(frozen=True)
class Batch:
    """Series, and the origins from which to forecast them.

    Series ``s`` is ``values[starts[s]:ends[s]]`` and its stops are ``stops[first[s]:first[s + 1]]``.
    Origins with the same number in ``windows`` belong to one backtest window.
    """

    values: Floats
    starts: Ints
    ends: Ints
    first: Ints
    stops: Ints
    windows: Ints
    h: int
    lead: int = 0
    memo: dict[Any, Any] = field(default_factory=dict)
    """Where a pooling model may leave, while it surveys these origins, what it needs again to predict from them."""

    def __len__(self) -> int:
        return len(self.stops)

    @cached_property
    def owners(self) -> Ints:
        """The series of each origin."""
        return np.repeat(np.arange(len(self.starts)), np.diff(self.first))

    @cached_property
    def longest(self) -> int:
        return int((self.ends - self.starts).max(initial=0))

    def sliding(self, size: int) -> Self:
        """The same origins, each seeing only its last ``size`` periods."""
        skipped = np.maximum(self.stops - size, 0)
        begin, end = self.starts[self.owners], self.ends[self.owners]
        return replace(
            self,
            starts=np.minimum(begin + skipped, end),
            ends=np.minimum(begin + self.stops, end),
            first=np.arange(len(self) + 1),
            stops=self.stops - skipped,
        )

    def earlier(self, owners: Ints, stops: Ints) -> tuple[Self, Ints]:
        """A batch of these origins, sorted and without repeats, and where each of them is in it."""
        order = np.lexsort((stops, owners))
        distinct = run_starts(owners[order], stops[order])
        places = np.empty_like(order)
        places[order] = np.repeat(np.arange(len(distinct)), np.diff(distinct, append=len(order)))
        kept = order[distinct]
        first = offsets_of(np.bincount(owners[kept], minlength=len(self.starts)))
        return replace(self, first=first, stops=stops[kept], windows=np.zeros_like(kept), memo={}), places


@dataclass(frozen=True)
class Forecasts:
    """Where a walk writes: a row per origin, a column per step."""

    mean: OutMatrix
    se: OutMatrix
    df: OutFloats

    @classmethod
    def into(cls, mean: OutMatrix, spread: bool = False) -> Self:
        rows = len(mean) if spread else 0
        return cls(mean, np.empty((rows, mean.shape[1])), np.empty(rows))


class Walk:
    """A walk, compiled together with the loop that takes it over every series of a batch."""

    def __init__(self, function: Callable[..., None]) -> None:
        one_series = inline(function)

        def every_series(
            values: Floats,
            starts: Ints,
            ends: Ints,
            first: Ints,
            stops: Ints,
            lead: int,
            mean: OutMatrix,
            se: OutMatrix,
            df: OutFloats,
            work: OutFloats,
            parameters: Any,
        ) -> None:
            for s in range(len(starts)):
                a, b = first[s], first[s + 1]
                if a < b:
                    y = values[starts[s] : ends[s]]
                    one_series(y, stops[a:b], lead, mean[a:b], se[a:b], df[a:b], work, *parameters)

        annotations = inspect.get_annotations(function, eval_str=True)
        own = [annotations[name] for name in inspect.signature(function).parameters][_CONTRACT_ARGUMENTS:]
        every_series.__annotations__["parameters"] = GenericAlias(tuple, tuple(own))
        # Compiled symbols and cache files go by name, so each walk's loop needs its own.
        every_series.__module__ = function.__module__
        every_series.__name__ = every_series.__qualname__ = f"{function.__name__}_over_batch"
        self._kernel = kernel(every_series)

    def __call__(self, batch: Batch, out: Forecasts, *parameters: float, scratch: int = 0) -> None:
        b = batch
        arrays = (out.mean, out.se, out.df, np.empty(scratch))
        self._kernel(b.values, b.starts, b.ends, b.first, b.stops, b.lead, *arrays, parameters)

    def table(self, batch: Batch, columns: int, *parameters: float) -> OutMatrix:
        """Run a walk that measures something other than forecasts, ``columns`` values per origin."""
        out = Forecasts.into(np.empty((len(batch), columns)))
        self(batch, out, *parameters)
        return out.mean


def walk(function: Callable[..., None]) -> Walk:
    """Decorate a function that follows the contract above."""
    return Walk(function)


@inline
def first_observed(y: Floats) -> int:
    """The position of the first value that is not NaN, or ``len(y)``."""
    t = 0
    while t < len(y) and y[t] != y[t]:
        t += 1
    return t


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
