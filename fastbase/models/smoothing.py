"""Simple exponential smoothing, and the search for its weight."""

import math
from dataclasses import dataclass

from ..arguments import fraction
from ..jit import Floats, Ints, OutFloats, OutMatrix, inline
from .base import Model, SeasonalModel
from .contract import Batch, Forecasts, fill, pack_observed, walk

LEAST_ALPHA, MOST_ALPHA = 0.01, 0.99
_GRID = 12
_TOLERANCE = 1e-5
_MOST_STEPS = 40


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
    def passes(self) -> int:
        return 0 if self.alpha else 30

    def predict(self, batch: Batch, out: Forecasts) -> None:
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
        if self.alpha is not None:
            fraction("alpha", self.alpha)

    @property
    def passes(self) -> int:
        return 0 if self.alpha else 30

    def predict(self, batch: Batch, out: Forecasts) -> None:
        _smooth_seasons(batch, out, self.m, self.alpha)


def _smooth_seasons(batch: Batch, out: Forecasts, m: int, alpha: float | None) -> None:
    if alpha is None:
        fitted_levels(batch, out, m, scratch=batch.longest)
    else:
        running_levels(batch, out, m, float(alpha), scratch=min(m, batch.longest))


@inline
def smoothed(level: float, value: float, alpha: float) -> float:
    """The level after one more value. The first value is the first level."""
    return (1 - alpha) * level + alpha * value if level == level else value


@walk
def running_levels(
    y: Floats, stops: Ints, lead: int, mean: OutMatrix, se: OutMatrix, df: OutFloats, work: OutFloats,
    m: int, alpha: float,
) -> None:  # fmt: skip
    levels = work[: min(m, len(y))]
    fill(levels, math.nan)
    done = 0
    for o in range(len(stops)):
        stop = min(stops[o], len(y))
        # One season at a time, so that its level stays in a register.
        for begin in range(done, min(done + m, stop)):
            level = levels[begin % m]
            for t in range(begin, stop, m):
                if y[t] == y[t]:
                    level = smoothed(level, y[t], alpha)
            levels[begin % m] = level
        done = stop
        season = (stops[o] + lead) % m
        for j in range(mean.shape[1]):
            mean[o, j] = levels[season] if season < len(levels) else math.nan
            season = season + 1 if season + 1 < m else 0


@walk
def fitted_levels(
    y: Floats, stops: Ints, lead: int, mean: OutMatrix, se: OutMatrix, df: OutFloats, work: OutFloats, m: int
) -> None:
    h = mean.shape[1]
    for o in range(len(stops)):
        for j in range(min(m, h)):
            n = pack_observed(y[(stops[o] + lead + j) % m : stops[o] : m], work, 0)
            level = best_level(work[:n], LEAST_ALPHA, MOST_ALPHA)
            for i in range(j, h, m):
                mean[o, i] = level


@inline
def best_level(x: Floats, low: float, high: float) -> float:
    """The last level of ``x`` under the alpha in ``[low, high]`` with the least squared one-step error.

    The error can have several minima, so a grid finds the basin and Newton's method its floor. Where every
    alpha does equally well, the lowest is used.
    """
    if len(x) == 0:
        return math.nan
    points = _GRID if high > 0.5 else 4
    best, least = 0, math.inf
    for k in range(0, points, 4):
        errors = _squared_errors(
            x,
            _node(k, points, low, high),
            _node(k + 1, points, low, high),
            _node(k + 2, points, low, high),
            _node(k + 3, points, low, high),
        )
        for i in range(4):
            if errors[i] < least:
                best, least = k + i, errors[i]

    alpha = _node(best, points, low, high)
    left, right = (
        _node(max(best - 1, 0), points, low, high),
        _node(min(best + 1, points - 1), points, low, high),
    )
    level = x[0]
    for _ in range(_MOST_STEPS):
        level, level_slope, slope, curve = _derivatives(x, alpha)
        left, right = (left, alpha) if slope >= 0 else (alpha, right)
        goal = alpha - slope / curve if curve > 0 else math.nan
        if not left <= goal <= right:
            goal = (left + right) / 2
        if slope == 0 or abs(goal - alpha) < _TOLERANCE:
            return level + level_slope * (goal - alpha if slope else 0.0)
        alpha = goal
    return level


@inline
def _node(k: int, points: int, low: float, high: float) -> float:
    """Grid points lie closer at small alpha, where the error changes fastest."""
    return low + (high - low) * (k / (points - 1)) ** 2


@inline
def _squared_errors(x: Floats, a: float, b: float, c: float, d: float) -> tuple[float, float, float, float]:
    """Four alphas in one pass: a single recursion would leave the processor waiting on itself."""
    ea = eb = ec = ed = sa = sb = sc = sd = 0.0
    now, before = x[1:], x[:-1]
    for t in range(len(now)):
        change = now[t] - before[t]
        ea, eb, ec, ed = (
            (1 - a) * ea + change,
            (1 - b) * eb + change,
            (1 - c) * ec + change,
            (1 - d) * ed + change,
        )
        sa, sb, sc, sd = sa + ea * ea, sb + eb * eb, sc + ec * ec, sd + ed * ed
    return sa, sb, sc, sd


@inline
def _derivatives(x: Floats, alpha: float) -> tuple[float, float, float, float]:
    """The last level and its slope in alpha; the slope and curvature of half the squared error."""
    keep = 1 - alpha
    error = first = second = slope = curve = 0.0
    now, before = x[1:], x[:-1]
    for t in range(len(now)):
        second = keep * second - 2 * first
        first = keep * first - error
        error = keep * error + (now[t] - before[t])
        slope += error * first
        curve += first * first + error * second
    return x[len(x) - 1] - keep * error, error - keep * first, slope, curve
