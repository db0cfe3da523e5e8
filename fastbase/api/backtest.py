from __future__ import annotations

from typing import Unpack

import pandas as pd

from ..backends import Partition, open_panel
from ..backtesting.origins import BacktestOrigins, Origin
from ..backtesting.output import check_names
from ..models import Model
from ..models.base import Intervals, Levels, Probabilities
from ..panel.frame_types import Frame
from ..panel.panel import Panel
from ..panel.schema import ReadOptions
from ..runtime.warning import Warnings
from .running import Cutoffs, Models, forecast_rows, forecaster_for, pooled_for_rows, with_externals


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
