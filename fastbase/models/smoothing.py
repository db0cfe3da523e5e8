"""Simple exponential smoothing, and the search for its weight."""

import math
from dataclasses import dataclass

import numpy as np

from ..runtime.arguments import fraction
from ..runtime.jit import Floats, Ints, OutFloats, OutMatrix, inline
from .base import Model, SeasonalModel
from .batch import Batch
from .walks import fill, pack_observed, walk

LEAST_ALPHA, MOST_ALPHA = 0.01, 0.99
_TOLERANCE = 3e-4


@dataclass(frozen=True)
class SES(Model):
    """Simple exponential smoothing: ``level += alpha * (y - level)``, from the first observation.

    Without ``alpha``, the value from 0.01 to 0.99 with the least squared one-step error is fitted at each
    origin. Missing values are passed over.

    Examples
    --------
    >>> SES(alpha=0.5).forecast([[4.0, 8.0, 2.0]], h=2)
    array([[4., 4.]])
    """

    alpha: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.alpha is not None:
            fraction("alpha", self.alpha)

    @property
    def refits(self) -> bool:
        return self.alpha is None

    def predict(self, batch: Batch, out: OutMatrix) -> None:
        _smooth_seasons(batch, out, 1, self.alpha)


@dataclass(frozen=True)
class SeasonalSES(SeasonalModel):
    """``SES`` on each season's values apart. Without ``alpha``, each season gets its own.

    Examples
    --------
    >>> SeasonalSES(2, alpha=0.5).forecast([[1.0, 5.0, 3.0, 7.0]], h=3)
    array([[2., 6., 2.]])
    """

    alpha: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        SES(self.alpha)  # Checks it.

    @property
    def refits(self) -> bool:
        return self.alpha is None

    def predict(self, batch: Batch, out: OutMatrix) -> None:
        _smooth_seasons(batch, out, self.m, self.alpha)


def _smooth_seasons(batch: Batch, out: OutMatrix, m: int, alpha: float | None) -> None:
    if alpha is None:
        fitted_levels(batch, out, batch.lead, m, np.empty(batch.longest))
    else:
        running_levels(batch, out, batch.lead, m, float(alpha), np.empty(min(m, batch.longest)))


@inline
def smoothed(level: float, value: float, alpha: float) -> float:
    """The level after one more value. The first value is the first level."""
    return (1 - alpha) * level + alpha * value if level == level else value


@inline
def _smoothed_over(level: float, y: Floats, alpha: float) -> float:
    keep, t = 1 - alpha, 0
    while t < len(y):
        # Four values at once where none is missing, since the level would otherwise wait on each in turn.
        if t + 4 <= len(y):
            four = y[t : t + 4]
            added = alpha * (((four[0] * keep + four[1]) * keep + four[2]) * keep + four[3])
            if added == added and level == level:
                level, t = keep**4 * level + added, t + 4
                continue
        if y[t] == y[t]:
            level = smoothed(level, y[t], alpha)
        t += 1
    return level


@walk
def running_levels(y: Floats, stops: Ints, mean: OutMatrix, lead: int, m: int, alpha: float, work: OutFloats) -> None:
    levels = work[: min(m, len(y))]
    fill(levels, math.nan)
    done = 0
    for o in range(len(stops)):
        stop = min(stops[o], len(y))
        # One season at a time, so that its level stays in a register.
        for begin in range(done, min(done + m, stop)):
            levels[begin % m] = _smoothed_over(levels[begin % m], y[begin:stop:m], alpha)
        done = stop
        season = (stops[o] + lead) % m
        for j in range(mean.shape[1]):
            mean[o, j] = levels[season] if season < len(levels) else math.nan
            season = season + 1 if season + 1 < m else 0


@walk
def fitted_levels(y: Floats, stops: Ints, mean: OutMatrix, lead: int, m: int, work: OutFloats) -> None:
    h = mean.shape[1]
    for o in range(len(stops)):
        for j in range(min(m, h)):
            n = pack_observed(y[(stops[o] + lead + j) % m : stops[o] : m], work, 0)
            level = best_level(work[:n], LEAST_ALPHA, MOST_ALPHA)
            for i in range(j, h, m):
                mean[o, i] = level


