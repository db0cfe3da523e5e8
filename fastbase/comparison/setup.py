"""Set up a comparison: the baselines, the metric, and the rows that a model should have."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from ..backends.base import Backend, Partition
from ..backtesting.forecaster import Forecaster
from ..backtesting.origins import of_predictions
from ..backtesting.pooling import pooled
from ..backtesting.schedule import Schedule
from ..calendars.base import Calendar
from ..forecasts.alignment import Aligned, no_shared_series
from ..forecasts.columns import Quantiles
from ..forecasts.forecast import tails
from ..forecasts.model_columns import ModelColumns
from ..metrics.base import METRICS, MetricSpec
from ..metrics.terms import Takes
from ..models import default_models, history
from ..models.average import Zero
from ..models.base import Model, model_list
from ..panel.schema import has_column
from ..runtime.errors import ArgumentError, ArgumentTypeError, DataError
from ..runtime.jit import Ints
from ..runtime.messages import Argument, Code, Text
from ..runtime.warning import Warnings
from ..scoring.evaluation import Evaluation, interval_levels
from ..scoring.sources import PredictionsSource
from .design import BacktestDesign

SUFFIX = " (baseline)"
OTHER_ACTUALS = (
    "{count} actuals of {series} differ between predictions and data. Those of predictions are scored, so the "
    "comparison is fair only if both are on the same scale."
)


@dataclass(frozen=True)
class WithBaselines:
    """Opens a partition's predictions, with the baselines beside them at the same origins."""

    calendar: Calendar
    columns: ModelColumns
    baselines: Forecaster
    step_range: tuple[int, int]

    def schedule(self, partition: Partition) -> Schedule:
        return of_predictions(partition.aligned(self.calendar), self.step_range)

    def __call__(self, partition: Partition) -> PredictionsSource:
        aligned = partition.aligned(self.calendar)
        return PredictionsSource(aligned, partition, self.columns, self.baselines, self.schedule(partition))


@dataclass(frozen=True)
class Setup:
    """All that is settled before any row is scored."""

    evaluation: Evaluation
    """Of the user's models, and then the baselines."""
    make_source: WithBaselines
    design: BacktestDesign
    expected: int
    """Rows that a complete model has."""
    left_out: Ints
    """How many of them each of the user's models lacks."""


def set_up(backend: Backend, models: Any, baselines: Any, metric: Any, weights: Any, holdout: bool) -> Setup:
    assert backend.metadata is not None
    calendar = backend.metadata.calendar
    columns = ModelColumns.of(backend.predictions_sample, models, backend.other_columns)
    designs, counts, warnings = zip(*backend.map(partial(_inspect, calendar)), strict=True)
    design, (observed, zeros) = BacktestDesign.merge(designs), np.sum(counts, axis=0)
    backend.warnings = Warnings.merge([backend.warnings, *warnings])
    if not design.most_cutoffs:
        raise no_shared_series(backend.schema)

    mostly_zero = 2 * zeros > observed
    if baselines is None:
        baselines = default_models(backend.season_length) + ([Zero()] if mostly_zero else [])
    baselines = [_renamed(model, columns.names) for model in model_list("baselines", baselines)]
    default = "sql" if not columns.points else "rmsse" if mostly_zero else "mase"
    name, columns = _metric(default if metric is None else metric, columns)
    quantiles = columns.by_model | {model.name: Quantiles(named=columns.probabilities) for model in baselines}
    evaluation = Evaluation.checked(backend, quantiles, [name], weights, baselines, columns.without_point)

    expected = design.expected_rows(holdout)
    asked = evaluation.quantiles
    forecaster = Forecaster.checked(
        baselines, backend.season_length, backend.long_season, level=asked.levels, quantiles=asked.named
    )
    unpooled = WithBaselines(calendar, columns, forecaster, design.step_range)
    make_source = replace(unpooled, baselines=pooled(backend, forecaster, unpooled.schedule))
    rows = backend.map(lambda partition: expected.count(unpooled(partition), partition.panel, evaluation.probabilities))
    totals, left_out = zip(*rows, strict=True)
    return Setup(evaluation, make_source, design, sum(totals), np.sum(left_out, axis=0))


