"""Averages and medians of recent periods, or of recent cycles."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ..runtime.arguments import whole
from ..runtime.jit import Floats, Ints, OutFloats, OutMatrix, inline
from .average import mean_error, sum_observed
from .base import Model, SeasonalModel, TextbookModel, required
from .batch import Batch
from .trend import regress
from .walks import NO_SPREAD, Spread, fill, pack_observed, textbook_walk, walk

Moments = tuple[float, float, float]
"""Count, sum, and sum of squares about the mean."""

_NOTHING = (0.0, 0.0, 0.0)
_STATE = 5
_SHORT_WINDOW = 256


@dataclass(frozen=True)
class WindowModel(Model):
    """A model of the last ``window_size`` periods. Left at ``None``, that is one season."""

    window_size: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.window_size is not None:
            whole("window_size", self.window_size)

    @property
    def w(self) -> int:
        return required(self, "window_size", self.window_size)

    def for_season(self, season_length: int | None, long_season: int | None = None) -> Self:
        if self.window_size is not None:
            return self
        return replace(self, window_size=required(self, "window_size", season_length))


@dataclass(frozen=True)
class WindowAverage(WindowModel, TextbookModel):
    """The mean of what was observed in the last ``window_size`` periods (default: one season).

    Examples
    --------
    >>> WindowAverage(2).forecast([[1.0, 5.0, 3.0]], h=2)
    array([[4., 4.]])
    """

    def write_points(self, batch: Batch, out: OutMatrix, spread: Spread = NO_SPREAD) -> None:
        _average_cycles(batch, out, spread, 1, self.w)


@dataclass(frozen=True)
class SeasonalAverage(SeasonalModel, TextbookModel):
    """The mean of each season, over all cycles or the last ``window_size`` of them.

    Examples
    --------
    >>> SeasonalAverage(2).forecast([[1.0, 5.0, 3.0, 7.0]], h=3)
    array([[2., 6., 2.]])
    """

    window_size: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.window_size is not None:
            whole("window_size", self.window_size)

    def write_points(self, batch: Batch, out: OutMatrix, spread: Spread = NO_SPREAD) -> None:
        if self.window_size is None:
            regress(batch, out, spread, self.m, trend=False)
        else:
            _average_cycles(batch, out, spread, self.m, int(self.window_size))


@walk
def short_cycle_means(y: Floats, stops: Ints, mean: OutMatrix, lead: int, m: int, w: int) -> None:
    # Adding up a few cache lines again is quicker than any bookkeeping that would avoid it.
    for o in range(len(stops)):
        begin, row = max(stops[o] - m * w, 0), mean[o]
        if m == 1:  # Apart, so that it vectorises.
            n, total = sum_observed(y[begin : stops[o]])
            fill(row, total / n if n else math.nan)
            continue
        for j in range(min(m, len(row))):
            n, total = sum_observed(y[begin + (stops[o] + lead + j - begin) % m : stops[o] : m])
            fill(row[j::m], total / n if n else math.nan)


def _average_cycles(batch: Batch, out: OutMatrix, spread: Spread, m: int, w: int) -> None:
    if w <= _SHORT_WINDOW and not len(spread.se):
        short_cycle_means(batch, out, batch.lead, m, w)
        return
    cycles = min(w, batch.longest // m + 1)
    size = _STATE + 3 * cycles
    cycle_means(batch, out, spread, batch.lead, m, w, size, np.empty(min(m, batch.longest) * size))


@textbook_walk
def cycle_means(
    y: Floats, stops: Ints, mean: OutMatrix, se: OutMatrix, df: OutFloats,
    lead: int, m: int, w: int, size: int, work: OutFloats,
) -> None:  # fmt: skip
    h, seasons = mean.shape[1], min(m, len(y))
    for season in range(seasons):
        fill(work[season * size : season * size + _STATE], 0.0)
    for o in range(len(stops)):
        freedom = squares = 0.0
        for season in range(seasons if len(se) else 0):
            n, _, spread = _window(y, stops[o], season, m, w, work[season * size :])
            freedom, squares = freedom + max(n - 1, 0.0), squares + spread
        for j in range(min(m, h)):
            season = (stops[o] + lead + j) % m
            n = total = 0.0
            if season < seasons:
                n, total, _ = _window(y, stops[o], season, m, w, work[season * size :])
            for i in range(j, h, m):
                mean[o, i] = total / n if n else math.nan
                if len(se):
                    se[o, i], df[o] = mean_error(squares, freedom, n), freedom


@inline
def _window(y: Floats, stop: int, season: int, m: int, w: int, state: OutFloats) -> Moments:
    """Moments of one season's last ``w`` values before ``stop``, in amortised constant time.

    The window is an old part, whose every suffix is stored, plus a new part that only grows. Nothing is
    ever subtracted, so a spike that has left the window leaves no residue.
    """
    reached = (stop - season + m - 1) // m
    begin, end = max(reached - w, 0), min(reached, (len(y) - season + m - 1) // m)
    if begin >= end:
        return _NOTHING
    pivot, done, suffixes = int(state[0]), int(state[1]), state[_STATE:]
    new = (state[2], state[3], state[4])
    if begin >= pivot:
        pivot = done = end
        new = old = _NOTHING
        for back in range(end - begin):
            old = _with_value(old, y[season + (end - 1 - back) * m])
            suffixes[3 * back], suffixes[3 * back + 1], suffixes[3 * back + 2] = old
    for cycle in range(done, end):
        new = _with_value(new, y[season + cycle * m])
    state[0], state[1] = pivot, end
    state[2], state[3], state[4] = new
    at = 3 * (pivot - 1 - begin)
    return _joined((suffixes[at], suffixes[at + 1], suffixes[at + 2]), new)


@inline
def _with_value(moments: Moments, value: float) -> Moments:
    return _joined(moments, (1.0, value, 0.0)) if value == value else moments


@inline
def _joined(a: Moments, b: Moments) -> Moments:
    n, squares = a[0] + b[0], a[2] + b[2]
    if a[0] and b[0]:
        gap = a[1] / a[0] - b[1] / b[0]
        squares += gap * gap * a[0] * b[0] / n
    return n, a[1] + b[1], squares


@dataclass(frozen=True)
class WindowMedian(WindowModel):
    """The median of what was observed in the last ``window_size`` periods (default: one season).

    Examples
    --------
    >>> WindowMedian(3).forecast([[1.0, 2.0, 900.0, 4.0]], h=2)
    array([[4., 4.]])
    """

    refits = True

    def write_points(self, batch: Batch, out: OutMatrix) -> None:
        window_median(batch, out, self.w, np.empty(min(self.w, batch.longest)))


@walk
def window_median(y: Floats, stops: Ints, mean: OutMatrix, w: int, work: OutFloats) -> None:
    for o in range(len(stops)):
        fill(mean[o], median(work[: pack_observed(y[max(stops[o] - w, 0) : stops[o]], work, 0)]))


@inline
def median(x: OutFloats) -> float:
    """The median of values without NaN, which it reorders. NaN if there are none."""
    n = len(x)
    upper = select(x, n // 2) if n else math.nan
    return (upper + select(x[: n // 2], n // 2 - 1)) / 2 if n and n % 2 == 0 else upper


@inline
def select(x: OutFloats, k: int) -> float:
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