@inline
def best_level(x: OutFloats, low: float, high: float) -> float:
    """The last level of ``x`` under the alpha in ``[low, high]`` with the least squared one-step error.

    The error can have several minima, so a grid finds the basins and Newton's method their floors. Where
    every alpha does equally well, the middle of the range is used. ``x`` is overwritten.
    """
    if len(x) == 0:
        return math.nan
    # The one-step error follows error = (1 - alpha) * error + change, one instruction given the changes.
    newest = x[len(x) - 1]
    for t in range(len(x) - 1):
        x[t] = x[t + 1] - x[t]
    x = x[: len(x) - 1]
    last = 7 if high > 0.5 else 3
    first = _grid_errors(x, 0, last, low, high)
    errors = first + (_grid_errors(x, 4, last, low, high) if last > 3 else first)
    if errors[0] == errors[1] == errors[last]:
        middle = (low + high) / 2
        return newest - _descend(x, middle, middle, middle)[0]
    lag, least = 0.0, math.inf
    for k in range(last + 1):
        left, right = max(k - 1, 0), min(k + 1, last)
        if (k == 0 or errors[k] < errors[left]) and errors[k] <= errors[right]:
            a, b, c = _node(left, last, low, high), _node(k, last, low, high), _node(right, last, low, high)
            # Start from the lowest point of the parabola through the three.
            fall, rise = (errors[left] - errors[k]) * (c - b), (errors[right] - errors[k]) * (b - a)
            start = b + (fall * (c - b) - rise * (b - a)) / (2 * (fall + rise)) if fall + rise > 0 else b
            found, error = _descend(x, a, start if a <= start <= c else b, c)
            if error < least:
                lag, least = found, error
    return newest - lag


@inline
def _node(k: int, last: int, low: float, high: float) -> float:
    """Grid points lie closer at small alpha, where the error changes fastest."""
    share = k / last
    return low + (high - low) * share * (share if last > 3 else 1.0)


@inline
def _grid_errors(changes: Floats, k: int, last: int, low: float, high: float) -> tuple[float, float, float, float]:
    """Four alphas in one pass: a single recursion would leave the processor waiting on itself."""
    a, b = 1 - _node(k, last, low, high), 1 - _node(k + 1, last, low, high)
    c, d = 1 - _node(k + 2, last, low, high), 1 - _node(k + 3, last, low, high)
    ea = eb = ec = ed = sa = sb = sc = sd = 0.0
    for t in range(len(changes)):
        change = changes[t]
        ea, eb, ec, ed = a * ea + change, b * eb + change, c * ec + change, d * ed + change
        sa, sb, sc, sd = sa + ea * ea, sb + eb * eb, sc + ec * ec, sd + ed * ed
    return sa, sb, sc, sd


@inline
def _descend(changes: Floats, left: float, alpha: float, right: float) -> tuple[float, float]:
    """At the minimum between ``left`` and ``right``: the last value less the last level, and the squared error."""
    while True:
        keep = 1 - alpha
        # The one-step error and its two derivatives in alpha, then the same for half its sum of squares.
        error = first = second = squares = slope = curve = 0.0
        for t in range(len(changes)):
            second = keep * second - 2 * first
            first = keep * first - error
            error = keep * error + changes[t]
            squares, slope, curve = (
                squares + error * error,
                slope + error * first,
                curve + first * first + error * second,
            )
        left, right = (left, alpha) if slope >= 0 else (alpha, right)
        goal = alpha - slope / curve if curve > 0 else math.nan
        if slope == 0:
            goal = alpha
        elif not left <= goal <= right or abs(goal - alpha) > 0.9 * (right - left):
            goal = (left + right) / 2
        if not abs(goal - alpha) > _TOLERANCE * alpha:
            return keep * error - (error - keep * first) * (goal - alpha), squares
        alpha = goal
