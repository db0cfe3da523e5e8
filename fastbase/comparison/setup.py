"""Set up a comparison: the baselines, the metric, and the rows."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..backends import Backend, Partition
from ..backtesting.forecaster import Forecaster
from ..backtesting.schedule import Schedule, at_stops
from ..calendars.base import Calendar
from ..forecasts.alignment import Aligned
from ..forecasts.predictions import ModelColumns
from ..metrics.registry import METRICS
from ..models import Model, Zero, default_models, history
from ..models.base import model_list
from ..panel.schema import has_column
from ..runtime.errors import DataError
from ..runtime.jit import Ints
from ..runtime.warning import Warnings
from ..scoring.evaluation import Evaluation
from ..scoring.sources import PredictionsFeed, Rivals
from .design import BacktestDesign, window_labels

SUFFIX = " (baseline)"
OTHER_ACTUALS = (
    "{count} actuals of {series} differ between predictions and data. Those of predictions are scored, so the "
    "comparison is fair only if both are on the same scale."
)


@dataclass(frozen=True)
class Entry:
    """Makes the feed of a part: the user's columns, and the baselines at the same origins."""

    calendar: Calendar
    columns: ModelColumns
    rivals: Rivals
    scheme: int

    def __call__(self, part: Partition) -> PredictionsFeed:
        aligned = part.aligned(self.calendar)
        windows = window_labels(aligned, part.panel, self.scheme)
        return PredictionsFeed(aligned, part.panel, part.schema.target_col, self.columns, self.rivals, windows)


@dataclass(frozen=True)
class Contest:
    exam: Evaluation
    entry: Entry
    extent: BacktestDesign
    expected: int
    """Rows that a complete model has."""
    left_out: Ints
    """By model of the user's."""


def arrange(source: Backend, models: Any, baselines: Any, metric: Any, weights: Any, holdout: bool) -> Contest:
    assert source.metadata is not None
    calendar = source.metadata.calendar
    columns = ModelColumns.of(source.sample, models, source.other_columns)
    extents, counts, warnings = zip(*source.gather(lambda part: _survey(part, calendar)), strict=True)
    extent, (observed, zeros) = BacktestDesign.merge(extents), np.sum(counts, axis=0)
    source.warnings = Warnings.merge([source.warnings, *warnings])
    if not extent.most_cutoffs:
        raise DataError(f"predictions has no row for any series of data. Check that {list(source.schema.ids)} match.")

    mostly_zero = 2 * zeros > observed
    if baselines is None:
        baselines = default_models(source.season_length) + ([Zero()] if mostly_zero else [])
    rivals = [_renamed(model, columns.names) for model in model_list("baselines", baselines)]
    name, levels = _metric(("rmsse" if mostly_zero else "mase") if metric is None else metric, columns.levels)
    exam = Evaluation.of(source, [*columns.names, *(model.name for model in rivals)], [name], levels, weights, rivals)

    expected = extent.expected(holdout)
    forecaster = Forecaster.checked(rivals, source.season_length, level=exam.rubric.levels)
    plain = Entry(calendar, columns, Rivals(forecaster, extent.reach), expected.scheme)

    def gather(work: Callable[..., Any]) -> list[Any]:
        return source.gather(lambda part: work(plain(part).schedule))

    entry = replace(plain, rivals=Rivals(forecaster.prepared(gather), extent.reach))
    totals = np.sum(source.gather(lambda part: expected.count(entry(part), part.panel, levels)), axis=0)
    return Contest(exam, entry, extent, int(totals[0]), totals[1:])


def _survey(part: Partition, calendar: Calendar) -> tuple[BacktestDesign, tuple[float, float], Warnings]:
    """The part's extent, and its observations and zeros up to each series' last cutoff."""
    aligned = part.aligned(calendar)
    stops = np.maximum(aligned.stops[aligned.first[1:] - 1], 0)
    last = Schedule(aligned.values, aligned.starts, aligned.ends, np.ones_like(stops), at_stops(stops), 1)
    warnings = _check_actuals(aligned, stops, part.schema.target_col)
    seen = history.totals(last.everything())
    return BacktestDesign.of(aligned, part.panel), (seen.observed.sum(), seen.zeros.sum()), warnings


def _check_actuals(aligned: Aligned, last_stops: Ints, target: Hashable) -> Warnings:
    """Baselines forecast the data, so they would lose unfairly against actuals on another scale."""
    read, warnings = aligned.predictions, Warnings()
    if not has_column(read.frame, target):
        return warnings
    theirs, ours = read.numbers(target)[read.rows], aligned.actuals(slice(0, len(read.series)))
    known = np.isfinite(theirs) & np.isfinite(ours)
    # Loose enough for float32, and for a target that was scaled and scaled back.
    slack = 1e-2 * np.abs(ours) + (1e-3 * np.abs(ours).mean(where=known) if known.any() else 0.0)
    odd = known & (np.abs(theirs - ours) > slack)
    if odd.any():
        series, stops = (np.repeat(each, np.diff(read.bounds)) for each in (read.series, aligned.stops))
        trained_on = known & (stops + aligned.steps <= last_stops[series])
        if 2 * (odd & trained_on).sum() > trained_on.sum():
            row = int(odd.argmax())
            raise DataError(
                f"Column {target!r} is {theirs[row]:g} in predictions but {ours[row]:g} in data, at {read.place(row)}, "
                "and most rows differ so. Give both the same scale, or drop that column from predictions."
            )
        warnings.count(OTHER_ACTUALS, np.bincount(series[odd]), read.groups.keys.labeller)
    return warnings


def _renamed(model: Model, taken: list[Hashable]) -> Model:
    while model.name in taken:
        model = replace(model, alias=model.name + SUFFIX)
    return model


def _metric(metric: Any, levels: tuple[float, ...]) -> tuple[str, tuple[float, ...]]:
    """The metric's name, and its one level if it has any."""
    if not isinstance(metric, str):
        raise TypeError(f"metric must be one name, such as 'mase', not {metric!r}.")
    name, _, level = metric.partition("-")
    if name in METRICS and METRICS[name].target is not None:
        raise ValueError(f"metric={metric!r} cannot rank models, since lower is not better. Use evaluate to see it.")
    if name not in METRICS or not METRICS[name].interval:
        return metric, ()
    chosen = tuple(each for each in levels if level in ("", f"{each:g}"))
    if levels and len(chosen) != 1:
        raise ValueError(f"metric must name one level: {' or '.join(repr(f'{name}-{each:g}') for each in levels)}.")
    return name, chosen
