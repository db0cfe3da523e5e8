"""Draw series and their forecasts, one to a panel."""

from __future__ import annotations

import math
import textwrap
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..frames.model_columns import ModelColumns
from ..models.forecast import paired_levels, percent, tails
from ..runtime.jit import Floats
from ..runtime.sums import run_starts
from . import canvas
from .style import COLOURS, INK, MUTED, SHADE, isolated, model_style, series_title, shortened, with_gaps
from .traces import Trace

WIDTH = 11.0
"""In inches."""

MOST_KEYS = 5
"""How many bands the legend names, and how many lone quantiles."""

ACTUAL_STYLE = {"color": INK, "linewidth": 1.1}

_THIN = 0.7
_MOST_NAMES = 12


class _Fan(NamedTuple):
    """What is drawn of one model's quantiles."""

    levels: tuple[float, ...]
    """A band for each symmetric pair."""
    lone: list[float]
    """A thin line for each of the rest."""


def _fans(models: ModelColumns) -> list[_Fan]:
    fans = []
    for name, own in models.by_model.items():
        levels = paired_levels(own.probabilities)
        lone = sorted(set(own.probabilities) - {p for level in levels for p in tails(level)})
        # A median that stands in for the point forecast has its line already.
        fans.append(_Fan(levels, [p for p in lone if models.quantiles[name, p] != models.points.get(name)]))
    return fans


def draw(
    traces: Sequence[Trace], models: ModelColumns, events: Sequence[str], target: Hashable, footnote: str
) -> canvas.Figure:
    fans = _fans(models)
    keys = _keys(models, fans) if models.names else []
    keys += [(canvas.line_key(**_mark_style(i)), shortened(name, 40)) for i, name in enumerate(events)]
    figure, panels = with_actuals(traces, keys, target, footnote)
    for (axes, x), trace in zip(panels, traces, strict=True):
        if len(trace.at):
            _shade(axes, x, trace)
            _forecasts(axes, x[trace.at], trace, models, fans)
        _mark(axes, x, trace, events)
    return figure


