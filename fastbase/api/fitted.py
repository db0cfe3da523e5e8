from __future__ import annotations

from typing import Unpack

import numpy as np
import pandas as pd

from ..backends import Partition, open_panel
from ..backtesting.origins import every_period
from ..backtesting.output import check_names, results_frame
from ..backtesting.results import NO_ANSWER, run
from ..models import Model
from ..panel.frame_types import Frame
from ..panel.panel import Panel
from ..panel.schema import ReadOptions
from ..runtime.warning import Warnings
from .running import Models, forecaster_for, pooled_for_rows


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
