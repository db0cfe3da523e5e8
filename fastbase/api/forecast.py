from __future__ import annotations

from typing import Unpack

import pandas as pd

from ..backends import Partition, open_panel
from ..backtesting.origins import ForecastOrigins, Origin
from ..backtesting.output import check_names
from ..backtesting.results import TRAILING
from ..models import Model
from ..models.base import Intervals, Levels, Probabilities
from ..panel.frame_types import Frame
from ..panel.panel import Panel
from ..panel.schema import ReadOptions
from ..runtime.warning import Warnings
from .running import Models, forecast_rows, forecaster_for, pooled_for_rows, with_externals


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
