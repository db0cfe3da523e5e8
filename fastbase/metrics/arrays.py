"""Run a metric on arrays: one score for each row of a (series, time) array, or one number for a 1-D array."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..backtesting.arrays import finite_matrix, whole_rows
from ..forecasts.forecast import Forecast
from ..runtime import threads
from ..runtime.arguments import levels, whole
from ..runtime.errors import ArgumentError
from ..runtime.jit import Matrix
from ..runtime.limits import MAX_PERIODS
from ..runtime.warning import Warnings
from .base import Metric, MetricSpec, scale_factors
from .terms import Cells


def score_points(
    metric: Metric, actual: ArrayLike, predicted: ArrayLike, history: ArrayLike | None = None, season_length: int = 1
) -> Any:
    y, single = finite_matrix("actual", actual)
    forecast = Forecast(_shaped_like(y, "predicted", predicted), (), np.empty((0, *y.shape)))
    return _score(MetricSpec(metric), y, forecast, history, season_length, single)


def score_intervals(
    metric: Metric, actual: ArrayLike, low: ArrayLike, high: ArrayLike, level: float = 50,
    history: ArrayLike | None = None, season_length: int = 1,
) -> Any:  # fmt: skip
    if len(levels(level)) != 1 or np.ndim(level):
        raise ArgumentError(f"level must be one number, not {level!r}.")
    y, single = finite_matrix("actual", actual)
    bounds = np.stack([_shaped_like(y, "low", low), _shaped_like(y, "high", high)])
    spec = MetricSpec(metric, float(level))
    return _score(spec, y, Forecast(bounds[0], spec.probabilities, bounds), history, season_length, single)


def _shaped_like(actual: Matrix, name: str, array: ArrayLike) -> Matrix:
    values = finite_matrix(name, array)[0]
    if values.shape != actual.shape:
        raise ArgumentError(f"{name} has shape {values.shape}, but actual has shape {actual.shape}.")
    return values


def _score(
    spec: MetricSpec, y: Matrix, forecast: Forecast, history: ArrayLike | None, season_length: int, single: bool
) -> Any:
    metric, width = spec.metric, y.shape[1]
    if metric.scale_power:
        season_length = whole("season_length", season_length, most=MAX_PERIODS)
        past = finite_matrix("history", history)[0]
        if len(past) != len(y):
            raise ArgumentError(f"history has {len(past)} series, but there are {len(y)} to score.")
    forecasts = [forecast]
    if (reference := metric.reference(season_length)) is not None:
        points = np.where(np.isnan(forecast.point), np.nan, reference.forecast(past, width))
        forecasts.append(replace(forecast, point=points))
    parts, skipped = np.empty((len(forecasts), len(spec.parts), len(y))), np.zeros(len(y))

    def score(rows: slice) -> None:
        count = rows.stop - rows.start
        cells = Cells.consecutive(np.arange(count + 1) * width)
        for p, part in enumerate(spec.parts):
            factors = np.ones(count)
            if part.metric.scale_power:
                factors = scale_factors(part.metric, whole_rows(past[rows]), season_length)
            for scores, each in zip(parts, forecasts, strict=True):
                flat = each[rows].reshape(1, count * width)
                sums, counts = part.add_up(y[rows].ravel(), flat, np.repeat(factors, width), cells)
                scores[p, rows] = part.metric.mean(sums[0], counts[0])
        if metric.can_skip and counts.sum() < count * width:
            known = np.isfinite(y[rows] + forecast.point[rows] + forecast[rows].quantiles.sum(axis=0))
            skipped[rows] = known.sum(axis=1) - counts[0]

    threads.run(score, threads.slices(len(y), max(threads.PIECE // max(width, 1), 1)))
    with np.errstate(all="ignore"):
        scores = metric.from_parts(parts[0], parts[-1])
    undefined, warnings = ~np.isfinite(scores), Warnings()
    cause = "left out {count} values of {series}: their actual or scale is zero or unknown."
    warnings.count(f"{spec.metric.name} {cause}", skipped)
    warnings.count(f"{spec.metric.name} is undefined, and so NaN, for {{series}}.", undefined & (skipped == 0))
    warnings.emit()
    scores[undefined] = np.nan
    return float(scores[0]) if single else scores
