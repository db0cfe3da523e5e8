"""Forecasts for the rows of an array."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from ..calendars.base import Fixed
from ..calendars.time_types import TimeType
from ..calendars.timeline import Timeline
from ..models import Model
from ..models.batch import Batch
from ..panel.keys import Keys
from ..runtime.arguments import matrix, whole
from ..runtime.errors import DataError
from ..runtime.jit import Matrix
from ..runtime.limits import MAX_PERIODS
from ..runtime.scans import first_infinite, observed_span
from ..runtime.sums import Sums
from ..runtime.warning import Warnings
from .forecaster import Forecaster
from .pooling import apply, collect
from .results import TRAILING, check_size, run
from .sample import PanelTime, Sample
from .schedule import Schedule

_PERIODS = Fixed(TimeType("column", "integer", np.dtype(np.int64)), 1)


def whole_rows(values: Matrix) -> Batch:
    """One origin at the end of each row."""
    series, length = values.shape
    starts = np.arange(series) * length
    return Schedule.once(values.ravel(), starts, starts + length, np.full(series, length), 1).all_origins()


def finite_matrix(name: str, array: Any) -> tuple[Matrix, bool]:
    values, single = matrix(name, array)
    _refuse_infinite(name, values)
    return values, single


def _refuse_infinite(name: str, values: Matrix) -> None:
    at = first_infinite(values.ravel())
    if at >= 0:
        row, column = divmod(at, values.shape[1])
        raise DataError(f"{name} is infinite in row {row}, column {column}.", "Replace it, or make it NaN.")


def forecast_array(model: Model, array: Any, h: int, **options: Any) -> Any:
    h = whole("h", h, most=MAX_PERIODS)
    forecaster = Forecaster.checked([model], None, **options)
    values, single = matrix("array", array)
    if not values.shape[1]:
        values = np.full((len(values), 1), np.nan)
    ends = np.arange(1, len(values) + 1) * values.shape[1]
    starts, observed_ends = observed_span(values.ravel(), ends - values.shape[1], ends)
    # Columns are periods, and a row's number is its id.
    firsts = starts - (ends - values.shape[1])
    timeline = Timeline(_PERIODS, firsts, np.zeros_like(firsts))
    schedule = check_size(Schedule.once(values.ravel(), starts, ends, ends - starts, h, timeline), forecaster)
    if forecaster.needs_pools:
        time = PanelTime.of(_PERIODS, Sums.counting(firsts[observed_ends > starts]))
        sample = Sample.drawn(schedule, Keys({"row": pd.Series(np.arange(len(values)))}, len(values)), time)
        forecaster = apply(forecaster, [collect(sample, schedule, time)], time)
    results = run(schedule, forecaster, check_finite=lambda: _refuse_infinite("array", values))

    warnings = Warnings()
    warnings.count(TRAILING, (ends - observed_ends) * (observed_ends > starts))
    results.warn(warnings, forecaster.names, "row {}".format)
    warnings.emit()
    forecast = results.forecast[0, 0] if single else results.forecast[0]
    return forecaster.quantiles.as_arrays(forecast) if forecaster.probabilities else forecast.point
