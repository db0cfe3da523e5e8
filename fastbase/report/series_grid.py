"""Draw series and their forecasts, one to a panel."""

from __future__ import annotations

import math
import textwrap
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from ..forecasts.columns import ModelColumns
from ..forecasts.forecast import tails
from ..runtime.jit import Floats
from ..runtime.sums import run_starts
from . import canvas
from .strokes import isolated, with_gaps
from .style import COLOURS, INK, MUTED, SHADE, series_title, shortened
from .traces import Trace

WIDTH = 11.0
"""In inches."""

_DASHES = ("-", "--", ":", "-.")


def draw(traces: Sequence[Trace], models: ModelColumns, target: Hashable, footnote: str) -> canvas.Figure:
    across = 1 if len(traces) == 1 else 2 if len(traces) <= 12 else 3
    keys = _keys(models) if models.names else []
    # As many entries to a row of the legend as fit, if all were as long as the longest.
    room = max(int(WIDTH / (0.6 + 0.08 * max((len(label) for _, label in keys), default=0))), 1)
    key_rows = math.ceil(len(keys) / room)
    figure, axes = canvas.grid(len(traces), across, WIDTH, 3.6 if across == 1 else 2.3, 0.25 * key_rows + 0.2)
    for each, trace in zip(axes, traces, strict=True):
        each.set_title(
            _title(trace.ids or (target,), 105 // across),
            loc="left",
            color=INK,
            fontsize=10,
            fontweight="bold",
            **canvas.LITERAL,
        )
        canvas.value_axis(each.yaxis)
        x = canvas.time_axis(each, trace.time_type, trace.ticks)
        runs = trace.periods - np.arange(len(trace.periods))
        _line(each, with_gaps(x, runs), with_gaps(trace.actual, runs), "actual", color=INK, linewidth=1.1, zorder=3)
        if len(trace.at):
            _shade(each, x, trace)
            _forecasts(each, x[trace.at], trace, models)
        each.margins(x=0 if len(trace.at) else 0.01)
    if keys:
        _legend(figure, keys, math.ceil(len(keys) / key_rows))
    if footnote:
        figure.supxlabel(footnote, x=0.99, horizontalalignment="right", color=MUTED, fontsize=9)
    return figure


def _title(ids: tuple[Any, ...], width: int) -> str:
    """On up to two lines."""
    title = series_title(ids, 2 * width)
    lines = textwrap.wrap(title, width)
    return "\n".join(lines if len(lines) <= 2 else [title[:width], title[width:]])


def _style(model: int) -> dict[str, Any]:
    turn, colour = divmod(model, len(COLOURS))
    return {"color": COLOURS[colour], "linestyle": _DASHES[turn % len(_DASHES)], "linewidth": 1.5}


def _opacity(models: ModelColumns) -> float:
    """Bands pile up, so each is fainter where there are many."""
    return 0.24 / math.sqrt(max(len(models.quantiles) / 2, 1))


def _line(axes: Any, x: Floats, y: Floats, label: object, **style: Any) -> None:
    alone = isolated(y)
    dots = {"marker": "o", "markersize": 3, "markevery": alone} if alone.any() else {}
    axes.plot(x, y, label=str(label), **style, **dots)


def _shade(axes: Any, x: Floats, trace: Trace) -> None:
    """Each stretch of periods that were forecast, with half a period on either side."""
    tested = np.unique(trace.at)
    firsts = run_starts(tested - np.arange(len(tested)))
    first, last = tested[firsts], tested[np.append(firsts[1:], len(tested)) - 1]
    left, right = (x[first - 1] + x[first]) / 2, x[last] + (x[last] - x[last - 1]) / 2
    spans = np.column_stack([left, right - left])
    axes.broken_barh(spans, (0, 1), transform=axes.get_xaxis_transform(), color=SHADE, linewidth=0, zorder=0)


def _forecasts(axes: Any, x: Floats, trace: Trace, models: ModelColumns) -> None:
    x = with_gaps(x, trace.windows)
    for i, name in enumerate(models.names):
        style = _style(i)
        _line(axes, x, with_gaps(trace.forecast.point[i], trace.windows), name, zorder=4, **style)
        for level in (each for each in reversed(models.levels) if models.has(name, tails(each))):
            low, high = (with_gaps(each, trace.windows) for each in trace.forecast[i].interval(level))
            band = {"color": style["color"], "alpha": _opacity(models), "zorder": 2}
            axes.fill_between(x, low, high, linewidth=0, **band)
            if (alone := isolated(high - low)).any():
                axes.vlines(x[alone], low[alone], high[alone], linewidth=5, **band)


def _keys(models: ModelColumns) -> list[tuple[Any, str]]:
    keys = [(canvas.line_key(color=INK, linewidth=1.1), "actual")]
    keys += [(canvas.line_key(**_style(i)), shortened(name, 40)) for i, name in enumerate(models.names)]
    colour = COLOURS[0] if len(models.names) == 1 else "black"
    for i, level in enumerate(models.levels):
        # A band lies on top of all the wider ones.
        opacity = 1 - (1 - _opacity(models)) ** (len(models.levels) - i)
        keys.append((canvas.area_key(color=colour, alpha=opacity), f"{level:g}% interval"))
    return [*keys, (canvas.area_key(color=SHADE), "forecast period")]


def _legend(figure: canvas.Figure, keys: list[tuple[Any, str]], across: int) -> None:
    handles, labels = zip(*keys, strict=True)
    # The labels go in afterwards, since Matplotlib may drop one that starts with an underscore.
    legend = figure.legend(
        handles, ["label"] * len(keys), loc="outside upper center", ncols=across, frameon=False, fontsize=9
    )
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set(text=label, color=INK, **canvas.LITERAL)
