"""The median of recent periods."""

import math
from dataclasses import dataclass

import numpy as np

from ..runtime.jit import Floats, Ints, OutFloats, OutMatrix, inline
from .batch import Batch
from .walks import fill, pack_observed, walk
from .window import WindowModel


@dataclass(frozen=True)
class WindowMedian(WindowModel):
    """The median of what was observed in the last ``window_size`` periods (default: one season).

    Examples
    --------
    >>> WindowMedian(3).forecast([[1.0, 2.0, 900.0, 4.0]], h=2)
    array([[4., 4.]])
    """

    refits = True

    def predict(self, batch: Batch, out: OutMatrix) -> None:
        window_median(batch, out, self.w, np.empty(min(self.w, batch.longest)))


@walk
def window_median(y: Floats, stops: Ints, mean: OutMatrix, w: int, work: OutFloats) -> None:
    for o in range(len(stops)):
        fill(mean[o], median(work[: pack_observed(y[max(stops[o] - w, 0) : stops[o]], work, 0)]))


@inline
def median(x: OutFloats) -> float:
    """The median of values without NaN, which it reorders. NaN if there are none."""
    n = len(x)
    upper = _select(x, n // 2) if n else math.nan
    return (upper + _select(x[: n // 2], n // 2 - 1)) / 2 if n and n % 2 == 0 else upper


@inline
def _select(x: OutFloats, k: int) -> float:
    """The value of rank ``k``. Leaves the smaller values before it (Hoare's selection)."""
    low, high = 0, len(x) - 1
    turn = 1
    while low < high:
        # A scattered pivot: the middle one takes quadratic time on a window that rises and then falls.
        turn = turn * 48271 % 2147483647
        pivot, i, j = x[low + turn % (high - low + 1)], low, high
        while i <= j:
            while x[i] < pivot:
                i += 1
            while x[j] > pivot:
                j -= 1
            if i <= j:
                x[i], x[j] = x[j], x[i]
                i, j = i + 1, j - 1
        if j < k:
            low = i
        if k < i:
            high = j
    return x[k]
