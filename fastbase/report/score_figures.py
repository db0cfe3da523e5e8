"""Figures of scores: a leaderboard as bars, mean ranks with their intervals, and a calibration chart."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..frames.arrow import as_pandas
from ..frames.columns import as_floats
from ..frames.schema import has_column
from ..runtime.errors import ArgumentError, DataError, counted
from . import canvas
from .calibration import Curves
from .rankings import MOST_MODELS, Measure, Ranking
from .style import (
    COLOURS,
    INK,
    MUTED,
    NEUTRAL,
    SHADE,
    WORST_SHOWN,
    model_style,
    score_text,
    series_title,
    shortened,
    skill_text,
    with_gaps,
)


def draw_bars(measure: Measure, groups: Sequence[Ranking]) -> canvas.Figure:
    across = min(len(groups), 2)
    most = max(len(each.models) for each in groups)
    width = 7.5 if across == 1 else 11
    keys = []
    if groups[0].yours is not None:
        keys.append((canvas.line_key(color=COLOURS[0], linewidth=6), "your model"))
        keys.append((canvas.line_key(color=NEUTRAL, linewidth=6), "baseline"))
    if groups[0].interval is not None:
        keys.append((canvas.line_key(color=INK, linewidth=1.2), "95% interval"))
    figure, panels = canvas.grid(len(groups), across, width, 0.3 * most + 0.7, 0.6 if keys else 0.3)
    heading = f"{shortened(measure.name, 40)} ({measure.direction})"
    figure.suptitle(heading, x=0.012, horizontalalignment="left", color=INK, fontweight="bold", **canvas.LITERAL)
    for axes, ranking in zip(panels, groups, strict=True):
        _draw_ranking(axes, measure, ranking, longest_name=36 if across == 1 else 24)
        axes.set_ylim(most - 0.4, -0.6)
    if keys:
        handles, labels = zip(*keys, strict=True)
        figure.legend(handles, labels, loc="outside lower center", ncols=len(keys), frameon=False, fontsize=9)
    return figure


def _draw_ranking(axes: Any, measure: Measure, ranking: Ranking, longest_name: int) -> None:
    rows = np.arange(len(ranking.models))
    lengths = np.nan_to_num(with_gaps(ranking.scores))
    stands_out = ranking.best if ranking.yours is None else ranking.yours
    bars = axes.barh(rows, lengths, height=0.66, color=np.where(stands_out, COLOURS[0], NEUTRAL))
    names = [shortened(name, longest_name) for name in ranking.models]
    axes.set_yticks(rows, names, color=INK, fontsize=10, **canvas.LITERAL)
    if ranking.yours is not None:
        for row in np.flatnonzero(ranking.yours):
            axes.get_yticklabels()[row].set_fontweight("bold")

    labels = [(skill_text if measure.is_skill else score_text)(score) for score in ranking.scores]
    # On white, so that no rule strikes a number through.
    lettering = {"color": INK, "fontsize": 9, "bbox": {"facecolor": "white", "linewidth": 0, "pad": 1}}
    if ranking.interval is None:
        axes.bar_label(bars, labels, padding=4, **lettering)
        left = min(lengths.min(), 0)
        right = max(lengths.max(), measure.target or 0)
        room = 0.22 * (right - left) or 1
        axes.set_xlim(left - room if left < 0 else 0, right + room)
    else:
        low, high = (with_gaps(each) for each in ranking.interval)
        axes.hlines(rows, low, high, colors=INK, linewidth=1.2)
        ends = np.fmax(np.maximum(lengths, 0), high)
        for label, end, row in zip(labels, ends, rows, strict=True):
            axes.annotate(label, (end, row), xytext=(6, 0), textcoords="offset points", va="center", **lettering)
        left = max(min(np.fmin(lengths, low).min(), 0), WORST_SHOWN)
        span = ends.max() - left or 1
        axes.set_xlim(left - 0.02 * span, ends.max() + 0.22 * span)

    canvas.value_axis(axes.xaxis, percent=measure.is_skill)
    axes.axvline(0, color=MUTED, linewidth=0.8)
    if measure.target:
        axes.axvline(measure.target, color=INK, linewidth=1, linestyle="--")
    if ranking.group:
        title = series_title((f"{name}: {value}" for name, value in ranking.group.items()), 40)
        axes.set_title(title, loc="left", color=INK, fontsize=10, **canvas.LITERAL)


_COLUMNS = ("mean_rank", "rank_lo", "rank_hi")


def draw_ranks(table: Any) -> canvas.Figure:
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


WIDTH = 6.0
"""In inches."""


def draw_calibration(curves: Curves) -> canvas.Figure:
    diagonal = {"color": NEUTRAL, "linewidth": 1, "linestyle": "--"}
    known = ~np.isnan(curves.shares)
    styles = {i: model_style(i) | {"marker": "o", "markersize": 4} for i, each in enumerate(known) if each.any()}
    keys = [(canvas.line_key(**style), shortened(curves.models[i], 40)) for i, style in styles.items()]
    keys.append((canvas.line_key(**diagonal), "calibrated"))
    key_rows = canvas.legend_rows(keys, WIDTH)
    figure, [axes] = canvas.grid(1, 1, WIDTH, WIDTH - 0.4, 0.25 * key_rows + 0.2)
    axes.plot([0, 1], [0, 1], label="calibrated", **diagonal)
    for i, style in styles.items():
        x, y = curves.probabilities[known[i]], curves.shares[i, known[i]]
        axes.plot(x, y, label=str(curves.models[i]), clip_on=False, zorder=3, **style)
    axes.set(xlim=(0, 1), ylim=(0, 1), aspect="equal")
    for axis in (axes.xaxis, axes.yaxis):
        canvas.value_axis(axis, percent=True)
    axes.set_xlabel("Probability of the quantile", color=MUTED, fontsize=9)
    axes.set_ylabel(f"Actuals at or below it, of {counted(curves.rows, 'row')}", color=MUTED, fontsize=9)
    canvas.legend(figure, keys, key_rows)
    return figure
