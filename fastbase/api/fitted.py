from __future__ import annotations

from typing import Any, Unpack

import numpy as np
import pandas as pd

from ..backends import Partition, open_panel
from ..backtesting.origins import every_period
from ..backtesting.output import check_names, forecast_frame
from ..backtesting.predicted import NO_ANSWER, predict
from ..models import Model
from ..panel.schema import ReadOptions
from ..runtime.warning import Warnings
from .running import Models, forecaster_for, prepared


def fitted(
    data: Any,
    models: Models = None,
    *,
    lower: float | None = None,
    fallback: Model | None = None,
    **reading: Unpack[ReadOptions],
) -> Any:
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
    with open_panel(data, reading) as source:
        forecaster = forecaster_for(source, models, lower=lower, fallback=fallback)
        check_names(source.schema, forecaster, cutoffs=False)
        forecaster = prepared(source, forecaster, every_period, rows=True)

        def rows(part: Partition, warnings: Warnings) -> pd.DataFrame:
            panel, schedule = part.panel, part.schedule(every_period)
            result = predict(schedule, forecaster, actuals=True)
            to_the_end = np.isnan(result.values[0, :, :, 0][:, schedule.first[1:] - 1])
            warnings.count(NO_ANSWER, result.unanswered * to_the_end, panel.keys.labeller, forecaster.names)
            return forecast_frame(panel, schedule, forecaster, result)

        return source.frame(rows)