def with_actuals(
    traces: Sequence[Trace], keys: list[tuple[Any, str]], target: Hashable, footnote: str
) -> tuple[canvas.Figure, list[tuple[Any, Floats]]]:
    """A figure with a legend and a panel for each series. Each panel comes with the place of each period on it."""
    across = 1 if len(traces) == 1 else 2 if len(traces) <= 12 else 3
    key_rows = canvas.legend_rows(keys, WIDTH)
    figure, grid = canvas.grid(len(traces), across, WIDTH, 3.6 if across == 1 else 2.3, 0.25 * key_rows + 0.2)
    panels = []
    for axes, trace in zip(grid, traces, strict=True):
        title = _title(trace.ids or (target,), 105 // across)
        axes.set_title(title, loc="left", color=INK, fontsize=10, fontweight="bold", **canvas.LITERAL)
        canvas.value_axis(axes.yaxis)
        x = canvas.time_axis(axes, trace.time_type, trace.ticks)
        line(axes, with_gaps(x, trace.runs), with_gaps(trace.actual, trace.runs), "actual", zorder=3, **ACTUAL_STYLE)
        axes.margins(x=0 if len(trace.at) else 0.01)
        panels.append((axes, x))
    if keys:
        canvas.legend(figure, keys, key_rows)
    if footnote:
        figure.supxlabel(footnote, x=0.99, horizontalalignment="right", color=MUTED, fontsize=9)
    return figure, panels


def _title(ids: tuple[Any, ...], width: int) -> str:
    """On up to two lines."""
    title = series_title(ids, 2 * width)
    lines = textwrap.wrap(title, width)
    return "\n".join(lines if len(lines) <= 2 else [title[:width], title[width:]])


def _opacity(fans: Sequence[_Fan]) -> float:
    """Bands pile up, so each is fainter where there are many."""
    return 0.24 / math.sqrt(max(sum(len(fan.levels) for fan in fans), 1))


def line(axes: Any, x: Floats, y: Floats, label: object, **style: Any) -> None:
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


def _mark_style(column: int) -> dict[str, Any]:
    return {"color": COLOURS[-1 - column % len(COLOURS)], "linestyle": "", "marker": "|", "markersize": 6}


def _mark(axes: Any, x: Floats, trace: Trace, columns: Sequence[str]) -> None:
    """A row of ticks along the bottom for each column of events. Labels are spelled out where they are few."""
    place = {"transform": axes.get_xaxis_transform()}
    for i, (column, names) in enumerate(zip(columns, trace.events, strict=True)):
        at = np.flatnonzero(names.notna())
        axes.plot(x[at], np.full(len(at), 0.03 + 0.05 * (i % 6)), label=column, **_mark_style(i), **place)
        firsts = at[run_starts(at - np.arange(len(at)), pd.factorize(names)[0][at])]
        for t in firsts if len(firsts) <= _MOST_NAMES and set(names[at]) != {column} else ():
            style = {"rotation": 90, "fontsize": 7, "color": MUTED, "ha": "right", "va": "top"}
            axes.text(x[t], 0.98, shortened(names[t], 24), **style, **place, **canvas.LITERAL)


def _forecasts(axes: Any, x: Floats, trace: Trace, models: ModelColumns, fans: Sequence[_Fan]) -> None:
    x = with_gaps(x, trace.strokes)
    for i, (name, fan) in enumerate(zip(models.names, fans, strict=True)):
        style, forecast = model_style(i), trace.forecast[i]
        if name in models.points:
            line(axes, x, with_gaps(forecast.point, trace.strokes), name, zorder=4, **style)
        for p in fan.lone:
            y = with_gaps(forecast.quantile(p), trace.strokes)
            line(axes, x, y, f"{name}, {percent(p)}%", zorder=4, **style | {"linewidth": _THIN})
        for level in reversed(fan.levels):
            low, high = (with_gaps(each, trace.strokes) for each in forecast.interval(level))
            band = {"color": style["color"], "alpha": _opacity(fans), "zorder": 2}
            axes.fill_between(x, low, high, linewidth=0, **band)
            if (alone := isolated(high - low)).any():
                axes.vlines(x[alone], low[alone], high[alone], linewidth=5, **band)


def _keys(models: ModelColumns, fans: Sequence[_Fan]) -> list[tuple[Any, str]]:
    keys = [(canvas.line_key(**ACTUAL_STYLE), "actual")]
    for i, (name, fan) in enumerate(zip(models.names, fans, strict=True)):
        style = model_style(i) | ({} if name in models.points else {"linewidth": _THIN})
        only_bands = name not in models.points and fan.levels
        key = canvas.area_key(color=style["color"], alpha=0.5) if only_bands else canvas.line_key(**style)
        keys.append((key, shortened(name, 40)))
    colour = COLOURS[0] if len(models.names) == 1 else "black"
    levels = sorted({level for fan in fans for level in fan.levels})
    for i in np.linspace(0, len(levels) - 1, min(len(levels), MOST_KEYS)).round().astype(int):
        # A band lies on top of all the wider ones.
        opacity = 1 - (1 - _opacity(fans)) ** (len(levels) - i)
        keys.append((canvas.area_key(color=colour, alpha=opacity), f"{levels[i]:g}% interval"))
    if lone := [f"{percent(p)}%" for p in sorted({p for fan in fans for p in fan.lone})]:
        named = ", ".join(lone) if len(lone) <= MOST_KEYS else f"{lone[0]} to {lone[-1]}"
        keys.append((canvas.line_key(color=colour, linewidth=_THIN), f"{named} quantile{'s' * (len(lone) > 1)}"))
    return [*keys, (canvas.area_key(color=SHADE), "forecast period")]
