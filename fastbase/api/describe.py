from __future__ import annotations

from typing import Unpack

import numpy as np
import pandas as pd

from ..backends import Partition, open_panel
from ..backtesting.origins import ForecastOrigins
from ..forecasts.columns import refuse_clashes
from ..models import history
from ..panel.frame_types import Frame
from ..panel.panel import Panel
from ..panel.schema import ReadOptions
from ..runtime.warning import Warnings


def describe(data: Frame | Panel[Frame] | pd.Series, **reading: Unpack[ReadOptions]) -> Frame:
    """A row per series: what fastbase sees in the data.

    ``start`` is the first observation and ``end`` the last row. ``periods`` spans the two, ``missing`` of
    them have no value, and ``zero_share`` is the share of the observations that are zero.

    Examples
    --------
    >>> import fastbase as fb
    >>> fb.describe(pd.DataFrame({"unique_id": "a", "ds": [1, 2, 3], "y": [0, None, 5]}))
      unique_id  start  end  periods  missing  zero_share
    0         a      1    3        3        1         0.5
    """
    with open_panel(data, reading) as backend:
        return backend.frame(_rows)


def _rows(partition: Partition, warnings: Warnings) -> pd.DataFrame:
    panel = partition.panel
    time_type, series, lengths = panel.metadata.time_type, np.arange(len(panel)), panel.lengths
    observed, zeros, *_ = history.totals(ForecastOrigins(1).schedule(panel).all_origins())
    columns = {
        "start": time_type.column(panel.timeline.ticks(series, np.zeros_like(series))),
        "end": time_type.column(panel.timeline.ticks(series, lengths - 1)),
        "periods": lengths,
        "missing": lengths - observed.astype(np.int64),
        "zero_share": zeros / np.where(observed > 0, observed, np.nan),
    }
    refuse_clashes([*panel.keys.columns, *columns])
    return pd.DataFrame({**panel.keys.take(series), **columns})
