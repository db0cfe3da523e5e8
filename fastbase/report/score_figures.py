"""Figures of scores: a leaderboard as bars, mean ranks with their intervals, and a calibration chart."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..frames.arrow import as_pandas
from ..frames.columns import as_floats
from ..frames.schema import has_column
from ..runtime.errors import ArgumentError, DataError
from . import canvas
from .calibration import Curves
from .rankings import MOST_MODELS, Measure, Ranking
from .style import (
    COLOURS,
    INK,
    MUTED,
    NEUTRAL,
    SHADE,
    counted,
    model_style,
    score_text,
    series_title,
    shortened,
    skill_text,
    with_gaps,
)


def draw_bars(measure: Measure, groups: Sequence[Ranking]) -> canvas.Figure:
    across, most = min(len(groups), 2), max(len(each.models) for each in groups)
    figure, axes = canvas.grid(len(groups), across, 7.5 if across == 1 else 11, 0.3 * most + 0.7, 0.3)
    heading = f"{shortened(measure.name, 40)} ({measure.direction})"
    figure.suptitle(heading, x=0.012, horizontalalignment="left", color=INK, fontweight="bold", **canvas.LITERAL)
    for each, ranking in zip(axes, groups, strict=True):
        rows, lengths = np.arange(len(ranking.models)), np.nan_to_num(with_gaps(ranking.scores))
        bars = each.barh(rows, lengths, height=0.66, color=np.where(ranking.best, COLOURS[0], NEUTRAL))
        labels = [(skill_text if measure.is_skill else score_text)(score) for score in ranking.scores]
        # On white, so that no rule strikes a number through.
        backing = {"facecolor": "white", "linewidth": 0, "pad": 1}
        each.bar_label(bars, labels, padding=4, color=INK, fontsize=9, bbox=backing)
        names = [shortened(name, 36 if across == 1 else 24) for name in ranking.models]
        each.set_yticks(rows, names, color=INK, fontsize=10, **canvas.LITERAL)
        each.set_ylim(most - 0.4, -0.6)
        canvas.value_axis(each.xaxis, percent=measure.is_skill)
        each.axvline(0, color=MUTED, linewidth=0.8)
        if measure.target:
            each.axvline(measure.target, color=INK, linewidth=1, linestyle="--")
        low, high = min(lengths.min(), 0), max(lengths.max(), measure.target or 0)
        room = 0.22 * (high - low) or 1
        each.set_xlim(low - room * (low < 0), high + room)
        if ranking.group:
            title = series_title((f"{name}: {value}" for name, value in ranking.group.items()), 40)
            each.set_title(title, loc="left", color=INK, fontsize=10, **canvas.LITERAL)
    return figure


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
