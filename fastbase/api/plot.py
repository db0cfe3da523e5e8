"""The public plots. Matplotlib is imported when one is first drawn."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from typing import TYPE_CHECKING, Any, Unpack

from ..backends import Backend, open_panel, open_predictions
from ..backends.base import Partition
from ..forecasts.columns import ModelColumns, Quantiles
from ..models.base import Levels
from ..panel.frame_types import InMemoryFrame, LazyFrame
from ..panel.schema import ReadOptions
from ..report.rankings import rankings
from ..report.traces import MOST_SERIES, fetch, first_series, named_series
from ..runtime.arguments import levels, whole
from ..runtime.errors import ArgumentError, ArgumentTypeError, DataError
from ..scoring.sources import PredictionsSource
from .comparison import Comparison
from .running import Columns, Data

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def plot(
    data: Data,
    predictions: InMemoryFrame | LazyFrame | None = None,
    ids: Hashable | Iterable[Hashable] | InMemoryFrame | None = None,
    *,
    models: Columns | None = None,
    level: Levels = None,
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
    from ..report import series_grid

    max_series = whole("max_series", max_series, most=MOST_SERIES)
    history = None if history is None else whole("history", history)
    for name, given in (("data", data), ("predictions", predictions)):
        _refuse_scores(name, given, reading.get("time_col", "ds"))
    if data is None:
        raise ArgumentTypeError("data must be the series to draw, not None.")
    with open_panel(data, reading) if predictions is None else open_predictions(predictions, data, reading) as backend:
        if backend.is_empty:
            raise DataError("data is empty, so there is nothing to draw.")
        columns = _columns(backend, models, level)
        wanted, total = first_series(backend, max_series) if ids is None else (named_series(ids, backend.schema), 0)
        assert backend.metadata is not None
        calendar = backend.metadata.calendar

        def make_source(partition: Partition) -> PredictionsSource:
            return PredictionsSource(partition.aligned(calendar), partition, columns)

        traces = fetch(backend, None if predictions is None else make_source, wanted, history)
    footnote = f"The first {len(traces)} of {total:,} series" if total > len(traces) else ""
    return series_grid.draw(traces, columns, backend.schema.target_col, footnote)


def plot_leaderboard(board: InMemoryFrame | Comparison[Any], metric: Hashable | None = None) -> Figure:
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
    from ..report import bars

    if isinstance(board, Comparison):
        board, metric = board.summary, "skill" if metric is None else metric
    return bars.draw(*rankings(board, metric))


def _refuse_scores(name: str, given: Any, time_col: Hashable) -> None:
    if isinstance(given, Comparison):
        raise ArgumentTypeError(
            f"{name} is a comparison.", "Draw it with its to_html method, or with plot_leaderboard."
        )
    columns = list(given.column_names if hasattr(type(given), "column_names") else _frame_columns(given))
    if "model" in columns and time_col not in columns and ("n" in columns or "skill" in columns):
        raise ArgumentTypeError(f"{name} is a table of scores, not of series.", "Draw it with plot_leaderboard.")


def _frame_columns(given: Any) -> Any:
    # A lazy Polars frame warns when asked for its columns, and is refused later anyway.
    return () if type(given).__name__ == "LazyFrame" else getattr(given, "columns", ())


def _columns(backend: Backend, models: Any, level: Any) -> ModelColumns:
    if backend.predictions_sample is None:
        if models is not None or levels(level):
            raise ArgumentError(
                "models and level choose among the columns of predictions.", "Pass predictions as well."
            )
        return ModelColumns([], {})
    found = ModelColumns.of(backend.predictions_sample, models, backend.other_columns)
    wanted = found.levels if level is None else levels(level)
    if absent := [each for each in wanted if each not in found.levels]:
        has = ", ".join(f"{each:g}" for each in found.levels) or "none"
        raise ArgumentError(f"predictions has no interval at level={absent[0]:g} for these models. It has: {has}.")
    shown = Quantiles(wanted).probabilities
    return ModelColumns(found.names, {key: name for key, name in found.quantiles.items() if key[1] in shown})
