"""Forecasts for the rows of an array."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..models import Model
from ..runtime.arguments import matrix, whole
from ..runtime.errors import DataError
from ..runtime.jit import Matrix
from ..runtime.limits import MAX_PERIODS
from ..runtime.scans import first_infinite, observed_span
from ..runtime.warning import Warnings
from .forecaster import Forecaster
from .predicted import TRAILING, check_size, predict
from .schedule import Schedule, at_stops


def schedule_rows(values: Matrix, h: int) -> Schedule:
    """One origin at the end of each row."""
    series, length = values.shape
    starts = np.arange(series) * length
    stops = np.full(series, length)
    return Schedule(values.ravel(), starts, starts + length, np.ones_like(starts), at_stops(stops), h)


def finite_matrix(name: str, array: Any) -> tuple[Matrix, bool]:
    values, single = matrix(name, array)
    _refuse_infinite(name, values)
    return values, single


def _refuse_infinite(name: str, values: Matrix) -> None:
    at = first_infinite(values.ravel())
    if at >= 0:
        row, column = divmod(at, values.shape[1])
        raise DataError(f"{name} is infinite in row {row}, column {column}. Replace it, or make it NaN.")


def forecast_array(model: Model, array: Any, h: int, level: Any, intervals: Any, lower: Any) -> Any:
    h = whole("h", h, most=MAX_PERIODS)
    forecaster = Forecaster.checked([model], None, level=level, intervals=intervals, lower=lower)
    values, single = matrix("array", array)
    if not values.shape[1]:
        values = np.full((len(values), 1), np.nan)
    whole_rows = schedule_rows(values, h)
    starts, observed_ends = observed_span(whole_rows.values, whole_rows.starts, whole_rows.ends)
    ends = whole_rows.ends
    schedule = Schedule(whole_rows.values, starts, ends, whole_rows.counts, at_stops(ends - starts), h, memos={})

    check_size(schedule, forecaster)
    result = predict(
        schedule,
        forecaster.prepared(lambda work: [work(schedule)]),
        check_finite=lambda: _refuse_infinite("array", values),
    )
    warnings = Warnings()
    warnings.count(TRAILING, (ends - observed_ends) * (observed_ends > starts))
    result.note(warnings, forecaster.names, "row {}".format)
    warnings.emit()
    layers = result.values[:, 0, 0] if single else result.values[:, 0]
    if not forecaster.levels:
        return layers[0]
    names = ["mean", *(f"{side}-{each:g}" for each in forecaster.levels for side in ("lo", "hi"))]
    return dict(zip(names, layers, strict=True))
