from __future__ import annotations

from typing import Any, Unpack

from ..backends import open_predictions
from ..comparison.result import Comparison
from ..comparison.setup import arrange
from ..panel.schema import CUTOFF, ReadOptions, has_column
from ..runtime.arguments import flag
from ..runtime.errors import DataError
from .running import Models


def compare(
    predictions: Any,
    data: Any,
    *,
    baselines: Models = None,
    metric: str | None = None,
    weights: Any = None,
    holdout: bool = False,
    models: Any = None,
    **reading: Unpack[ReadOptions],
) -> Comparison:
    """Is my model worth it? Run the baselines at your series, cutoffs and dates, and score all alike.

    Parameters
    ----------
    predictions
        Your backtest: id, time, ``cutoff`` and a column per model, as statsforecast, mlforecast and
        neuralforecast return it.
    data
        The series themselves, through the dates forecast.
    baselines
        Default: those of ``forecast``, and ``Zero`` where most of the data is zero.
    metric
        Default ``"mase"``, or ``"rmsse"`` where most of the data is zero. An interval metric names its
        level, as in ``"winkler-95"``.
    holdout
        Says that predictions without a ``cutoff`` column were all made just before each series' first one.

    ``weights`` and ``models`` are those of ``evaluate``.

    Examples
    --------
    >>> import fastbase as fb, numpy as np, pandas as pd
    >>> noise = np.random.default_rng(0).normal(size=60)
    >>> data = pd.DataFrame({"unique_id": "a", "ds": range(60), "y": np.arange(60) + 3 * noise})
    >>> mine = fb.backtest(data, h=3, models=[fb.LinearTrend(alias="mine")], n_windows=12)
    >>> fb.compare(mine, data, baselines=[fb.HistoricAverage()]).beats_baselines("mine")
    True
    """
    flag("holdout", holdout)
    if data is None:
        raise TypeError("data must be the series that were forecast, not None.")
    with open_predictions(predictions, data, reading) as source:
        has_cutoffs = has_column(source.sample, CUTOFF)
        if not (has_cutoffs or holdout):
            raise DataError(
                f"predictions has no {CUTOFF!r} column, so it is unknown what each forecast could see. Add one or, "
                "if every series was forecast once from just before its first row, pass holdout=True."
            )
        if source.is_empty:
            raise DataError("data is empty, so there is nothing to compare.")
        return Comparison(arrange(source, models, baselines, metric, weights, not has_cutoffs))
