"""Results as a frame, laid out as statsforecast's are."""

from __future__ import annotations

import operator
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ..forecasts.columns import refuse_clashes
from ..forecasts.forecast import Forecast
from ..panel.panel import Panel
from ..panel.schema import CUTOFF, Schema
from ..runtime import threads
from .external import Recorded
from .forecaster import Forecaster
from .results import Results
from .schedule import Schedule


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
