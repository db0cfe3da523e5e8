"""Draw mean ranks with their intervals: multiple comparisons with the best."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..columns.arrow import as_pandas
from ..columns.numbers import as_floats
from ..panel.schema import has_column
from ..runtime.errors import ArgumentError, DataError
from . import canvas
from .rankings import MOST_MODELS
from .style import COLOURS, INK, MUTED, SHADE, shortened

_COLUMNS = ("mean_rank", "rank_lo", "rank_hi")


def draw(table: Any) -> canvas.Figure:
    frame = as_pandas("table", table)[0]
    if frame.empty or not all(has_column(frame, name) for name in ("model", *_COLUMNS)):
        raise DataError(f"table needs a row, and the columns 'model' and {_COLUMNS}.", "Pass what rank returns.")
    if len(frame) > MOST_MODELS:
        raise ArgumentError(f"table has {len(frame):,} models, past the limit of {MOST_MODELS}.", "Select some rows.")
    frame = frame.reset_index(drop="model" in frame.columns).sort_values("mean_rank", kind="stable")
    (ranks, low, high), rows = (as_floats(frame[name]) for name in _COLUMNS), np.arange(len(frame))
    figure, [axes] = canvas.grid(1, 1, 7.5, 0.3 * len(frame) + 0.9, 0.3)
    heading = "Mean rank (lower is better). Models that reach the band are not shown to be worse."
    figure.suptitle(heading, x=0.012, horizontalalignment="left", color=INK, fontsize=10, fontweight="bold")
    axes.axvspan(low[0], high[0], color=SHADE, zorder=0)
    colours = np.where(low <= high[0], COLOURS[0], MUTED)
    axes.hlines(rows, low, high, colors=colours, linewidth=2)
    axes.scatter(ranks, rows, c=colours, zorder=3)
    names = [shortened(name, 36) for name in frame["model"]]
    axes.set_yticks(rows, names, color=INK, fontsize=10, **canvas.LITERAL)
    axes.set_ylim(len(frame) - 0.4, -0.6)
    canvas.value_axis(axes.xaxis, percent=False)
    return figure
