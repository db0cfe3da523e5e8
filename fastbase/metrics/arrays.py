"""Run a metric on arrays: one score for each row of a (series, time) array, or one number for a 1-D array."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..models.batch import Batch
from ..models.forecast import Forecast, checked_probabilities, quantile_arrays, tails
from ..runtime import threads
from ..runtime.arguments import levels, matrix, several, whole
from ..runtime.errors import Argument, ArgumentError, ArgumentTypeError, Text
from ..runtime.jit import Matrix
from ..runtime.limits import MAX_PERIODS
from ..runtime.scans import refuse_infinite
from ..runtime.warning import Warnings
from .base import Cells, Metric, MetricSpec, largest_size
from .scales import SeriesScales, UsualScale, published_scales

Scores = float | NDArray[np.float64]
"""One number for one series, and otherwise one for each."""

QuantileForecasts = ArrayLike | Mapping[str, ArrayLike]


def score_points(
    metric: Metric, actual: ArrayLike, predicted: ArrayLike, history: ArrayLike | None = None, season_length: int = 1
) -> Scores:
    y, single = _finite_matrix("actual", actual)
    metric.check_size(largest_size(y))
    forecast = Forecast(_shaped_like(y, "predicted", predicted), (), np.empty((0, *y.shape)))
    return _score(MetricSpec(metric), y, forecast, history, season_length, single)


def score_intervals(
    metric: Metric, actual: ArrayLike, low: ArrayLike, high: ArrayLike, level: float = 50,
    history: ArrayLike | None = None, season_length: int = 1,
) -> Scores:  # fmt: skip
    if len(levels(level)) != 1 or np.ndim(level):
        raise ArgumentError(f"level must be one number, not {level!r}.")
    y, single = _finite_matrix("actual", actual)
    bounds = np.stack([_shaped_like(y, "low", low), _shaped_like(y, "high", high)])
    spec = MetricSpec(metric, tails(float(level)))
    return _score(spec, y, Forecast(bounds[0], spec.probabilities, bounds), history, season_length, single)


def score_quantiles(
    metric: Metric, actual: ArrayLike, predicted: QuantileForecasts, quantiles: ArrayLike,
    history: ArrayLike | None = None, season_length: int = 1,
) -> list[Scores]:  # fmt: skip
    """The scores of each quantile, in the order given, if the metric has those. Otherwise a list of one."""
    given = [checked_probabilities([each])[0] for each in several(quantiles)]
    if not given or len(set(given)) < len(given):
        raise ArgumentError(Text(Argument("quantiles"), f" must be one or more distinct probabilities, not {given}."))
    y, single = _finite_matrix("actual", actual)
    layers = _by_probability(predicted, given, y.shape[single:])

    def score(probabilities: tuple[float, ...]) -> Scores:
        values = np.stack([_shaped_like(y, "predicted", layers[p]) for p in probabilities])
        np.copyto(values, np.nan, where=np.isnan(values).any(axis=0))  # A position needs all its quantiles.
        forecast = Forecast(values[0], probabilities, values)
        return _score(MetricSpec(metric, probabilities), y, forecast, history, season_length, single)

    return [score((p,)) for p in given] if metric.per_quantile else [score(tuple(sorted(given)))]


def _by_probability(predicted: Any, probabilities: list[float], shape: tuple[int, ...]) -> dict[float, Any]:
    if isinstance(predicted, Mapping):
        layers = quantile_arrays(predicted)
        if absent := [p for p in probabilities if p not in layers]:
            raise ArgumentError(
                f"predicted has no quantile at {absent[0]:g}. Its keys are {list(predicted)}.",
                Text("Pass the same ", Argument("quantiles", ...), " as to the model's forecast."),
            )
        return layers
    if hasattr(predicted, "columns"):
        raise ArgumentTypeError("predicted must be an array or a dict, not a frame.", "Frames go to fb.evaluate.")
    try:
        values = np.asanyarray(predicted)
    except ValueError as error:
        raise ArgumentError(f"predicted must be a rectangular array of numbers, padded with NaN: {error}") from None
    if len(probabilities) == 1 and values.shape == shape:
        values = values[..., None]
    if values.shape != (wanted := (*shape, len(probabilities))):
        raise ArgumentError(
            f"predicted has shape {values.shape}, but actual and quantiles call for {wanted}.",
            "Put the quantiles on its last axis.",
        )
    return dict(zip(probabilities, np.moveaxis(values, -1, 0), strict=True))


def _finite_matrix(name: str, array: Any) -> tuple[Matrix, bool]:
    values, single = matrix(name, array)
    refuse_infinite(name, values)
    return values, single


def _shaped_like(actual: Matrix, name: str, array: ArrayLike) -> Matrix:
    values = _finite_matrix(name, array)[0]
    if values.shape != actual.shape:
        raise ArgumentError(f"{name} has shape {values.shape}, but actual has shape {actual.shape}.")
    return values


def _score(
    spec: MetricSpec, y: Matrix, forecast: Forecast, history: ArrayLike | None, season_length: int, single: bool
) -> Scores:
    metric, width = spec.metric, y.shape[1]
    if metric.scale_power:
        season_length = whole("season_length", season_length, most=MAX_PERIODS)
        past = _finite_matrix("history", history)[0]
        if len(past) != len(y):
            raise ArgumentError(f"history has {len(past)} series, but there are {len(y)} to score.")
    if metric.is_guarded:
        usual = UsualScale.of([SeriesScales.of(Batch.of_rows(past), season_length)], season_length)
    forecasts = [forecast]
    if (reference := metric.reference(season_length)) is not None:
        points = np.where(np.isnan(forecast.point), np.nan, reference.forecast(past, width))
        forecasts.append(replace(forecast, point=points))
    parts, skipped = np.empty((len(forecasts), len(spec.parts), len(y))), np.zeros(len(y))

    def score(rows: slice) -> None:
        count = rows.stop - rows.start
        cells = Cells.consecutive(np.arange(count + 1) * width)
        actuals = y[rows].ravel()
        for p, part in enumerate(spec.parts):
            if part.metric.is_guarded:
                scales = usual.guard(part.metric, Batch.of_rows(past[rows]), actuals, cells.offsets).scales
            elif part.metric.scale_power:
                scales = published_scales(part.metric, Batch.of_rows(past[rows]), season_length, actuals, cells.offsets)
            else:
                scales = np.ones(count)
            for scores, each in zip(parts, forecasts, strict=True):
                flat = each[rows].reshape(1, count * width)
                sums, denominators, counts = part.add_up(actuals, flat, np.repeat(1 / scales, width), cells)
                scores[p, rows] = part.metric.mean(sums[0], denominators[0])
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
