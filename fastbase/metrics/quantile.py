"""Metrics of quantile forecasts. QL is ``2 |(y − q̂)(1[y ≤ q̂] − p)|``, averaged over the probabilities ``p``.

``predicted`` is the dict that ``model.forecast(..., quantiles=...)`` returns, or an array shaped like ``actual``
with one more axis, last, in the order of ``quantiles``.
"""

import math

import numpy as np
from numpy.typing import ArrayLike

from .arrays import QuantileForecasts, Scores, score_quantiles
from .base import Metric, guarded
from .terms import quantile_term


@quantile_term
def quantile_loss(y: float, quantile: float, p: float) -> float:
    return 2 * (quantile - y) * ((1.0 if y <= quantile else 0.0) - p)


@quantile_term
def size_of_actual(y: float, quantile: float, p: float) -> float:
    return abs(y) if quantile == quantile else math.nan


@quantile_term
def at_or_below(y: float, quantile: float, p: float) -> float:
    return 100.0 if y <= quantile else 0.0 if y > quantile else math.nan


CRPS = Metric(
    "crps",
    quantile_loss,
    "The average distance from the actual value to the forecast quantiles, in the units of the data. A miss on the "
    "side that was called unlikely counts for more.",
)
WQL = Metric(
    "wql",
    quantile_loss,
    "The total error of the forecast quantiles, as a fraction of the total of the actual values.",
    denominator=size_of_actual,
)
SQL = Metric(
    "sql",
    quantile_loss,
    "The average error of the forecast quantiles, relative to how much each series usually changes.",
    scale_power=1,
)
GUARDED_SQL = guarded(SQL)
CALIBRATION = Metric(
    "calibration",
    at_or_below,
    "The percentage of actual values at or below a forecast quantile.",
    target=lambda percent: percent,
    per_quantile=True,
)


def crps(actual: ArrayLike, predicted: QuantileForecasts, quantiles: ArrayLike) -> Scores:
    """The continuous ranked probability score, from quantiles: the mean of ``2 |(y − q̂)(1[y ≤ q̂] − p)|``.

    It nears the exact score as evenly spaced quantiles are added. For the median alone it is ``mae``.
    ``predicted`` is what ``model.forecast(..., quantiles=...)`` returns, or has the quantiles on its last axis.

    >>> crps([10, 20], [[8, 14], [22, 30]], quantiles=[0.25, 0.75])
    2.75
    >>> crps([10, 20], {"q-25": [8, 22], "q-75": [14, 30]}, quantiles=[0.25, 0.75])
    2.75
    """
    return score_quantiles(CRPS, actual, predicted, quantiles)[0]


def wql(actual: ArrayLike, predicted: QuantileForecasts, quantiles: ArrayLike) -> Scores:
    """Weighted quantile loss: ``ΣQL / Σ|actual|``, where QL is the loss of ``crps``. A fraction, not a percentage.

    >>> wql([10, 30], [[8, 14], [22, 38]], quantiles=[0.25, 0.75])
    0.1375
    """
    return score_quantiles(WQL, actual, predicted, quantiles)[0]


def sql(
    actual: ArrayLike, predicted: QuantileForecasts, quantiles: ArrayLike, history: ArrayLike, season_length: int = 1
) -> Scores:
    """Scaled quantile loss: ``crps / mean(|y[t] − y[t−m]|)`` over ``history``, which is the scale of ``mase``.

    >>> sql([10, 20], [[8, 14], [22, 30]], quantiles=[0.25, 0.75], history=[4, 6, 8])
    1.375
    """
    return score_quantiles(SQL, actual, predicted, quantiles, history, season_length)[0]


def guarded_sql(
    actual: ArrayLike, predicted: QuantileForecasts, quantiles: ArrayLike, history: ArrayLike, season_length: int = 1
) -> Scores:
    """``sql``, with its scale guarded as in ``guarded_mase``.

    >>> guarded_sql([[12], [12]], [[10], [8]], quantiles=0.5, history=[[9, 11, 13, 15], [12, 12, 12, 12]])
    array([1., 2.])
    """
    return score_quantiles(GUARDED_SQL, actual, predicted, quantiles, history, season_length)[0]


def calibration(actual: ArrayLike, predicted: QuantileForecasts, quantiles: ArrayLike) -> Scores:
    """The percentage of actuals with ``actual ≤ q̂``, which should be close to ``100 p``.

    The result has a last axis in the order of ``quantiles``, unless that is one number.

    >>> calibration([10, 20], [[8, 14], [22, 30]], quantiles=[0.25, 0.75])
    array([ 50., 100.])
    """
    scores = score_quantiles(CALIBRATION, actual, predicted, quantiles)
    return scores[0] if np.isscalar(quantiles) else np.stack(scores, axis=-1)
