"""Metrics of prediction intervals."""

import math

from ..runtime.jit import inline
from .base import Metric, term


@inline
def _interval_score(y: float, low: float, high: float, alpha: float) -> float:
    """The width, plus ``2 / alpha`` times any miss (Gneiting and Raftery, 2007)."""
    miss = (low - y if y < low else 0.0) + (y - high if y > high else 0.0)
    return high - low + 2 / alpha * miss if y == y else math.nan


@term
def covered(y: float, low: float, high: float, alpha: float) -> float:
    known = y + low + high
    return (100.0 if low <= y <= high else 0.0) if known == known else math.nan


@term
def interval_score(y: float, low: float, high: float, alpha: float) -> float:
    return _interval_score(y, low, high, alpha)


@term
def quantile_loss(y: float, low: float, high: float, alpha: float) -> float:
    """The mean pinball loss of the two bounds, which is the interval score times ``alpha / 4``."""
    return alpha / 4 * _interval_score(y, low, high, alpha)


METRICS = [
    Metric("coverage", covered, interval=True, skips=True, target=lambda level: level),
    Metric("winkler", interval_score, interval=True, skips=True),
    Metric("msis", interval_score, interval=True, skips=True, power=1),
    Metric("pinball", quantile_loss, interval=True, skips=True),
]
