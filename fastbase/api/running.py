"""What the public calls have in common."""

from __future__ import annotations

import datetime as dt
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from ..backends.base import Backend
from ..backtesting.forecaster import Forecaster
from ..backtesting.output import results_frame
from ..backtesting.pooling import pooled
from ..backtesting.results import check_size, run
from ..backtesting.schedule import Schedule
from ..metrics import MetricName
from ..models import default_models
from ..models.base import Model, model_list
from ..panel.frame_types import InMemoryFrame, LazyFrame
from ..panel.panel import Panel
from ..runtime.warning import Warnings

Models = Model | Sequence[Model] | None
Data = InMemoryFrame | LazyFrame | Panel[Any] | pd.Series
Columns = Hashable | Sequence[Hashable]
Time: TypeAlias = str | int | dt.date | np.datetime64 | pd.Period | pd.Timedelta
Cutoffs = Time | Iterable[Time] | None
Metrics = MetricName | Sequence[MetricName] | None


def forecaster_for(backend: Backend, models: Models, **options: Any) -> Forecaster:
    season_length = backend.season_length
    chosen = default_models(season_length) if models is None else model_list("models", models)
    backend.check_seasons(chosen)
    # An empty frame has no season to tell, and nothing to forecast with one.
    return Forecaster.checked(
        chosen, season_length or (1 if backend.is_empty else None), backend.long_season, **options
    )


def pooled_for_rows(backend: Backend, forecaster: Forecaster, plan: Callable[[Panel], Schedule]) -> Forecaster:
    """Prepare ``Auto`` and calibration from the whole panel, after checking that the result will fit."""
    return pooled(backend, forecaster, lambda partition: check_size(plan(partition.panel), forecaster))


def forecast_rows(
    panel: Panel, schedule: Schedule, forecaster: Forecaster, warnings: Warnings, backtest: bool = False
) -> pd.DataFrame:
    results = run(schedule, forecaster, actuals=backtest, check_finite=panel.check_finite)
    results.warn(warnings, forecaster.names, panel.keys.labeller)
    return results_frame(panel, schedule, forecaster, results, cutoffs=backtest)
