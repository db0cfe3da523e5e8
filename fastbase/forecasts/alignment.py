"""Rows of forecasts, matched to the series and periods of the data."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..backtesting.schedule import Schedule
from ..calendars.base import Calendar
from ..calendars.timeline import Timeline
from ..panel.panel import Panel
from ..runtime import threads
from ..runtime.errors import DataError
from ..runtime.jit import Floats, Ints
from ..runtime.limits import MAX_PERIODS
from ..runtime.sums import offsets_of
from .predictions import Predictions


@dataclass(frozen=True)
class Aligned:
    """Series are those of the predictions. One that the data lacks has an empty history."""

    predictions: Predictions
    values: Floats
    starts: Ints
    ends: Ints
    in_data: Ints
    """Each series' position in the panel, or -1."""
    timeline: Timeline | None
    stops: Ints
    """By origin: the periods before it. Zero or less if it lies before the series' first observation."""
    steps: Ints
    """By row, from 1. Without a calendar they are unknown, and all 1."""

    @cached_property
    def first(self) -> Ints:
        """Each series' bounds among the origins."""
        return offsets_of(np.bincount(self.predictions.series, minlength=len(self.starts)))

    @cached_property
    def cutoffs(self) -> Ints | None:
        """By origin. Without a column of them, the period before the first forecast."""
        if self.predictions.cutoffs is not None or self.timeline is None:
            return self.predictions.cutoffs
        return self.timeline.ticks(self.predictions.series, self.stops - 1)

    def schedule(self, reach: tuple[int, int], windows: Ints | None = None) -> Schedule:
        """The same origins, for models that forecast from step ``reach[0]`` to step ``reach[1]``."""

        def locate(series: Ints, rank: Ints) -> tuple[Ints, Ints]:
            origins = self.first[series] + rank
            return np.maximum(self.stops[origins], 0), rank if windows is None else windows[origins]

        h, lead = reach[1] - reach[0] + 1, reach[0] - 1
        return Schedule(self.values, self.starts, self.ends, np.diff(self.first), locate, h, lead)

    def actuals(self, origins: slice) -> Floats:
        """What the data holds for the rows of these origins."""
        bounds = self.predictions.bounds[origins.start : origins.stop + 1]
        series, sizes = self.predictions.series[origins], np.diff(bounds)
        starts = self.starts[series]
        at = np.repeat(starts + self.stops[origins] - 1, sizes) + self.steps[bounds[0] : bounds[-1]]
        inside = (at >= np.repeat(starts, sizes)) & (at < np.repeat(self.ends[series], sizes))
        return np.where(inside, self.values.take(at, mode="clip") if len(self.values) else np.nan, np.nan)


def align(predictions: Predictions, panel: Panel | None, calendar: Calendar | None) -> Aligned:
    count, origins = len(predictions.groups.keys), len(predictions.series)
    starts, ends = np.zeros((2, count), dtype=np.int64)
    in_data = np.full(count, -1) if panel is None else panel.keys.find(predictions.groups.keys)
    values = np.empty(0) if panel is None else panel.values
    if calendar is None:
        steps = np.ones_like(predictions.ticks)
        return Aligned(predictions, values, starts, ends, in_data, None, np.zeros(origins, np.int64), steps)

    heads = predictions.ticks[predictions.bounds[:-1]]
    positions, anchors = calendar.locate(heads[np.searchsorted(predictions.series, np.arange(count))])
    stamps = None
    if panel is not None:
        known, own = in_data >= 0, in_data[in_data >= 0]
        starts[known], ends[known] = panel.starts[own], panel.ends[own]
        positions[known], anchors[known] = panel.timeline.positions[own], panel.timeline.anchors[own]
        stamps = None if panel.timeline.stamps is None else (panel.timeline.stamps[0], starts, ends)
    timeline = Timeline(calendar, positions, anchors, stamps)
    if predictions.cutoffs is None:
        stops = timeline.find(predictions.series, heads)[0]
    else:
        stops = timeline.floor(predictions.series, predictions.cutoffs) + 1
    return Aligned(predictions, values, starts, ends, in_data, timeline, stops, _steps(predictions, timeline, stops))


def _steps(predictions: Predictions, timeline: Timeline, stops: Ints) -> Ints:
    steps, sizes = np.empty_like(predictions.ticks), np.diff(predictions.bounds)

    def count(origins: slice) -> None:
        rows = slice(predictions.bounds[origins.start], predictions.bounds[origins.stop])
        periods, fit = timeline.find(np.repeat(predictions.series[origins], sizes[origins]), predictions.ticks[rows])
        steps[rows] = periods - np.repeat(stops[origins] - 1, sizes[origins])
        if not fit.all():
            raise DataError(
                f"predictions has a row for {predictions.place(rows.start + int(fit.argmin()))}, which is not "
                f"one of that series' periods in column {predictions.time_type.name!r}. Give both the same dates."
            )
        odd = (steps[rows] < 1) | (steps[rows] > MAX_PERIODS)
        if odd.any():
            raise DataError(
                f"predictions has a row for {predictions.place(rows.start + int(odd.argmax()))}, which is not "
                f"between 1 and {MAX_PERIODS:,} periods after its cutoff. Look for a mistyped date."
            )

    threads.run(count, threads.balanced(sizes, threads.PIECE // 8))
    return steps
