"""The calls that return forecasts."""

from __future__ import annotations

from typing import Unpack

import numpy as np
import pandas as pd

from ..engine.backends import Partition, open_panel
from ..engine.learning import pooled
from ..engine.origins import BacktestOrigins, ForecastOrigins, Origin, every_period
from ..engine.results import NO_ANSWER, TRAILING, check_names, results_frame, run
from ..engine.schedule import Chunk
from ..engine.views import rescaled
from ..frames.panel import Panel
from ..frames.schema import Frame, ReadOptions
from ..models import Auto, Model
from ..models.base import Intervals, Levels, Probabilities
from ..models.forecast import refuse_clashes
from ..runtime.errors import ArgumentTypeError
from ..runtime.warning import Warnings
from .running import Cutoffs, Models, forecast_rows, forecaster_for, pooled_for_rows, with_externals


def forecast(
    data: Frame | Panel[Frame] | pd.Series,
    h: int,
    models: Models = None,
    *,
    level: Levels = None,
    quantiles: Probabilities = None,
    cumulative: bool = False,
    intervals: Intervals | None = None,
    lower: float | None = None,
    fallback: Model | None = None,
    origin: Origin = "series",
    **reading: Unpack[ReadOptions],
) -> Frame:
    """Forecast the next ``h`` periods of every series.

    Parameters
    ----------
    data
        A long frame (pandas, Polars, PyArrow, Dask or Spark), a Series with a time index, or a ``Panel``.
    models
        Default: ``HistoricAverage``, ``Naive``, ``SeasonalNaive``, ``WindowAverage`` and ``Drift``.
        Without a season, the two that need one are left out.
    level
        Interval levels in percent, such as ``[80, 95]``.
    quantiles
        Probabilities, such as ``[0.1, 0.5, 0.975]``, for columns such as ``Naive-q-10``.
    cumulative
        Make each row the total of the steps up to it, with the quantiles of that total: demand over a lead time.
    intervals
        Where bounds and quantiles come from: the model's past errors (``"calibrated"``, the default), or its
        formula (``"textbook"``).
    lower
        Clip forecasts and quantiles from below. Without it, only a series that has been negative gets a negative
        calibrated quantile.
    fallback
        A model that fills in where another has no answer. ``{model}-fallback`` marks those rows.
    origin
        Count from each series' last row (``"series"``), or from the panel's last period (``"panel"``).
    **reading
        ``id_col``, ``time_col``, ``target_col``, ``freq``, ``season_length``, ``gaps``, ``date_format``
        and ``whole_series``: see ``Panel.from_frame``.

    Returns
    -------
    The same kind of frame: id, time, and for each model its column and bounds such as ``Naive-lo-80``.

    Examples
    --------
    >>> import fastbase as fb
    >>> sales = pd.DataFrame({"unique_id": "a", "ds": ["2025-01", "2025-02", "2025-03"], "y": [3, 4, 5]})
    >>> fb.forecast(sales, h=2, models=[fb.Naive(), fb.Drift()])
      unique_id         ds  Naive  Drift
    0         a 2025-04-01    5.0    6.0
    1         a 2025-05-01    5.0    7.0
    """
    origins = ForecastOrigins(h, origin)
    with open_panel(data, reading, check_finite=False) as backend:
        forecaster = forecaster_for(
            backend,
            models,
            level=level,
            quantiles=quantiles,
            cumulative=cumulative,
            intervals=intervals,
            lower=lower,
            fallback=fallback,
        )
        check_names(backend.schema, forecaster, cutoffs=False)
        forecaster = with_externals(backend, forecaster, origins.schedule, data)
        forecaster = pooled_for_rows(backend, forecaster, origins.schedule)

        def rows(partition: Partition, warnings: Warnings) -> pd.DataFrame:
            panel = partition.panel
            warnings.count(TRAILING, (panel.lengths - panel.observed) * (panel.observed > 0), panel.keys.labeller)
            schedule = origins.schedule(panel)
            origins.warn_of_ended_series(panel, warnings)
            return forecast_rows(panel, schedule, forecaster, warnings)

        return backend.frame(rows)


