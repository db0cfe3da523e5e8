"""The public plots. Matplotlib is imported when one is first drawn."""

from __future__ import annotations

from collections.abc import Hashable
from typing import TYPE_CHECKING, Any, Unpack

from ..backends import Backend, open_panel, open_predictions
from ..comparison.result import Comparison
from ..forecasts.predictions import ModelColumns
from ..panel.schema import ReadOptions
from ..runtime.arguments import levels, whole
from ..runtime.errors import DataError
from .rankings import rankings
from .traces import MOST_SERIES, fetch, first_series, named_series

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def plot(
    data: Any,
    predictions: Any = None,
    ids: Any = None,
    *,
    models: Any = None,
    level: Any = None,
    history: int | None = None,
    max_series: int = 6,
    **reading: Unpack[ReadOptions],
) -> Figure:
    """Draw some series, a panel each: history, shaded forecast period, actuals, forecasts and intervals.

    Needs the ``plot`` extra. The figure shows as the last value of a notebook cell; elsewhere use its
    ``savefig`` or ``show``.

    Parameters
    ----------
    data
        The series themselves.
    predictions
        What ``forecast``, ``backtest`` or ``fitted`` returns, or your own forecasts in that form. Each
        cutoff's forecasts are a line of their own.
    ids
        The series to draw, at most 100: one id, a list of them (tuples, for several id columns), or a frame with
        the id columns. Default: the first ``max_series`` by id, of those that have forecasts if any are given.
    models
        The columns to draw. Default: the numeric ones that are nothing else and that ``data`` lacks.
    level
        The intervals to draw, in percent. Default: all that ``predictions`` has. ``[]`` draws none.
    history
        How many periods to show before the first forecast. Default: twice the stretch forecast or three
        seasons, whichever is longer, within 36 to 500. Without forecasts it is the last 500.

    Examples
    --------
    >>> import fastbase as fb, pandas as pd
    >>> sales = pd.DataFrame({"unique_id": "tea", "ds": range(8), "y": [3, 4, 4, 6, 5, 7, 8, 8]})
    >>> figure = fb.plot(sales, fb.forecast(sales, h=3, models=[fb.Drift()], level=80))
    >>> [axes.get_title("left") for axes in figure.axes]
    ['tea']
    """
    from . import series_grid

    max_series = whole("max_series", max_series, most=MOST_SERIES)
    history = None if history is None else whole("history", history)
    for name, given in (("data", data), ("predictions", predictions)):
        _refuse_scores(name, given, reading.get("time_col", "ds"))
    if data is None:
        raise TypeError("data must be the series to draw, not None.")
    with open_panel(data, reading) if predictions is None else open_predictions(predictions, data, reading) as source:
        if source.is_empty:
            raise DataError("data is empty, so there is nothing to draw.")
        columns = _columns(source, models, level)
        wanted, total = first_series(source, max_series) if ids is None else (named_series(ids, source.schema), 0)
        bounds = [name for pair in columns.bounds.values() for name in pair]
        traces = fetch(source, wanted, [*columns.names, *bounds], history)
    assert source.metadata is not None
    footnote = f"The first {len(traces)} of {total:,} series" if total > len(traces) else ""
    return series_grid.draw(traces, columns, source.metadata, footnote)


def plot_leaderboard(board: Any, metric: Hashable | None = None) -> Figure:
    """Draw a leaderboard as bars, best first. Needs the ``plot`` extra.

    Parameters
    ----------
    board
        What ``leaderboard``, ``evaluate`` or ``compare`` returns. A table made with ``by`` gets a panel for each
        group, up to 24.
    metric
        The column to draw. Default: the first score, or the skill of a comparison.

    Examples
    --------
    >>> import fastbase as fb, pandas as pd
    >>> sales = pd.DataFrame({"unique_id": "tea", "ds": range(8), "y": range(8)})
    >>> figure = fb.plot_leaderboard(fb.leaderboard(sales, h=1), "mae")
    >>> [label.get_text() for label in figure.axes[0].get_yticklabels()]
    ['Drift', 'Naive', 'HistoricAverage']
    """
    from . import bars

    if isinstance(board, Comparison):
        board, metric = board.summary, "skill" if metric is None else metric
    return bars.draw(*rankings(board, metric))


def _refuse_scores(name: str, given: Any, time_col: Hashable) -> None:
    if isinstance(given, Comparison):
        raise TypeError(f"{name} is a comparison. Draw it with its to_html method, or with plot_leaderboard.")
    columns = list(given.column_names if hasattr(type(given), "column_names") else _frame_columns(given))
    if "model" in columns and time_col not in columns and ("n" in columns or "skill" in columns):
        raise TypeError(f"{name} is a table of scores, not of series. Draw it with plot_leaderboard.")


def _frame_columns(given: Any) -> Any:
    # A lazy Polars frame warns when asked for its columns, and is refused later anyway.
    return () if type(given).__name__ == "LazyFrame" else getattr(given, "columns", ())


def _columns(source: Backend, models: Any, level: Any) -> ModelColumns:
    if source.sample is None:
        if models is not None or levels(level):
            raise ValueError("models and level choose among the columns of predictions. Pass predictions as well.")
        return ModelColumns([], {})
    found = ModelColumns.of(source.sample, models, source.other_columns)
    wanted = found.levels if level is None else levels(level)
    if absent := [each for each in wanted if each not in found.levels]:
        has = ", ".join(f"{each:g}" for each in found.levels) or "none"
        raise ValueError(f"predictions has no interval at level={absent[0]:g} for these models. It has: {has}.")
    return ModelColumns(found.names, {key: pair for key, pair in found.bounds.items() if key[1] in wanted})
