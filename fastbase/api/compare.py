from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Unpack

from ..backends import open_predictions
from ..comparison.result import ComparisonResult
from ..comparison.setup import set_up
from ..metrics import MetricName
from ..models import Model
from ..panel.frame_types import LazyFrame, Table
from ..panel.schema import CUTOFF, ReadOptions
from ..runtime.arguments import flag
from ..runtime.errors import ArgumentTypeError, DataError
from ..runtime.messages import Argument, Text
from ..scoring.evaluation import Weights
from .comparison import Comparison
from .running import Columns, Data


def compare(
    predictions: Table | LazyFrame,
    data: Data,
    *,
    baselines: Model | str | Sequence[Model | str] | None = None,
    metric: MetricName | str | None = None,
    weights: Weights = None,
    holdout: bool = False,
    models: Columns | None = None,
    made_on: Hashable | None = None,
    **reading: Unpack[ReadOptions],
) -> Comparison[Table]:
    """Is my model worth it? Run the baselines at your series, cutoffs and dates, and score all alike.

    Parameters
    ----------
    predictions
        Your backtest: id, time, ``cutoff`` and a column per model, as statsforecast, mlforecast and
        neuralforecast return it.
    data
        The series themselves, through the dates forecast.
    baselines
        Models, and names of columns of ``predictions``. Default: the models of ``forecast``, ``Auto``, and ``Zero``
        where most of the data is zero.
    metric
        Default ``"mase"``, or ``"rmsse"`` where a tenth of the data is zero, or ``"sql"`` if no model has a
        point forecast. An interval metric names its level, as in ``"winkler-95"``. For a quantile metric, the
        baselines forecast your quantiles.
    holdout
        Says that predictions without a ``cutoff`` column were all made just before each series' first one.

    ``weights``, ``models`` and ``made_on`` are those of ``evaluate``.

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
        raise ArgumentTypeError("data must be the series that were forecast, not None.")
    with open_predictions(predictions, data, reading, made_on) as backend:
        if not (backend.has_cutoffs or holdout):
            raise DataError(
                f"predictions has no {CUTOFF!r} column, so it is unknown what each forecast could see.",
                Text(
                    "Add one, or name the day on which each was made with ",
                    Argument("made_on", ...),
                    " or, if every series was forecast once from just before its first row, pass ",
                    Argument("holdout", True),
                    ".",
                ),
            )
        if backend.is_empty:
            raise DataError("data is empty, so there is nothing to compare.")
        setup = set_up(backend, models, baselines, metric, weights, not backend.has_cutoffs)
        return Comparison(ComparisonResult.run(backend, setup), backend, setup.make_source)