def backtest(
    data: Frame | Panel[Frame] | pd.Series,
    h: int,
    models: Models = None,
    *,
    n_windows: int | None = None,
    step_size: int | None = None,
    cutoffs: Cutoffs = None,
    input_size: int | None = None,
    lead: int = 0,
    level: Levels = None,
    quantiles: Probabilities = None,
    cumulative: bool = False,
    intervals: Intervals | None = None,
    lower: float | None = None,
    fallback: Model | None = None,
    origin: Origin = "series",
    **reading: Unpack[ReadOptions],
) -> Frame:
    """Forecast ``h`` periods from each of several earlier cutoffs, each from the data up to it alone.

    Parameters
    ----------
    n_windows, step_size
        How many windows (default 3), and the periods between their cutoffs (default ``h``). The last window ends at
        the last observation: each series' own, or the panel's under ``origin="panel"``.
    cutoffs
        The last training period of each window, in place of those two. A time between two periods means
        the earlier one.
    input_size
        Train on only this many periods before each cutoff. Default: all.
    lead
        Periods to skip between the cutoff and the first forecast.

    The other parameters are those of ``forecast``.

    Returns
    -------
    The same kind of frame: id, time, ``cutoff``, the target, and the model columns of ``forecast``.

    Examples
    --------
    >>> import fastbase as fb
    >>> sales = pd.DataFrame({"unique_id": "a", "ds": [1, 2, 3, 4], "y": [3, 4, 6, 9]})
    >>> fb.backtest(sales, h=1, models=[fb.Naive()], n_windows=2)
      unique_id  ds  cutoff    y  Naive
    0         a   3       2  6.0    4.0
    1         a   4       3  9.0    6.0
    """
    origins = BacktestOrigins(h, origin, lead, n_windows, step_size, cutoffs)
    with open_panel(data, reading) as backend:
        forecaster = forecaster_for(
            backend,
            models,
            level=level,
            quantiles=quantiles,
            cumulative=cumulative,
            intervals=intervals,
            lower=lower,
            fallback=fallback,
            input_size=input_size,
        )
        check_names(backend.schema, forecaster, cutoffs=True)
        forecaster = with_externals(backend, forecaster, origins.schedule, data)
        forecaster = pooled_for_rows(backend, forecaster, origins.schedule)

        def rows(partition: Partition, warnings: Warnings) -> pd.DataFrame:
            schedule = origins.schedule(partition.panel)
            origins.warn_of_short_series(partition.panel, schedule, warnings)
            return forecast_rows(partition.panel, schedule, forecaster, warnings, backtest=True)

        return backend.frame(rows)


def fitted(
    data: Frame | Panel[Frame] | pd.Series,
    models: Models = None,
    *,
    lower: float | None = None,
    fallback: Model | None = None,
    **reading: Unpack[ReadOptions],
) -> Frame:
    """Each model's one-step forecast of every period, from the data before that period.

    The first values of a series are NaN until the model has enough history. That is warned of only if it
    lasts to the series' end. The parameters are those of ``forecast``.

    Examples
    --------
    >>> import fastbase as fb
    >>> sales = pd.DataFrame({"unique_id": "a", "ds": [1, 2, 3], "y": [2, 4, 9]})
    >>> fb.fitted(sales, [fb.HistoricAverage()])
      unique_id  ds    y  HistoricAverage
    0         a   1  2.0              NaN
    1         a   2  4.0              2.0
    2         a   3  9.0              3.0
    """
    with open_panel(data, reading) as backend:
        forecaster = forecaster_for(backend, models, lower=lower, fallback=fallback)
        check_names(backend.schema, forecaster, cutoffs=False)
        forecaster = pooled_for_rows(backend, forecaster, every_period)

        def rows(partition: Partition, warnings: Warnings) -> pd.DataFrame:
            panel, schedule = partition.panel, every_period(partition.panel)
            results = run(schedule, forecaster, actuals=True)
            to_the_end = np.isnan(results.forecast.point[:, schedule.offsets[1:] - 1, 0])
            warnings.count(NO_ANSWER, results.no_answer * to_the_end, panel.keys.labeller, forecaster.names)
            return results_frame(panel, schedule, forecaster, results)

        return backend.frame(rows)


def choices(
    data: Frame | Panel[Frame] | pd.Series,
    h: int,
    model: Auto | None = None,
    *,
    origin: Origin = "series",
    **reading: Unpack[ReadOptions],
) -> Frame:
    """What ``Auto`` chooses for ``forecast(data, h)``: a row per series, and each candidate's weight.

    Weights add up to 1. They are all 0 where no candidate has an answer, and the last observation is used.

    Examples
    --------
    >>> import fastbase as fb
    >>> sales = pd.DataFrame({"unique_id": "a", "ds": range(6), "y": [1, 2, 3, 4, 5, 6]})
    >>> fb.choices(sales, h=2, model=fb.Auto([fb.Naive(), fb.Drift()]))
      unique_id  Naive  Drift
    0         a    0.0    1.0
    """
    if not isinstance(model, Auto | None):
        raise ArgumentTypeError(f"model must be an Auto, not {model!r}.")
    origins = ForecastOrigins(h, origin)
    with open_panel(data, reading) as backend:
        forecaster = pooled(
            backend, forecaster_for(backend, model or Auto()), lambda each: origins.schedule(each.panel)
        )
        auto = forecaster.models[0]
        assert isinstance(auto, Auto)
        names = [member.name for member in auto.members]
        refuse_clashes([*backend.schema.ids, *names])

        def rows(partition: Partition, warnings: Warnings) -> pd.DataFrame:
            weights = np.empty((len(names), len(partition.panel)))

            def weigh(chunk: Chunk) -> None:
                weights[:, chunk.origins] = auto.weights(
                    rescaled(forecaster.view(chunk, auto.stated_season or 1).batch)[0]
                )

            origins.schedule(partition.panel).each(weigh, forecaster.cost)
            return pd.DataFrame(
                {**partition.panel.keys.take(np.arange(len(partition.panel))), **dict(zip(names, weights, strict=True))}
            )

        return backend.frame(rows)
