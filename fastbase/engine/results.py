"""Run models over a schedule, keep every row, and lay those out as statsforecast does."""

from __future__ import annotations

import operator
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ..frames.panel import Panel
from ..frames.schema import CUTOFF, Schema
from ..models import history
from ..models.batch import Batch
from ..models.forecast import Forecast, refuse_clashes
from ..runtime import threads
from ..runtime.errors import Argument, ArgumentError, Code, Text
from ..runtime.jit import Ints
from ..runtime.limits import MAX_CELLS
from ..runtime.warning import Warnings
from .external import External, Recorded
from .forecaster import Forecaster
from .schedule import Chunk, Schedule

NO_ANSWER = Text(
    "{models} had no answer for {count} values of {series}, which are NaN: too little was observed. ",
    Argument("fallback", Code("fb.Naive()", "Naive")),
    " fills those that have any history.",
)
NO_BOUNDS = "{models} had too few errors for an interval on {count} values of {series}; those bounds are NaN."
TRAILING = (
    "The last {count} values of {series} are missing. The forecasts start after the last row, not after the "
    "last observation; drop those rows to start there."
)


@dataclass(frozen=True)
class Results:
    """Everything that a schedule's origins gave."""

    forecast: Forecast
    """By model, origin and step."""
    filled: np.ndarray | None
    """By model, origin and step: whether the fallback answered."""
    actual: np.ndarray | None
    """By origin and step."""
    stops: Ints
    no_answer: Ints
    """By model and series: how many points are NaN."""
    no_bounds: Ints
    """By model and series: how many points lack a quantile."""

    def warn(self, warnings: Warnings, names: list[str], label: Callable[[int], str] | None) -> None:
        warnings.count(NO_ANSWER, self.no_answer, label, names)
        warnings.count(NO_BOUNDS, self.no_bounds, label, names)


def check_size(schedule: Schedule, forecaster: Forecaster) -> Schedule:
    """Refuse a result too large to hold, before any work is done on it."""
    rows, columns = schedule.size * schedule.h, len(forecaster.models) * (1 + len(forecaster.probabilities)) + 3
    if rows * columns > MAX_CELLS:
        h = Argument("h", Code(f"{schedule.h:,}", str(schedule.h)))
        raise ArgumentError(
            Text("With ", h, f" the result would have {rows:,} rows, past the limit of {MAX_CELLS:,} values."),
            Text(
                "Lower ", Argument("h"), " or ", Argument("n_windows"),
                ", or pass fewer series; leaderboard scores without building the rows.",
            ),
        )  # fmt: skip
    return schedule


def run(
    schedule: Schedule,
    forecaster: Forecaster,
    *,
    actuals: bool = False,
    check_finite: Callable[[], object] | None = None,
) -> Results:
    """``check_finite`` refuses infinite data. It is skipped if ``HistoricAverage`` ran and its means are finite."""
    check_size(schedule, forecaster)
    models, shape = len(forecaster.models), (schedule.size, schedule.h)
    results = Results(
        Forecast.empty((models, *shape), forecaster.probabilities),
        None if forecaster.fallback is None else np.zeros((models, *shape), dtype=bool),
        np.empty(shape) if actuals else None,
        np.empty(schedule.size, dtype=np.int64),
        np.zeros((models, len(schedule.counts)), dtype=np.int64),
        np.zeros((models, len(schedule.counts)), dtype=np.int64),
    )

    def fill(chunk: Chunk) -> None:
        batch, out = chunk.batch, results.forecast[:, chunk.origins]
        forecaster.predict(chunk, out, None if results.filled is None else results.filled[:, chunk.origins])
        results.stops[chunk.origins] = batch.stops
        if results.actual is not None:
            results.actual[chunk.origins] = history.actuals(batch, forecaster.cumulative)
        answered, bounded = np.isfinite(out.point), np.isfinite(out.quantiles)
        if not (answered.all() and bounded.all()):
            out.point[~answered] = out.quantiles[~bounded] = np.nan
            _count(results.no_answer[:, chunk.series], batch, ~answered)
            _count(results.no_bounds[:, chunk.series], batch, answered & ~bounded.all(axis=0))

    schedule.each(fill, forecaster.cost)
    results.no_bounds[[isinstance(model, External) for model in forecaster.models]] = 0
    if check_finite is not None and (not forecaster.reveals_infinity or results.no_answer.any()):
        check_finite()
    return results


def _count(totals: Ints, batch: Batch, flags: np.ndarray) -> None:
    for row, each in zip(totals, flags, strict=True):
        if each.any():
            row += np.bincount(batch.series[np.flatnonzero(each) // batch.h], minlength=len(row))


def check_names(schema: Schema, forecaster: Forecaster, cutoffs: bool) -> None:
    """Refuse, before any work, a model whose column would take the name of another."""
    keys = [*schema.ids, schema.time_col, schema.target_col, *([CUTOFF] if cutoffs else [])]
    nothing = Forecast.empty((0,), forecaster.probabilities)
    filled = None if forecaster.fallback is None else nothing.point
    names = [name for model in forecaster.names for name in forecaster.quantiles.as_columns(model, nothing, filled)]
    refuse_clashes([*keys, *names])


def results_frame(
    panel: Panel, schedule: Schedule, forecaster: Forecaster, results: Results, cutoffs: bool = False
) -> pd.DataFrame:
    schema, time_type, h = panel.metadata.schema, panel.metadata.time_type, schedule.h

    def times() -> dict[Any, Any]:
        series = np.repeat(np.arange(len(panel)), schedule.counts)
        found = {schema.time_col: time_type.array(panel.timeline.ticks(series, results.stops + schedule.lead, h))}
        if cutoffs:
            found[CUTOFF] = time_type.array(np.repeat(panel.timeline.ticks(series, results.stops - 1), h))
        return found

    jobs: list[Callable[[], dict[Any, Any]]] = [times, partial(panel.keys.repeat, schedule.counts * h)]
    dates, columns = threads.run(operator.call, jobs, large=schedule.size * h > threads.PIECE // 4)
    columns |= dates
    if results.actual is not None:
        columns[schema.target_col] = results.actual.ravel()
    rows = results.forecast.reshape(len(forecaster.models), schedule.size * h)
    for i, model in enumerate(forecaster.models):
        filled = None if results.filled is None else results.filled[i].ravel()
        own = rows[i]
        if isinstance(model, Recorded):
            made = model.forecast_made.reshape(len(own.point))
            quantiles = np.maximum(made.quantiles, -np.inf if forecaster.lower is None else forecaster.lower)
            own = replace(made, point=own.point, quantiles=quantiles)
        columns |= forecaster.by_model[model.name].as_columns(model.name, own, filled)
    return pd.DataFrame(columns, index=pd.RangeIndex(schedule.size * h), copy=False)
