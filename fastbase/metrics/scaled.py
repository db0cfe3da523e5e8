"""Metrics of point forecasts that are free of units, so that series of any size can be averaged."""

from typing import Any

from numpy.typing import ArrayLike

from ..models.adjusted import Naive2
from .arrays import score_points
from .base import Metric, RelativeMetric
from .point import SMAPE, absolute_error, squared_error

MASE = Metric(
    "mase",
    absolute_error,
    "The average size of the errors, relative to how much each series usually changes.",
    scale_power=1,
)
RMSSE = Metric(
    "rmsse",
    squared_error,
    "The typical size of the errors, relative to how much each series usually changes. Large misses count for more.",
    root=True,
    squares=True,
    scale_power=2,
)
OWA = RelativeMetric(
    "owa",
    "The mean of a percentage error and a scaled error, each relative to that of a seasonally adjusted repeat of "
    "the last value.",
    of=(SMAPE, MASE),
    model=Naive2,
)


def mase(actual: ArrayLike, predicted: ArrayLike, history: ArrayLike, season_length: int = 1) -> Any:
    """Mean absolute scaled error (Hyndman and Koehler, 2006): ``mae / mean(|y[t] − y[t−m]|)`` over ``history``.

    Below 1, the forecast errs less than seasonal naive did one step ahead in the history.

    >>> mase([5.0], [3.0], history=[1.0, 2.0, 3.0])
    2.0
    """
    return score_points(MASE, actual, predicted, history, season_length)


def rmsse(actual: ArrayLike, predicted: ArrayLike, history: ArrayLike, season_length: int = 1) -> Any:
    """Root mean squared scaled error: ``√(mse / mean((y[t] − y[t−m])²))`` over ``history``.

    As in the M5 competition, the history starts at its first value that is not zero. ``season_length=1`` is M5's lag.

    >>> rmsse([8.0], [5.0], history=[1.0, 3.0, 5.0])
    1.5
    """
    return score_points(RMSSE, actual, predicted, history, season_length)


def owa(actual: ArrayLike, predicted: ArrayLike, history: ArrayLike, season_length: int = 1) -> Any:
    """The M4 competition's overall weighted average: ``(smape / Naive2's + mase / Naive2's) / 2``.

    >>> owa([5.0], [3.0], history=[1.0, 2.0, 3.0])
    1.0
    """
    return score_points(OWA, actual, predicted, history, season_length)
