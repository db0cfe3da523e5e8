"""Simple exponential smoothing."""

import math
from dataclasses import dataclass

import numpy as np

from ..runtime.arguments import fraction
from ..runtime.jit import Floats, Ints, OutFloats, OutMatrix, inline
from .base import Model, SeasonalModel
from .batch import Batch
from .walks import count_observed, fill, pack_observed, walk

LEAST_ALPHA, MOST_ALPHA = 0.01, 0.99
_LONG_SEASON = 16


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

    def write_points(self, batch: Batch, out: OutMatrix) -> None:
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

    def write_points(self, batch: Batch, out: OutMatrix) -> None:
        _smooth_seasons(batch, out, self.m, self.alpha)


def _smooth_seasons(batch: Batch, out: OutMatrix, m: int, alpha: float | None) -> None:
    if alpha is None:
        fitted_levels(batch, out, batch.lead, m, batch.fit_once, np.empty(batch.longest), alpha_scratch(batch.longest))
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
        # A short season goes position by position, to keep its level in a register. A long one vectorises instead.
        season = done % m
        if m < _LONG_SEASON:
            for begin in range(done, min(done + m, stop)):
                levels[season] = _smoothed_over(levels[season], y[begin:stop:m], alpha)
                season = season + 1 if season + 1 < m else 0
        while m >= _LONG_SEASON and done < stop:
            own, values = levels[season:], y[done : min(done + m - season, stop)]
            for t in range(len(values)):
                own[t] = smoothed(own[t], values[t], alpha) if values[t] == values[t] else own[t]
            done, season = done + len(values), 0
        done = stop
        season = (stops[o] + lead) % m
        for j in range(mean.shape[1]):
            mean[o, j] = levels[season] if season < len(levels) else math.nan
            season = season + 1 if season + 1 < m else 0


@walk
def fitted_levels(
    y: Floats, stops: Ints, mean: OutMatrix, lead: int, m: int, fit_once: bool, packed: OutFloats, work: OutFloats
) -> None:
    if m == 1 and fit_once:
        levels_of_one_fit(y, stops, mean, packed, work)
        return
    h = mean.shape[1]
    for o in range(len(stops)):
        for j in range(min(m, h)):
            own = y[(stops[o] + lead + j) % m : stops[o] : m]
            level = best_level(packed[: pack_observed(own, packed, 0)], LEAST_ALPHA, MOST_ALPHA, work)[0]
            for i in range(j, h, m):
                mean[o, i] = level


@inline
def levels_of_one_fit(y: Floats, stops: Ints, mean: OutMatrix, packed: OutFloats, work: OutFloats) -> None:
    """The level at each stop, under the alpha that is best at the last. ``packed`` may be ``y`` itself."""
    last, n, done = len(stops) - 1, 0, 0
    for o in range(len(stops)):  # Each row holds its number of observations until it gets its level.
        n, done = n + count_observed(y[done : stops[o]]), stops[o]
        mean[o, 0] = n
    observed = y[:n] if n == len(y[:done]) else packed[: pack_observed(y[:done], packed, 0)]
    level, alpha = best_level(observed, LEAST_ALPHA, MOST_ALPHA, work)
    fill(mean[last], level)
    level, done = math.nan, 0
    for o in range(last):
        n = int(mean[o, 0])
        level, done = _smoothed_over(level, observed[done:n], alpha), n
        fill(mean[o], level)


_NODES = 32
_KEEP, _ERROR, _SQUARES, _CHANGES = range(0, 4 * _NODES, _NODES)
_TOLERANCE = 1.5e-3
_HOPELESS = 1.05
"""A basin whose node has this many times the least error of any node does not have the lowest floor."""


def alpha_scratch(longest: int) -> OutFloats:
    """Scratch space for ``best_level`` on up to this many values."""
    return np.empty(_CHANGES + longest)


