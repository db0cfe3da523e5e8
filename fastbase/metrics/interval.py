"""Metrics of prediction intervals. Alpha is the share that an interval may miss: ``1 − level / 100``."""

import math

from numpy.typing import ArrayLike

from ..runtime.jit import inline
from .arrays import Scores, score_intervals
from .base import Metric
from .terms import interval_term


@inline
def _interval_score(y: float, low: float, high: float, alpha: float) -> float:
    miss = (low - y if y < low else 0.0) + (y - high if y > high else 0.0)
    return high - low + 2 / alpha * miss if y == y else math.nan


@interval_term
def covered(y: float, low: float, high: float, alpha: float) -> float:
    known = y + low + high
    return (100.0 if low <= y <= high else 0.0) if known == known else math.nan


@interval_term
def interval_score(y: float, low: float, high: float, alpha: float) -> float:
    return _interval_score(y, low, high, alpha)


@interval_term
def pinball_of_bounds(y: float, low: float, high: float, alpha: float) -> float:
    return alpha / 4 * _interval_score(y, low, high, alpha)


COVERAGE = Metric(
    "coverage", covered, "The percentage of actual values inside the forecast range.", target=lambda level: level
)
WINKLER = Metric(
    "winkler",
    interval_score,
    "The width of the forecast range, plus a penalty where the actual value falls outside it.",
)
MSIS = Metric(
    "msis",
    interval_score,
    "The width of the forecast range plus a penalty for misses, relative to how much each series usually changes.",
    scale_power=1,
)
PINBALL = Metric(
    "pinball",
    pinball_of_bounds,
    "The distance from the actual value to the ends of the forecast range. Misses count for more.",
)


def coverage(actual: ArrayLike, low: ArrayLike, high: ArrayLike) -> Scores:
    """The percentage of actuals with ``low ≤ actual ≤ high``. It should be close to the level.

    >>> coverage([1, 5], low=[0, 0], high=[2, 2])
    50.0
    """
    return score_intervals(COVERAGE, actual, low, high)


def winkler(actual: ArrayLike, low: ArrayLike, high: ArrayLike, level: float) -> Scores:
    """The interval score (Winkler, 1972): the mean of ``high − low + 2 / alpha × miss``.

    ``miss`` is how far the actual lies outside the interval.

    >>> winkler([5], low=[0], high=[2], level=80)
    32.0
    """
    return score_intervals(WINKLER, actual, low, high, level)


def msis(
    actual: ArrayLike, low: ArrayLike, high: ArrayLike, level: float, history: ArrayLike, season_length: int = 1
) -> Scores:
    """Mean scaled interval score, as in the M4 competition: ``winkler`` over the scale of ``mase``.

    >>> msis([5], low=[0], high=[2], level=80, history=[0, 4, 0])
    8.0
    """
    return score_intervals(MSIS, actual, low, high, level, history, season_length)


def pinball(actual: ArrayLike, low: ArrayLike, high: ArrayLike, level: float) -> Scores:
    """The mean pinball loss of the two bounds as quantiles, which equals ``winkler × alpha / 4``.

    >>> pinball([5], low=[0], high=[2], level=80)
    1.6
    """
    return score_intervals(PINBALL, actual, low, high, level)
