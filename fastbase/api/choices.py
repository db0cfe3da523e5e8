from __future__ import annotations

from typing import Unpack

import numpy as np
import pandas as pd

from ..backends import Partition, open_panel
from ..backtesting.origins import ForecastOrigins, Origin
from ..backtesting.pooling import pooled
from ..backtesting.rescaling import rescaled
from ..backtesting.schedule import Chunk
from ..forecasts.columns import refuse_clashes
from ..models import Auto
from ..panel.frame_types import Frame
from ..panel.panel import Panel
from ..panel.schema import ReadOptions
from ..runtime.errors import ArgumentTypeError
from ..runtime.warning import Warnings
from .running import forecaster_for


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
