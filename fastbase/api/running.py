"""What the public calls have in common."""

from __future__ import annotations

import datetime as dt
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from ..engine.backends.base import Backend, LocalBackend
from ..engine.external import External, Recorded, recorded
from ..engine.forecaster import Forecaster
from ..engine.learning import pooled
from ..engine.origins import ForecastOrigins
from ..engine.results import check_size, results_frame, run
from ..engine.schedule import Schedule
from ..engine.season import plain_seasons
from ..frames.panel import Panel
from ..frames.schema import InMemoryFrame, LazyFrame, as_series
from ..metrics import MetricName
from ..models import ETS, Auto, default_models
from ..models.base import Model, model_list
from ..runtime.errors import Argument, ArgumentTypeError, Text
from ..runtime.warning import Warnings, warn

Models = Model | Sequence[Model] | None
Data = InMemoryFrame | LazyFrame | Panel[Any] | pd.Series
Columns = Hashable | Sequence[Hashable]
Time: TypeAlias = str | int | dt.date | np.datetime64 | pd.Period | pd.Timedelta
Cutoffs = Time | Iterable[Time] | None
Metrics = MetricName | Sequence[MetricName] | None

OWN_QUANTILES = "{models} has only the quantiles that it returns, and none of running totals, so it lacks some."


def forecaster_for(backend: Backend, models: Models, **options: Any) -> Forecaster:
    season_length = backend.season_length
    chosen = default_models(season_length) if models is None else model_list("models", models)
    backend.check_seasons(chosen)
    if season_length is None:
        _warn_of_season(backend, chosen)
    # An empty frame has no season to tell, and nothing to forecast with one.
    return Forecaster.checked(
        chosen, season_length or (1 if backend.is_empty else None), backend.long_season, **options
    )


def _warn_of_season(backend: Backend, models: Sequence[Model]) -> None:
    """It is not put to use, since what the whole panel shows would reach the forecasts from earlier cutoffs."""
    assert backend.metadata is not None
    if blind := [model.name for model in models if _would_fit_season(model)]:
        series, origins = backend.metadata.series, ForecastOrigins(1)
        if m := plain_seasons(backend, lambda part: (part.panel.keys, origins.schedule(part.panel)), series).length:
            cause = f"Integer time implies no season, so {', '.join(blind)} overlooks one that the data plainly has."
            warn(Text(cause, " Pass ", Argument("season_length", m), "."))


def _would_fit_season(model: Model) -> bool:
    automatic = isinstance(model, ETS) or (isinstance(model, Auto) and model.candidates is None)
    return model.stated_season is None and (automatic or any(map(_would_fit_season, model.members)))


def with_externals(
    backend: Backend, forecaster: Forecaster, plan: Callable[[Panel], Schedule], data: Any
) -> Forecaster:
    """Call each ``External`` at the origins of ``plan``. ``data`` is what the caller passed."""
    if not any(isinstance(model, External) for model in forecaster.models):
        return forecaster
    if not isinstance(backend, LocalBackend):
        raise ArgumentTypeError(
            "An External runs on one machine, not on Dask or Spark.",
            "Collect the data, or backtest the model there yourself and pass its rows to evaluate or compare.",
        )
    panel = backend.partition.panel
    if panel.check_finite is not None:
        panel.check_finite()
    schedule = check_size(plan(panel), forecaster)

    def as_given(rows: pd.DataFrame) -> Any:
        return as_series(rows, data, backend.schema) if isinstance(data, pd.Series) else panel.restore(rows)

    def run_through(model: External) -> Recorded:
        found = recorded(model, panel, schedule, forecaster.input_size, as_given, backend.warnings)
        return found.without_quantiles() if forecaster.cumulative else found

    models = [run_through(model) if isinstance(model, External) else model for model in forecaster.models]
    return replace(forecaster, models=tuple(models))


def pooled_for_rows(backend: Backend, forecaster: Forecaster, plan: Callable[[Panel], Schedule]) -> Forecaster:
    """Prepare ``Auto`` and calibration from the whole panel, after checking that the result will fit."""
    asked, found = set(forecaster.probabilities), forecaster.by_model
    lacking = np.array([not asked <= set(own.probabilities) for own in found.values()])
    backend.warnings.about(OWN_QUANTILES, forecaster.names, lacking)
    return pooled(backend, forecaster, lambda partition: check_size(plan(partition.panel), forecaster))


def forecast_rows(
    panel: Panel, schedule: Schedule, forecaster: Forecaster, warnings: Warnings, backtest: bool = False
) -> pd.DataFrame:
    results = run(schedule, forecaster, actuals=backtest, check_finite=panel.check_finite)
    results.warn(warnings, forecaster.names, panel.keys.labeller)
    return results_frame(panel, schedule, forecaster, results, cutoffs=backtest)
