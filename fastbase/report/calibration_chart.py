"""Draw a calibration chart: a line for each model, and the diagonal on which it should lie."""

from __future__ import annotations

import numpy as np

from . import canvas
from .calibration import Curves
from .style import MUTED, NEUTRAL, counted, model_style, shortened

WIDTH = 6.0
"""In inches."""


def draw(curves: Curves) -> canvas.Figure:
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
