"""Run a forecaster over a schedule, and keep every row."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..forecasts.forecast import Forecast
from ..models import history
from ..models.batch import Batch
from ..models.external import External
from ..runtime.errors import ArgumentError
from ..runtime.jit import Ints
from ..runtime.limits import MAX_CELLS
from ..runtime.messages import Argument, Code, Text
from ..runtime.warning import Warnings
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