@inline
def best_level(x: Floats, low: float, high: float, work: OutFloats) -> tuple[float, float]:
    """The last level of ``x``, which has no NaN, and the alpha from ``low`` to ``high`` that gives it.

    That alpha has the least squared one-step error. Where all do equally well, it is the middle of the range.
    """
    middle = (low + high) / 2
    if len(x) == 0:
        return math.nan, middle
    changes, later, newest = work[_CHANGES : _CHANGES + len(x) - 1], x[1:], x[len(x) - 1]
    for t in range(len(changes)):
        changes[t] = later[t] - x[t]
    _grid(changes, low, high, work)
    errors, last = work[_SQUARES:_CHANGES], _NODES - 1
    if errors[0] == errors[1] == errors[last]:
        return newest - _descend(changes, middle, middle, middle)[0], middle
    lag, least, alpha, lowest = 0.0, math.inf, middle, math.inf
    for k in range(_NODES):
        lowest = min(lowest, errors[k])
    for k in range(_NODES):
        left, right = max(k - 1, 0), min(k + 1, last)
        if (k == 0 or errors[k] < errors[left]) and errors[k] <= min(errors[right], _HOPELESS * lowest):
            a, b, c = 1 - work[_KEEP + left], 1 - work[_KEEP + k], 1 - work[_KEEP + right]
            # Start from the lowest point of the parabola through the three.
            fall, rise = (errors[left] - errors[k]) * (c - b), (errors[right] - errors[k]) * (b - a)
            start = b + (fall * (c - b) - rise * (b - a)) / (2 * (fall + rise)) if fall + rise > 0 else b
            found, error, at = _descend(changes, a, start if a <= start <= c else b, c)
            if error < least:
                lag, least, alpha = found, error, at
    return newest - lag, alpha


@inline
def _grid(changes: Floats, low: float, high: float, work: OutFloats) -> None:
    """The squared error at every node. The nodes lie closer at small alpha, where the error changes fastest."""
    for k in range(_NODES):
        share = k / (_NODES - 1)
        work[_KEEP + k] = 1 - (low + (high - low) * share * share)
        work[_ERROR + k] = work[_SQUARES + k] = 0.0
    odd = len(changes) % 4
    for t in range(odd):
        change = changes[t]
        for k in range(_NODES):
            error = work[_ERROR + k] = work[_KEEP + k] * work[_ERROR + k] + change
            work[_SQUARES + k] += error * error
    # The loop over the nodes vectorises. It takes four changes at a time, so that it seldom waits on memory.
    for t in range(odd, len(changes), 4):
        four = changes[t:]
        a, b, c, d = four[0], four[1], four[2], four[3]
        for k in range(_NODES):
            keep = work[_KEEP + k]
            first = keep * work[_ERROR + k] + a
            second = keep * first + b
            third = keep * second + c
            work[_ERROR + k] = fourth = keep * third + d
            work[_SQUARES + k] += (first * first + second * second) + (third * third + fourth * fourth)


@inline
def _descend(changes: Floats, left: float, alpha: float, right: float) -> tuple[float, float, float]:
    """At the minimum between ``left`` and ``right``: the last value less the last level, the error, and alpha."""
    while True:
        keep = 1 - alpha
        # The one-step error, its derivative in alpha and half its second; then the sums that Newton's step needs.
        error = first = second = squares = slope = bend = steep = 0.0
        for t in range(len(changes)):
            second = keep * second - first
            first = keep * first - error
            error = keep * error + changes[t]
            squares, slope = squares + error * error, slope + error * first
            steep, bend = steep + first * first, bend + error * second
        left, right = (left, alpha) if slope >= 0 else (alpha, right)
        curve = steep + 2 * bend
        goal = alpha - slope / curve if curve > 0 else math.nan
        trusted = left <= goal <= right and abs(goal - alpha) <= 0.9 * (right - left)
        goal = alpha if slope == 0 else goal if trusted else (left + right) / 2
        step = goal - alpha
        if not abs(step) > (_TOLERANCE if trusted else _TOLERANCE**2) * alpha:
            return (1 - goal) * (error + step * (first + step * second)), squares + step * slope, goal
        alpha = goal
