"""Forecasts for the rows of an array."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from ..frames.keys import Keys
from ..frames.time.calendars import Fixed, Timeline
from ..frames.time.time_types import TimeType
from ..models import Model
from ..runtime.arguments import matrix, whole
from ..runtime.limits import MAX_PERIODS
from ..runtime.scans import observed_span, refuse_infinite
from ..runtime.sums import Sums
from ..runtime.warning import Warnings
from .learning import Drawn, Past
from .model_set import ModelSet
from .origins import TRAILING
from .results import check_size, run
from .sample import PanelTime, Sample
from .schedule import Schedule

_PERIODS = Fixed(TimeType("column", "integer", np.dtype(np.int64)), 1)


def forecast_array(model: Model, array: Any, h: int, **options: Any) -> Any:
    h = whole("h", h, most=MAX_PERIODS)
    models = ModelSet.checked([model], None, **options)
    values, single = matrix("array", array)
    if not values.shape[1]:
        values = np.full((len(values), 1), np.nan)
    ends = np.arange(1, len(values) + 1) * values.shape[1]
    starts, observed_ends = observed_span(values.ravel(), ends - values.shape[1], ends)
    # Columns are periods, and a row's number is its id.
    firsts = starts - (ends - values.shape[1])
    timeline = Timeline(_PERIODS, firsts, np.zeros_like(firsts))
    schedule = check_size(Schedule.once(values.ravel(), starts, ends, ends - starts, h, timeline), models)

    def draw() -> list[Drawn]:
        time = PanelTime.of(_PERIODS, Sums.counting(firsts[observed_ends > starts]))
        sample = Sample.drawn(schedule, Keys({"row": pd.Series(np.arange(len(values)))}, len(values)), time)
        return [Drawn.of(time, sample, schedule)]

    predictors = models.predictors(Past(draw))
    results = run(schedule, models, predictors, check_finite=lambda: refuse_infinite("array", values))

    warnings = Warnings()
    warnings.count(TRAILING, (ends - observed_ends) * (observed_ends > starts))
    results.warn(warnings, models.names, "row {}".format)
    warnings.emit()
    forecast = results.forecasts[0][0] if single else results.forecasts[0]
    return models.quantiles.as_arrays(forecast) if forecast.probabilities else forecast.point
