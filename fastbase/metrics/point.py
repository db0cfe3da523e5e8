"""Metrics of point forecasts: in the units of the data, in percent, or scaled. The error e is forecast − actual."""

import math

from numpy.typing import ArrayLike

from ..models.adjusted import Naive2
from .arrays import Scores, score_points, score_relative
from .base import Metric, RelativeMetric, guarded
from .terms import point_term


@point_term
def error(y: float, forecast: float) -> float:
    return forecast - y


@point_term
def absolute_error(y: float, forecast: float) -> float:
    return abs(forecast - y)


@point_term
def squared_error(y: float, forecast: float) -> float:
    return (forecast - y) * (forecast - y)


@point_term
def percentage_error(y: float, forecast: float) -> float:
    return 100 * abs(forecast - y) / (abs(y) if y else math.nan)


@point_term
def symmetric_percentage_error(y: float, forecast: float) -> float:
    size = abs(y) + abs(forecast)
    return 200 * abs(forecast - y) / (size if size else 1.0)


@point_term
def percent_of_actual(y: float, forecast: float) -> float:
    return abs(y) / 100 if forecast == forecast else math.nan


MAE = Metric("mae", absolute_error, "The average size of the errors, in the units of the data.")
MSE = Metric(
    "mse", squared_error, "The average squared error, in which large misses count for much more.", squares=True
)
RMSE = Metric(
    "rmse",
    squared_error,
    "The typical size of the errors, in the units of the data. Large misses count for more.",
    root=True,
    squares=True,
)
BIAS = Metric("bias", error, "The average amount by which forecasts are too high.", target=lambda _: 0.0)
MAPE = Metric(
    "mape",
    percentage_error,
    "The average error as a percentage of the actual value.",
    leaves_out="whose actual is zero",
)
SMAPE = Metric(
    "smape",
    symmetric_percentage_error,
    "The average error as a percentage of the mean of the actual value and the forecast.",
)
WAPE = Metric(
    "wape",
    absolute_error,
    "The total error as a percentage of the total of the actual values.",
    denominator=percent_of_actual,
)
PBIAS = Metric(
    "pbias",
    error,
    "The percentage by which the forecasts, added up, are too high.",
    denominator=percent_of_actual,
    target=lambda _: 0.0,
)


def mae(actual: ArrayLike, predicted: ArrayLike) -> Scores:
    """Mean absolute error: the mean of ``|e|``.

    >>> mae([[1, 2], [5, 5]], [[2, 4], [5, 5]])
    array([1.5, 0. ])
    """
    return score_points(MAE, actual, predicted)


def mse(actual: ArrayLike, predicted: ArrayLike) -> Scores:
    """Mean squared error: the mean of ``e²``.

    >>> mse([1, 2], [2, 4])
    2.5
    """
    return score_points(MSE, actual, predicted)


def rmse(actual: ArrayLike, predicted: ArrayLike) -> Scores:
    """Root mean squared error: ``√mean(e²)``.

    >>> rmse([1, 2], [2, 9])
    5.0
    """
    return score_points(RMSE, actual, predicted)


def bias(actual: ArrayLike, predicted: ArrayLike) -> Scores:
    """Mean error: the mean of ``predicted − actual``. Positive is over-forecasting.

    >>> bias([10, 20], [11, 17])
    -1.0
    """
    return score_points(BIAS, actual, predicted)


def pbias(actual: ArrayLike, predicted: ArrayLike) -> Scores:
    """Percentage bias: ``100 Σe / Σ|actual|``. Positive is over-forecasting.

    >>> pbias([25, 75], [20, 60])
    -20.0
    """
    return score_points(PBIAS, actual, predicted)


def mape(actual: ArrayLike, predicted: ArrayLike) -> Scores:
    """Mean absolute percentage error: the mean of ``100 |e| / |actual|``. Zero actuals are left out, with a warning.

    >>> mape([10, 20], [11, 17])
    12.5
    """
    return score_points(MAPE, actual, predicted)


def smape(actual: ArrayLike, predicted: ArrayLike) -> Scores:
    """Symmetric MAPE: the mean of ``200 |e| / (|actual| + |predicted|)``, in which 0/0 counts as 0.

    It runs from 0 to 200, as in the M4 competition (Makridakis, Spiliotis and Assimakopoulos, 2020).

    >>> smape([10, 0], [30, 0])
    50.0
    """
    return score_points(SMAPE, actual, predicted)


def wape(actual: ArrayLike, predicted: ArrayLike) -> Scores:
    """Weighted absolute percentage error: ``100 Σ|e| / Σ|actual|``.

    >>> wape([25, 75], [35, 70])
    15.0
    """
    return score_points(WAPE, actual, predicted)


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
GUARDED_MASE = guarded(MASE)
GUARDED_RMSSE = guarded(RMSSE)
OWA = RelativeMetric(
    "owa",
    "The mean of a percentage error and a scaled error, each relative to that of a seasonally adjusted repeat of "
    "the last value.",
    of=(SMAPE, MASE),
    model=Naive2,
)


def mase(actual: ArrayLike, predicted: ArrayLike, history: ArrayLike, season_length: int = 1) -> Scores:
    """Mean absolute scaled error (Hyndman and Koehler, 2006): ``mae / mean(|y[t] − y[t−m]|)`` over ``history``.

    Below 1, the forecast errs less than seasonal naive did one step ahead in the history.

    >>> mase([5.0], [3.0], history=[1.0, 2.0, 3.0])
    2.0
    """
    return score_points(MASE, actual, predicted, history, season_length)


def rmsse(actual: ArrayLike, predicted: ArrayLike, history: ArrayLike, season_length: int = 1) -> Scores:
    """Root mean squared scaled error: ``√(mse / mean((y[t] − y[t−m])²))`` over ``history``.

    As in the M5 competition, the history starts at its first value that is not zero. ``season_length=1`` is M5's lag.

    >>> rmsse([8.0], [5.0], history=[1.0, 3.0, 5.0])
    1.5
    """
    return score_points(RMSSE, actual, predicted, history, season_length)


def guarded_mase(actual: ArrayLike, predicted: ArrayLike, history: ArrayLike, season_length: int = 1) -> Scores:
    """``mase``, except that the usual scale stands in for one that is unknown, or under a hundredth of the usual one.

    The usual scale is a series' mean size times the median ratio of scale to size, over all the series given.

    >>> guarded_mase([[12.0], [12.0]], [[10.0], [8.0]], history=[[9.0, 11.0, 13.0, 15.0], [12.0, 12.0, 12.0, 12.0]])
    array([1., 2.])
    """
    return score_points(GUARDED_MASE, actual, predicted, history, season_length)


def guarded_rmsse(actual: ArrayLike, predicted: ArrayLike, history: ArrayLike, season_length: int = 1) -> Scores:
    """``rmsse``, with its scale guarded as in ``guarded_mase``.

    >>> guarded_rmsse([[12.0], [12.0]], [[10.0], [8.0]], history=[[9.0, 11.0, 13.0, 15.0], [12.0, 12.0, 12.0, 12.0]])
    array([1., 2.])
    """
    return score_points(GUARDED_RMSSE, actual, predicted, history, season_length)


def owa(actual: ArrayLike, predicted: ArrayLike, history: ArrayLike, season_length: int = 1) -> Scores:
    """The M4 competition's overall weighted average: ``(smape / Naive2's + mase / Naive2's) / 2``.

    >>> owa([5.0], [3.0], history=[1.0, 2.0, 3.0])
    1.0
    """
    return score_relative(OWA, actual, predicted, history, season_length)
