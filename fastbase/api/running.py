"""What the calls that run models have in common."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import pandas as pd

from ..backends import Backend, Partition
from ..backtesting.forecaster import Forecaster
from ..backtesting.output import forecast_frame
from ..backtesting.predicted import check_size, predict
from ..backtesting.schedule import Schedule
from ..models import Model, default_models
from ..models.base import model_list
from ..panel.panel import Panel
from ..runtime.warning import Warnings

Models = Model | Sequence[Model] | None
Level = float | Sequence[float] | None


def forecaster_for(source: Backend, models: Models, **options: Any) -> Forecaster:
    season_length = source.season_length
    chosen = default_models(season_length) if models is None else model_list("models", models)
    # An empty frame has no season to tell, and nothing to forecast with one.
    return Forecaster.checked(chosen, season_length or (1 if source.is_empty else None), **options)


def prepared(
    source: Backend, forecaster: Forecaster, schedule: Callable[[Panel], Schedule], rows: bool = False
) -> Forecaster:
    """``rows`` says that every row will be kept, so that too many are refused before any pooling."""

    def checked(part: Partition) -> Schedule:
        if not rows:
            return schedule(part.panel)
        check_size(part.schedule(schedule), forecaster)
        return part.schedule(schedule)

    return forecaster.prepared(lambda work: source.gather(lambda part: work(checked(part))))


def forecast_rows(
    panel: Panel, schedule: Schedule, forecaster: Forecaster, warnings: Warnings, backtest: bool = False
) -> pd.DataFrame:
    result = predict(schedule, forecaster, actuals=backtest, check_finite=panel.check_finite)
    result.note(warnings, forecaster.names, panel.keys.labeller)
    return forecast_frame(panel, schedule, forecaster, result, cutoffs=backtest)
