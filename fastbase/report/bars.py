"""Draw rankings as bars, one group to a panel."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from . import canvas
from .rankings import Measure, Ranking
from .strokes import with_gaps
from .style import COLOURS, INK, MUTED, NEUTRAL, score_text, series_title, shortened, skill_text


def draw(measure: Measure, groups: Sequence[Ranking]) -> canvas.Figure:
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
