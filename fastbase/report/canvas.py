"""Matplotlib figures and axes in one style. This is the only module that imports Matplotlib."""

from __future__ import annotations

import io
import math
from typing import Any

import numpy as np
import pandas as pd

from ..frames.time.time_types import TimeType
from ..runtime.jit import Floats, Ints
from .style import INK, MUTED, NEUTRAL, RULE

try:
    from matplotlib import dates, figure, layout_engine, lines, patches, ticker
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        'Plots need Matplotlib. Install fastbase with its plot extra, as in pip install ".[plot]", '
        "or run pip install matplotlib.",
        name=error.name,
    ) from error

LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}
"""Properties of a text that is the user's, in which ``$`` and ``_`` mean nothing."""

_DURATIONS = {"days": "D", "hours": "h", "minutes": "m", "seconds": "s"}


class Figure(figure.Figure):
    """A figure that pyplot does not hold on to, so that a job leaks none and a notebook shows it once."""

    def _repr_png_(self) -> bytes:
        # A notebook learns to show ordinary figures only once pyplot has made one.
        buffer = io.BytesIO()
        self.savefig(buffer, format="png")
        return buffer.getvalue()

    def show(self, warn: bool = True) -> None:
        """Hand the figure to pyplot, and show it in a window."""
        from matplotlib import pyplot

        if self.canvas.manager is None or not pyplot.fignum_exists(self.canvas.manager.num):
            pyplot.figure(FigureClass=lambda **_: self)
        pyplot.show()


def grid(count: int, columns: int, width: float, height: float, extra: float) -> tuple[Figure, list[Any]]:
    """``count`` axes, each ``height`` inches high, in a figure with ``extra`` inches for what they share."""
    rows = math.ceil(count / columns)
    layout = layout_engine.ConstrainedLayoutEngine(w_pad=0.1, h_pad=0.08)
    made = Figure(figsize=(width, rows * height + extra), layout=layout, facecolor="white")
    axes = [made.add_subplot(rows, columns, i + 1, facecolor="white") for i in range(count)]
    for each in axes:
        each.spines[["top", "right", "left"]].set_visible(False)
        each.spines["bottom"].set_color(NEUTRAL)
        each.tick_params(color=NEUTRAL, labelcolor=MUTED, labelsize=9, left=False)
        each.grid(False)
        for axis in (each.xaxis, each.yaxis):
            axis.get_offset_text().set(color=MUTED, fontsize=9)
    return made, axes


def value_axis(axis: Any, percent: bool = False) -> None:
    axis.grid(True, color=RULE, linewidth=0.6)
    axis.axes.set_axisbelow(True)
    axis.set_major_locator(ticker.MaxNLocator(5, steps=[1, 2, 5, 10]))
    axis.get_major_formatter().set_useOffset(False)
    if percent:
        axis.set_major_formatter(ticker.PercentFormatter(1))


def time_axis(axes: Any, time_type: TimeType, ticks: Ints) -> Floats:
    """Make the x axis show this clock's times, and return the place of each tick on it."""
    axis = axes.xaxis
    if time_type.kind == "integer":
        axis.set_major_locator(ticker.MaxNLocator(6, integer=True, steps=[1, 2, 5, 10], min_n_ticks=1))
        axes.ticklabel_format(axis="x", style="plain", useOffset=False)
        return ticks.astype(np.float64)
    if time_type.kind == "duration":
        lengths = ticks.view(f"m8[{time_type.unit}]")
        counts = {name: lengths / np.array(1, f"m8[{unit}]") for name, unit in _DURATIONS.items()}
        name = next((name for name, each in counts.items() if len(each) and np.ptp(each) >= 3), "seconds")
        axes.set_xlabel(name, color=MUTED, fontsize=9)
        return counts[name]
    zone = pd.Timestamp(0, tz="UTC" if time_type.tz is None else time_type.tz).tzinfo
    axis.axis_date(zone)
    locator = dates.AutoDateLocator(zone, minticks=3, maxticks=8)
    axis.set_major_locator(locator)
    axis.set_major_formatter(dates.ConciseDateFormatter(locator, zone))
    if time_type.unit is None:  # Periods of a week or more stand at their first day.
        return dates.date2num(time_type.column(ticks).array.asfreq("D", "start").asi8.view("M8[D]"))
    return dates.date2num(ticks.view(f"M8[{time_type.unit}]"))


def line_key(**style: Any) -> Any:
    return lines.Line2D([], [], **style)


def area_key(**style: Any) -> Any:
    return patches.Patch(linewidth=0, **style)


def legend_rows(keys: list[tuple[Any, str]], width: float) -> int:
    """With as many entries to a row as fit, if all were as long as the longest."""
    room = max(int(width / (0.6 + 0.08 * max((len(label) for _, label in keys), default=0))), 1)
    return math.ceil(len(keys) / room)


def legend(made: Figure, keys: list[tuple[Any, str]], rows: int) -> None:
    handles, labels = zip(*keys, strict=True)
    across = math.ceil(len(keys) / rows)
    # The labels go in afterwards, since Matplotlib may drop one that starts with an underscore.
    box = made.legend(
        handles, ["label"] * len(keys), loc="outside upper center", ncols=across, frameon=False, fontsize=9
    )
    for text, label in zip(box.get_texts(), labels, strict=True):
        text.set(text=label, color=INK, **LITERAL)
