"""The charts of a comparison's page. Each has a bounded number of marks."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd

from ..comparison.verdict import SummaryRow
from ..frames.time import time_types
from ..runtime.errors import counted
from ..runtime.jit import Floats
from .style import WORST_SHOWN, skill_text, with_gaps
from .svg import Chart, Scale, round_step, tick_labels
from .traces import Trace

MOST_POINTS = 60
MOST_BINS = 24
LEAST_HISTORY = 24
MOST_PERIODS = 400


def _percents(ticks: Sequence[float]) -> list[str]:
    labels = tick_labels([100 * each for each in ticks])
    return [f"{'+' if tick > 0 else ''}{label}%" for tick, label in zip(ticks, labels, strict=True)]


def skill_bars(summary: Sequence[SummaryRow]) -> list[str]:
    """For each row, its skill as a bar and its interval as a whisker, all on one scale."""
    figures = np.maximum([(each.skill, each.skill_lo, each.skill_hi) for each in summary], WORST_SHOWN)
    scale, bars = Scale.around(np.append(figures, 0), margin=0.01), []
    for each, (skill, low, high) in zip(summary, figures, strict=True):
        chart = Chart(scale, Scale(0, 1))
        if not math.isnan(skill):
            kind = "rival" if each.baseline else "won" if skill > 0 else "lost"
            chart.box((0, skill), (0.25, 0.75), kind)
        if each.skill < WORST_SHOWN:
            chart.box((0.97 * skill, 0.95 * skill), None, "cut")
        if high > low:
            chart.segment((low, high), (0.5, 0.5), "whisker")
            for end in (low, high):
                if end > WORST_SHOWN:
                    chart.segment((end, end), (0.35, 0.65), "whisker")
        chart.upright(0, "zero")
        bars.append(chart.markup("bar", f"Skill {skill_text(each.skill)}"))
    return bars


def groups_per_point(groups: int) -> int:
    return math.ceil(groups / MOST_POINTS)


def skill_by_step(skills: pd.DataFrame, rows: pd.DataFrame) -> str:
    """From the skills and the rows scored, each with a row per step, the step in the index, and a column per model."""
    chart = _skill_lines(skills.index.to_numpy(np.float64), skills, rows)
    for step in chart.x.ticks(most=12 if chart.x.high < 100 else 6, least_step=1):
        chart.x_label(step, f"{step:,.0f}")
    return chart.markup("tall", "Skill by the number of periods ahead")


def skill_by_window(skills: pd.DataFrame, rows: pd.DataFrame) -> str:
    """The same with a row per cutoff, in order. They are evenly spaced."""
    chart = _skill_lines(np.arange(len(skills), dtype=np.float64), skills, rows)
    time_type, ticks = time_types.read(pd.Series(skills.index), None, spelled=False)
    first, last = _time_labels(time_type, ticks[[0, -1]])
    chart.x_label(chart.x.low, first, "start")
    chart.x_label(chart.x.high, last, "end")
    return chart.markup("tall", f"Skill by window, with cutoffs from {first} to {last}")


def _skill_lines(places: Floats, skills: pd.DataFrame, rows: pd.DataFrame) -> Chart:
    """A line for each model. Where there are too many places, neighbours are averaged by their rows."""
    point = np.arange(len(places)) // groups_per_point(len(places))
    x = np.bincount(point, places) / np.bincount(point)
    weights = rows.where(skills.notna(), 0)
    means = (skills * weights).groupby(point).sum() / weights.groupby(point).sum()
    y = with_gaps(means.to_numpy(np.float64))
    shown = np.maximum(y, WORST_SHOWN)

    # At least 1% high, or a tie with the baseline would be drawn as a wild line of rounding errors.
    y_scale = Scale.around(np.append(shown, [0, 0.01]), margin=0.1)
    chart = Chart(Scale.around(places, margin=0.02), y_scale)
    chart.y_axis(y_scale.ticks(), _percents(y_scale.ticks()))
    chart.across(0, "zero")
    for i in reversed(range(y.shape[1])):
        chart.line(x, shown[:, i], f"model-{i}", dotted=len(x) <= MOST_POINTS // 2)
        for at in np.flatnonzero(y[:, i] < WORST_SHOWN):
            chart.ring(x[at], WORST_SHOWN, f"model-{i}", skill_text(y[at, i]))
    return chart


def skill_bins(skills: Floats) -> tuple[Floats, np.ndarray]:
    """Round edges, zero among them, and the counts between. The outermost bins also hold what lies beyond."""
    low, high = np.quantile(np.maximum(skills, WORST_SHOWN), [0.01, 0.99], method="nearest")
    width = round_step(max(max(high, 0) - min(low, 0), 0.01) / MOST_BINS)
    first, last = min(math.floor(low / width), -1), max(math.ceil(high / width), 1)
    bins = np.floor(np.clip(skills / width, first, last - 1)).astype(np.int64) - first
    return np.arange(first, last + 1) * width, np.bincount(bins, minlength=last - first)


def skill_spread(skills: Floats) -> str:
    edges, counts = skill_bins(skills)
    x, y = Scale(edges[0], edges[-1]), Scale(0, 1.08 * counts.max())
    chart, width = Chart(x, y), edges[1] - edges[0]
    chart.y_axis(y.ticks(least_step=1), tick_labels(y.ticks(least_step=1)))
    for i in np.flatnonzero(counts):
        low = min(edges[0], skills.min()) if i == 0 else edges[i]
        high = max(edges[-1], skills.max()) if i == len(counts) - 1 else edges[i + 1]
        hint = f"{counted(counts[i], 'series')} from {skill_text(low)} to {skill_text(high)}"
        sides = (edges[i] + width / 20, edges[i + 1] - width / 20)
        chart.box(sides, (0, counts[i]), "won" if edges[i] >= 0 else "lost", hint)
    chart.upright(0, "zero")
    ticks = Scale.around(edges, margin=1e-6).ticks(most=6)
    for tick, label in zip(ticks, _percents(ticks), strict=True):
        chart.x_label(tick, label)
    return chart.markup("tall", "The number of series at each level of skill")


def series_chart(trace: Trace, model: int, baseline: int, kind: str) -> str:
    """The actuals, and the forecasts of two of the trace's models. ``kind`` is the style class of ``model``."""
    # The chart is small, so the forecasts get half of it.
    begin, end = trace.periods[trace.at.min()], trace.periods[-1] + 1
    shown = trace.periods >= max(begin - max(end - begin, LEAST_HISTORY), end - MOST_PERIODS)
    first, last = int(trace.ticks[shown][0]), int(trace.ticks[-1])
    # Counted from the first, since a float cannot tell large ticks apart.
    times, rows = (trace.ticks - first).astype(np.float64), shown[trace.at]
    past, ahead, windows = times[shown], times[trace.at[rows]], trace.strokes[rows]
    actual = with_gaps(trace.actual[shown])
    forecast = trace.forecast[:, rows]
    # A model without a point forecast is shown by its outermost quantiles, and so is the baseline beside it.
    by_quantiles = forecast.probabilities and np.isnan(forecast.point[model]).all()
    layers = forecast.quantiles[:: max(len(forecast.quantiles) - 1, 1)] if by_quantiles else [forecast.point]
    theirs, own = ([with_gaps(layer[each], windows) for layer in layers] for each in (baseline, model))
    x, y = Scale.around([0, last - first], margin=0.01), Scale.around(np.concatenate([actual, *theirs, *own]))
    chart = Chart(x, y)
    chart.box((past[past < ahead.min()].max(initial=0), x.high), None, "tested")
    chart.y_axis(y.ticks(), tick_labels(y.ticks()))
    for lines, style in ((theirs, "baseline"), (own, kind)):
        for line in lines:
            chart.line(with_gaps(ahead, windows), line, style)
    chart.line(with_gaps(past, trace.runs[shown]), with_gaps(actual, trace.runs[shown]), "actual")
    start, end = _time_labels(trace.time_type, np.array([first, last]))
    chart.x_label(x.low, start, "start")
    chart.x_label(x.high, end, "end")
    return chart.markup("small", f"Actuals and forecasts from {start} to {end}")


def _time_labels(time_type: time_types.TimeType, ticks: np.ndarray) -> list[str]:
    """As a clock on the wall shows them, with no more digits than they need."""
    if time_type.kind != "date":
        return [time_type.show(tick) for tick in ticks]
    times = time_type.wall(ticks.astype(np.int64)).view(f"M8[{time_type.unit}]")
    return [text.replace("T", " ") for text in np.datetime_as_string(times, unit="auto")]
