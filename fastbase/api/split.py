from __future__ import annotations

from functools import partial
from typing import Any, TypeVar, Unpack

import numpy as np
import pandas as pd

from ..backends import Partition, open_panel
from ..backtesting.origins import ForecastOrigins
from ..panel.panel import Panel
from ..panel.schema import ReadOptions, as_series
from ..panel.slicing import own_rows, sub_panel
from ..runtime.jit import Ints
from ..runtime.warning import Warnings
from .running import Data

Splittable = TypeVar("Splittable", bound=Data)

ALL_TEST = "{series} had no more than h periods, which leaves nothing to train on."
AFTER_LAST = "{count} missing values after the last observation of {series} are in neither part."


def split(data: Splittable, h: int, **reading: Unpack[ReadOptions]) -> tuple[Splittable, Splittable]:
    """``(train, test)``: each series without, and with only, the ``h`` periods up to its last observation.

    Both are the kind of thing that ``data`` is, with all its columns. Under ``gaps="zero"`` they also have
    a row for each absent period, in which other columns are empty.

    Examples
    --------
    >>> import fastbase as fb
    >>> train, test = fb.split(pd.DataFrame({"unique_id": "a", "ds": [1, 2, 3], "y": [2, 4, 9]}), h=1)
    >>> list(train["y"]), list(test["y"])
    ([2, 4], [9])
    """
    h = ForecastOrigins(h).h
    with open_panel(data, reading, columns=None) as backend:
        halves: list[Any]
        if isinstance(data, Panel):
            panel = backend.map(lambda partition: partition.panel)[0]
            halves = [sub_panel(panel, *_periods(panel, h, test, backend.warnings)) for test in (False, True)]
        else:
            halves = [backend.frame(partial(_rows, h, test)) for test in (False, True)]
        if isinstance(data, pd.Series):
            halves = [as_series(half, data, backend.schema) for half in halves]
        return halves[0], halves[1]


def _periods(panel: Panel, h: int, test: bool, warnings: Warnings) -> tuple[Ints, Ints]:
    border = np.maximum(panel.observed - h, 0)
    if not test:
        return np.zeros_like(border), border
    warnings.count(ALL_TEST, (border == 0) & (panel.observed > 0), panel.keys.labeller)
    warnings.count(AFTER_LAST, panel.lengths - panel.observed, panel.keys.labeller)
    return border, panel.observed


def _rows(h: int, test: bool, partition: Partition, warnings: Warnings) -> pd.DataFrame:
    return own_rows(partition.panel, *_periods(partition.panel, h, test, warnings), padding=not test)[0]
