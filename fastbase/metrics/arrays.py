"""The metrics on arrays: one value per row of a (series, time) array, or one number for a 1-D array.

A position where the actual or the prediction is NaN is left out. A row with nothing to score gives NaN.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from ..backtesting.arrays import finite_matrix, schedule_rows
from ..models import Naive2
from ..models.history import scales
from ..runtime import threads
from ..runtime.arguments import levels, matrix, whole
from ..runtime.limits import MAX_PERIODS
from ..runtime.warning import Warnings
from .base import inverse, relative_accuracy
from .registry import METRICS, OWA


def mae(actual: Any, predicted: Any) -> Any:
    """Mean absolute error.

    >>> mae([[1, 2], [5, 5]], [[2, 4], [5, 5]])
    array([1.5, 0. ])
    """
    return _score("mae", actual, {"predicted": predicted})


def mse(actual: Any, predicted: Any) -> Any:
    """Mean squared error."""
    return _score("mse", actual, {"predicted": predicted})


def rmse(actual: Any, predicted: Any) -> Any:
    """Root mean squared error."""
    return _score("rmse", actual, {"predicted": predicted})


def bias(actual: Any, predicted: Any) -> Any:
    """Mean of ``predicted - actual``: positive is over-forecasting."""
    return _score("bias", actual, {"predicted": predicted})


def mape(actual: Any, predicted: Any) -> Any:
    """Mean absolute error in percent of the actual. Zero actuals are left out, with a warning."""
    return _score("mape", actual, {"predicted": predicted})


def smape(actual: Any, predicted: Any) -> Any:
    """Mean of ``200 |e| / (|actual| + |predicted|)``, from 0 to 200 as in M4. 0/0 counts as 0."""
    return _score("smape", actual, {"predicted": predicted})


def wape(actual: Any, predicted: Any) -> Any:
    """``100 Σ|e| / Σ|actual|``."""
    return _score("wape", actual, {"predicted": predicted})


def mase(actual: Any, predicted: Any, history: Any, season_length: int = 1) -> Any:
    """``mae`` over the mean absolute lag-m change of ``history`` (Hyndman and Koehler, 2006).

    >>> mase([5.0], [3.0], history=[1.0, 2.0, 3.0])
    2.0
    """
    return _score("mase", actual, {"predicted": predicted}, history, season_length)


def rmsse(actual: Any, predicted: Any, history: Any, season_length: int = 1) -> Any:
    """``rmse`` over the root mean squared lag-m change of ``history``, as in M5."""
    return _score("rmsse", actual, {"predicted": predicted}, history, season_length)


def owa(actual: Any, predicted: Any, history: Any, season_length: int = 1) -> Any:
    """The mean of ``smape`` and ``mase``, each relative to that of ``Naive2`` on ``history``."""
    values, single = matrix("predicted", predicted)
    naive2 = np.atleast_2d(Naive2(season_length).forecast(history, h=values.shape[1]))
    _check_rows(naive2, values)
    parts = [
        np.atleast_1d(_score(name, actual, {"predicted": each}, history, season_length, quiet=True))
        for each in (values, np.where(np.isnan(values), np.nan, naive2))
        for name in ("smape", "mase")
    ]
    with np.errstate(all="ignore"):
        return _reported(OWA, relative_accuracy(*parts), np.zeros(len(values)), single)


def coverage(actual: Any, low: Any, high: Any) -> Any:
    """The percentage of actuals within their bounds."""
    return _score("coverage", actual, {"low": low, "high": high})


def winkler(actual: Any, low: Any, high: Any, level: float) -> Any:
    """The interval's width, plus ``2 / alpha`` times any miss, with ``alpha = 1 - level / 100``."""
    return _score("winkler", actual, {"low": low, "high": high}, level=level)


def msis(actual: Any, low: Any, high: Any, level: float, history: Any, season_length: int = 1) -> Any:
    """``winkler`` over the scale of ``mase``, as in M4."""
    return _score("msis", actual, {"low": low, "high": high}, history, season_length, level)


def pinball(actual: Any, low: Any, high: Any, level: float) -> Any:
    """The mean quantile loss of the two bounds."""
    return _score("pinball", actual, {"low": low, "high": high}, level=level)


def _score(
    name: str, actual: Any, given: dict[str, Any], history: Any = None, season_length: int = 1,
    level: float = 50, quiet: bool = False,
) -> Any:  # fmt: skip
    metric = METRICS[name]
    if len(levels(level)) != 1 or np.ndim(level):
        raise ValueError(f"level must be one number, not {level!r}.")
    y, single = finite_matrix("actual", actual)
    predicted = [finite_matrix(label, array)[0] for label, array in given.items()]
    for label, array in zip(given, predicted, strict=True):
        if array.shape != y.shape:
            raise ValueError(f"{label} has shape {array.shape}, but actual has shape {y.shape}.")
    if metric.power:
        m = whole("season_length", season_length, most=MAX_PERIODS)
        past = finite_matrix("history", history)[0]
        _check_rows(past, y)
    width = y.shape[1]
    scores, skipped = np.empty(len(y)), np.zeros(len(y))

    def score(rows: slice) -> None:
        count = rows.stop - rows.start
        factors = np.ones(count)
        if metric.power:
            factors = inverse(scales(schedule_rows(past[rows], 1).everything(), m, metric.power))
        first, second = predicted[0][rows], predicted[-1][rows]
        out = np.empty((2, 1, count))
        metric.totals(
            y[rows].ravel(), first.reshape(1, -1), second.reshape(1, -1), float(level),
            np.repeat(factors, width), np.arange(count + 1) * width, out,
        )  # fmt: skip
        scores[rows] = metric.score(out[0, 0], out[1, 0])
        if metric.skips and out[1].sum() < first.size:
            skipped[rows] = np.isfinite(y[rows] + first + second).sum(axis=1) - out[1, 0]

    threads.run(score, threads.slices(len(y), max(threads.PIECE // max(width, 1), 1)))
    return scores if quiet else _reported(name, scores, skipped, single)


def _check_rows(history: np.ndarray, other: np.ndarray) -> None:
    if len(history) != len(other):
        raise ValueError(f"history has {len(history)} series, but there are {len(other)} to score.")


def _reported(name: str, scores: np.ndarray, skipped: np.ndarray, single: bool) -> Any:
    undefined = ~np.isfinite(scores)
    warnings = Warnings()
    warnings.count(
        f"{name} left out {{count}} values of {{series}}: their actual or scale is zero or unknown.", skipped
    )
    warnings.count(f"{name} is undefined, and so NaN, for {{series}}.", undefined & (skipped == 0))
    warnings.emit()
    scores[undefined] = np.nan
    return float(scores[0]) if single else scores
