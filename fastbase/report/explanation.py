"""Draw what ``explain`` returns: the history with its outliers marked, and the parts of the forecast stacked."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from ..frames.schema import FORECAST, OUTLIER
from ..runtime.errors import Argument, DataError, Text
from ..runtime.jit import Floats
from . import canvas, series_grid
from .style import COLOURS, INK, NEUTRAL, shortened, with_gaps
from .traces import Trace

_LEVEL_STYLE = {"color": NEUTRAL, "alpha": 0.45}
_FORECAST_STYLE = {"color": INK, "linewidth": 1.1, "linestyle": "--"}
_OUTLIER_STYLE = {"linestyle": "", "marker": "o", "markersize": 8, "color": "#c62828", "markerfacecolor": "none"}


def draw(traces: Sequence[Trace], parts: Sequence[Hashable], target: Hashable, footnote: str) -> canvas.Figure:
    """The first of the ``parts`` is the level."""
    for trace in traces:
        # A series is read from its first actual on, so such a trace has lost the start of its forecast.
        if len(trace.periods) == 1 and not np.isnan(trace.columns[FORECAST]).all():
            raise DataError(
                "An explanation is drawn beside its history, but a series of this one has no past value.",
                Text("Keep its past rows. To show fewer of them, pass ", Argument("history", ...), "."),
            )
    styles = [_LEVEL_STYLE, *({"color": COLOURS[i % len(COLOURS)], "alpha": 0.8} for i in range(len(parts) - 1))]
    keys = [
        (canvas.line_key(**series_grid.ACTUAL_STYLE), "actual"),
        (canvas.line_key(**_OUTLIER_STYLE), "set aside"),
        (canvas.line_key(**_FORECAST_STYLE), "forecast"),
        *((canvas.area_key(**style), shortened(name, 40)) for name, style in zip(parts, styles, strict=True)),
    ]
    figure, panels = series_grid.with_actuals(traces, keys, target, footnote)
    for (axes, x), trace in zip(panels, traces, strict=True):
        is_outlier = trace.columns[OUTLIER] == 1
        axes.plot(x[is_outlier], trace.actual[is_outlier], label="set aside", zorder=5, **_OUTLIER_STYLE)
        ahead = np.flatnonzero(~np.isnan(trace.columns[FORECAST]))
        if len(ahead):
            forecast = with_gaps(trace.columns[FORECAST][ahead], trace.runs[ahead])
            series_grid.line(axes, with_gaps(x[ahead], trace.runs[ahead]), forecast, FORECAST, **_FORECAST_STYLE)
            values = [np.nan_to_num(with_gaps(trace.columns[name][ahead])) for name in parts]
            _stack(axes, x[ahead], np.diff(x).min(), parts, values, styles)
    return figure


def _stack(
    axes: Any, x: Floats, width: float, names: Sequence[Hashable], parts: list[Floats], styles: list[dict[str, Any]]
) -> None:
    """A bar for each period. What adds to the forecast piles up above zero, and what takes from it hangs below."""
    # Each bar has a point at both of its edges and then a gap, so that one shape holds all those of a part.
    edges = np.column_stack([x - 0.45 * width, x + 0.45 * width, np.full(len(x), np.nan)]).ravel()
    top = np.zeros(len(x))
    bottom = np.zeros(len(x))
    for name, values, style in zip(names, parts, styles, strict=True):
        starts = np.where(values >= 0, top, bottom)
        axes.fill_between(edges, starts.repeat(3), (starts + values).repeat(3), label=str(name), linewidth=0, **style)
        top += np.maximum(values, 0)
        bottom += np.minimum(values, 0)
    axes.axhline(0, color=NEUTRAL, linewidth=0.8)
