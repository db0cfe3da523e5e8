from __future__ import annotations

from dataclasses import replace
from typing import Unpack

import pandas as pd

from ..backends import Backend, open_panel
from ..backends.base import Partition
from ..backtesting.origins import BacktestOrigins, Origin, last_with_actuals
from ..backtesting.pooling import pooled
from ..backtesting.schedule import Schedule
from ..forecasts.columns import Quantiles
from ..metrics.terms import Takes
from ..models import Model
from ..models.base import Intervals, Levels, Probabilities
from ..panel.frame_types import LazyFrame, Table
from ..panel.panel import Panel
from ..panel.schema import ReadOptions
from ..runtime.arguments import several
from ..scoring.by import by_columns
from ..scoring.evaluation import Average, Evaluation, Weights, checked_metrics
from ..scoring.leaderboard import default_metrics, ranked, zeros_before
from ..scoring.sources import BacktestSource
from .running import Columns, Cutoffs, Metrics, Models, forecaster_for, with_externals

DECILES = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)


def leaderboard(
    data: Table | Panel[Table] | pd.Series | LazyFrame,
    h: int,
    models: Models = None,
    *,
    metrics: Metrics = None,
    by: Columns | None = None,
    weights: Weights = None,
    average: Average = "mean",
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
) -> Table:
    """Rank models: what ``evaluate(backtest(data, ...), data)`` returns, without building those rows.

    ``metrics``, ``by``, ``weights`` and ``average`` are those of ``evaluate``; the rest are those of ``backtest``.
    Without ``level`` or ``quantiles``, a quantile metric such as ``crps`` gets the deciles.

    Examples
    --------
    >>> import fastbase as fb, pandas as pd
    >>> sales = pd.DataFrame({"unique_id": "a", "ds": [1, 2, 3, 4, 5], "y": [2, 4, 6, 8, 10]})
    >>> fb.leaderboard(sales, h=1, n_windows=2, metrics=["mae"])
                 model  mae  n
    0            Drift  0.0  2
    1            Naive  2.0  2
    2  HistoricAverage  4.5  2
    """
    origins = BacktestOrigins(h, origin, lead, n_windows, step_size, cutoffs)
    with open_panel(data, reading, columns=several(by)) as backend:

        def plan(partition: Partition) -> Schedule:
            return origins.schedule(partition.panel)

        wanted = checked_metrics(_default_metrics(backend, origins) if metrics is None else metrics)
        asked = Quantiles.checked(level, quantiles)
        needs_quantiles = not asked.probabilities and any(metric.takes is Takes.QUANTILE for metric in wanted)
        asked = Quantiles(named=DECILES) if needs_quantiles else asked
        unpooled = forecaster_for(
            backend,
            models,
            level=asked.levels,
            quantiles=asked.named,
            cumulative=cumulative,
            intervals=intervals,
            lower=lower,
            fallback=fallback,
            input_size=input_size,
        )
        groups = by_columns(backend, by)
        unpooled = with_externals(backend, unpooled, origins.schedule, data)
        if level is None and quantiles is None:  # The baselines are asked for what an External gives, if it gives any.
            given = (own for own in unpooled.by_model.values() if own.probabilities and own != asked)
            unpooled = replace(unpooled, quantiles=next(given, asked))
        names = [each.name for each in wanted]
        evaluation = Evaluation.checked(backend, unpooled.by_model, names, weights, unpooled.members)
        # Quantiles that no metric takes are not worked out.
        unpooled = replace(unpooled, quantiles=evaluation.quantiles)
        forecaster = pooled(backend, unpooled, plan)

        def make_source(partition: Partition) -> BacktestSource:
            return BacktestSource(partition.panel, origins, forecaster)

        return ranked(backend, evaluation, make_source, groups, average, default=metrics is None)


def _default_metrics(backend: Backend, origins: BacktestOrigins) -> list[str]:
    if origins.cutoffs is None and origins.origin == "series":  # Each series' last window ends in an actual.
        later = origins.lead + origins.h
        return default_metrics(zeros_before(backend, lambda part: origins.schedule(part.panel), later))
    return default_metrics(zeros_before(backend, lambda part: last_with_actuals(origins.schedule(part.panel))))
