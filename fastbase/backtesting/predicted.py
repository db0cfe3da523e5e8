"""Run a forecaster over a schedule, and keep every row."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from ..models import history
from ..models.walks import Batch
from ..runtime.jit import Ints
from ..runtime.limits import MAX_CELLS
from ..runtime.warning import Warnings
from .forecaster import Forecaster
from .schedule import Chunk, Schedule

NO_ANSWER = (
    "{models} had no answer for {count} values of {series}, which are NaN: too little was observed. "
    "fallback=fb.Naive() fills those that have any history."
)
NO_BOUNDS = "{models} had too few errors for an interval on {count} values of {series}; those bounds are NaN."
TRAILING = (
    "The last {count} values of {series} are missing. The forecasts start after the last row, not after the "
    "last observation; drop those rows to start there."
)


@dataclass(frozen=True)
class Predicted:
    values: np.ndarray
    """By layer, model, origin and step."""
    filled: np.ndarray | None
    """By model, origin and step: whether the fallback answered."""
    actual: np.ndarray | None
    stops: Ints
    unanswered: Ints
    """By model and series."""
    unbounded: Ints
    incomplete: list[slice] = field(default_factory=list)
    """The origins of each batch that has a NaN."""

    def note(self, warnings: Warnings, names: list[str], label: Callable[[int], str] | None) -> None:
        if self.incomplete:
            warnings.count(NO_ANSWER, self.unanswered, label, names)
            warnings.count(NO_BOUNDS, self.unbounded, label, names)


def check_size(schedule: Schedule, forecaster: Forecaster) -> None:
    rows, columns = schedule.size * schedule.h, len(forecaster.models) * forecaster.layers + 3
    if rows * columns > MAX_CELLS:
        raise ValueError(
            f"With h={schedule.h:,} the result would have {rows:,} rows, past the limit of {MAX_CELLS:,} values. "
            "Lower h or n_windows, or pass fewer series; leaderboard scores without building the rows."
        )


def predict(
    schedule: Schedule,
    forecaster: Forecaster,
    *,
    actuals: bool = False,
    check_finite: Callable[[], object] | None = None,
) -> Predicted:
    """``check_finite`` refuses infinite data. It runs only if no forecast has vouched for the values."""
    models = len(forecaster.models)
    shape = (schedule.size, schedule.h)
    check_size(schedule, forecaster)
    result = Predicted(
        np.empty((forecaster.layers, models, *shape)),
        None if forecaster.fallback is None else np.zeros((models, *shape), dtype=bool),
        np.empty(shape) if actuals else None,
        np.empty(schedule.size, dtype=np.int64),
        np.zeros((models, len(schedule.counts)), dtype=np.int64),
        np.zeros((models, len(schedule.counts)), dtype=np.int64),
    )

    def fill(piece: Chunk) -> None:
        batch, out = piece.batch, result.values[:, :, piece.origins]
        forecaster.predict(batch, out, None if result.filled is None else result.filled[:, piece.origins])
        result.stops[piece.origins] = batch.stops
        if result.actual is not None:
            result.actual[piece.origins] = history.actuals(batch)
        known = np.isfinite(out)
        if not known.all():
            result.incomplete.append(piece.origins)
            out[~known] = np.nan
            _count(result.unanswered[:, piece.series], batch, ~known[0])
            _count(result.unbounded[:, piece.series], batch, known[0] & ~known.all(axis=0))

    schedule.each(fill, forecaster.cost)
    if check_finite is not None and (result.incomplete or not forecaster.shows_infinity):
        check_finite()
    return result


def _count(totals: Ints, batch: Batch, flags: np.ndarray) -> None:
    for row, each in zip(totals, flags, strict=True):
        if each.any():
            row += np.bincount(batch.owners[np.flatnonzero(each) // batch.h], minlength=len(row))
