from __future__ import annotations

from typing import Any, Unpack

import numpy as np
import pandas as pd

from ..backends import Partition, open_panel
from ..backtesting.origins import Horizon
from ..backtesting.output import refuse_clashes
from ..backtesting.schedule import Chunk
from ..models import Auto
from ..panel.schema import ReadOptions
from ..runtime.warning import Warnings
from .running import forecaster_for, prepared


def choices(
    data: Any, h: int, model: Auto | None = None, *, origin: str = "series", **reading: Unpack[ReadOptions]
) -> Any:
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
        raise TypeError(f"model must be an Auto, not {model!r}.")
    horizon = Horizon(h, origin)
    with open_panel(data, reading) as source:
        forecaster = prepared(source, forecaster_for(source, model or Auto()), horizon.schedule)
        auto = forecaster.models[0]
        assert isinstance(auto, Auto)
        names = [member.name for member in auto.members]
        refuse_clashes([*source.schema.ids, *names])

        def rows(part: Partition, warnings: Warnings) -> pd.DataFrame:
            weights = np.empty((len(names), len(part.panel)))

            def weigh(piece: Chunk) -> None:
                weights[:, piece.origins] = auto.weights(piece.batch)

            horizon.schedule(part.panel).each(weigh, forecaster.cost)
            return pd.DataFrame(
                {**part.panel.keys.take(np.arange(len(part.panel))), **dict(zip(names, weights, strict=True))}
            )

        return source.frame(rows)
