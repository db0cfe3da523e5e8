from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Unpack

from ..backends import open_panel
from ..backtesting.origins import DEFAULT_WINDOWS, Windows
from ..models import Model
from ..panel.schema import ReadOptions
from ..scoring.board import board, default_metrics
from ..scoring.evaluation import Evaluation
from ..scoring.sources import BacktestFeed
from .running import Level, Models, forecaster_for, prepared


def leaderboard(
    data: Any,
    h: int,
    models: Models = None,
    *,
    metrics: str | Sequence[str] | None = None,
    by: Any = None,
    weights: Any = None,
    n_windows: int = DEFAULT_WINDOWS,
    step_size: int | None = None,
    cutoffs: Any = None,
    input_size: int | None = None,
    lead: int = 0,
    level: Level = None,
    intervals: str | None = None,
    lower: float | None = None,
    fallback: Model | None = None,
    origin: str = "series",
    **reading: Unpack[ReadOptions],
) -> Any:
    """Rank models: what ``evaluate(backtest(data, ...), data)`` returns, without building those rows.

    ``metrics``, ``by`` and ``weights`` are those of ``evaluate``; the rest are those of ``backtest``.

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
    windows = Windows(h, origin, lead, n_windows, step_size, cutoffs)
    with open_panel(data, reading) as source:
        plain = forecaster_for(
            source,
            models,
            level=level,
            intervals=intervals,
            lower=lower,
            fallback=fallback,
            input_size=input_size,
        )
        wanted = default_metrics(source) if metrics is None else metrics
        exam = Evaluation.of(source, plain.names, wanted, plain.levels, weights, plain.members)
        by = exam.by_columns(by)
        forecaster = prepared(source, replace(plain, levels=exam.rubric.levels), windows.schedule)
        return board(exam, lambda part: BacktestFeed(part.panel, windows, forecaster), by, metrics is None)