def _inspect(calendar: Calendar, partition: Partition) -> tuple[BacktestDesign, tuple[float, float], Warnings]:
    """The partition's design, and its numbers of observations and of zeros up to each series' last cutoff."""
    aligned = partition.aligned(calendar)
    stops = np.maximum(aligned.stops[aligned.offsets[1:] - 1], 0)
    warnings = _check_actuals(aligned, stops, partition.schema.target_col)
    seen = history.totals(Schedule.once(aligned.values, aligned.starts, aligned.ends, stops, 1).all_origins())
    return BacktestDesign.of(aligned, partition.panel), (seen.observed.sum(), seen.zeros.sum()), warnings


def _check_actuals(aligned: Aligned, last_stops: Ints, target: Hashable) -> Warnings:
    """Baselines forecast the data, so they would lose unfairly against actuals on another scale."""
    read, warnings = aligned.predictions, Warnings()
    if not has_column(read.frame, target):
        return warnings
    theirs, ours = read.numbers(target)[read.rows], aligned.actuals
    if np.array_equal(theirs, ours):
        return warnings
    known = np.isfinite(theirs) & np.isfinite(ours)
    # Loose enough for float32, and for a target that was scaled and scaled back.
    slack = 1e-2 * np.abs(ours) + (1e-3 * np.abs(ours).mean(where=known) if known.any() else 0.0)
    odd = known & (np.abs(theirs - ours) > slack)
    if odd.any():
        series, stops = (np.repeat(each, np.diff(read.offsets)) for each in (read.series, aligned.stops))
        trained_on = known & (stops + aligned.steps <= last_stops[series])
        if 2 * (odd & trained_on).sum() > trained_on.sum():
            so_far = np.nancumsum(ours)
            before = np.repeat(np.append(0.0, so_far)[read.offsets[:-1]], np.diff(read.offsets))
            if np.isclose(theirs, so_far - before, rtol=1e-2)[known].all():
                raise DataError(
                    f"Column {target!r} of predictions holds running totals, but baselines forecast single periods.",
                    Text(
                        "Compare a backtest made without ",
                        Argument("cumulative", True),
                        ", or rank totals with leaderboard.",
                    ),
                )
            row = int(odd.argmax())
            raise DataError(
                f"Column {target!r} is {theirs[row]:g} in predictions but {ours[row]:g} in data, at {read.place(row)}, "
                "and most rows differ so.",
                "Give both the same scale, or drop that column from predictions.",
            )
        warnings.count(OTHER_ACTUALS, np.bincount(series[odd]), read.groups.keys.labeller)
    return warnings


def _renamed(model: Model, taken: list[Hashable]) -> Model:
    while model.name in taken:
        model = replace(model, alias=model.name + SUFFIX)
    return model


def _metric(given: Any, columns: ModelColumns) -> tuple[str, ModelColumns]:
    """The metric's name, and the columns that it may take: for an interval metric, those of its one level."""
    if not isinstance(given, str):
        raise ArgumentTypeError(Text(Argument("metric"), f" must be one name, such as 'mase', not {given!r}."))
    metric = METRICS.get(given.partition("-")[0])
    if metric is not None and metric.target is not None:
        raise ArgumentError(
            Text(Argument("metric", given), " cannot rank models, since lower is not better."),
            Text(Code("Use evaluate to see it.", "The leaderboard command shows it for the baselines.")),
        )
    if metric is None or metric.takes is Takes.POINT:
        return given, columns.only(())
    if metric.takes is Takes.QUANTILE:
        return given, columns
    labels = {MetricSpec(metric, tails(level)).label: level for level in interval_levels(columns.by_model)}
    chosen = [level for label, level in labels.items() if given in (metric.name, label)]
    if labels and len(chosen) != 1:
        raise ArgumentError(Text(Argument("metric"), f" must name one level: {' or '.join(map(repr, labels))}."))
    return metric.name, columns.only(tails(chosen[0]) if chosen else ())
