"""Rows of forecasts, matched to the series and periods of the data."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..calendars.base import Calendar
from ..calendars.timeline import Timeline
from ..panel.panel import Panel
from ..panel.schema import Schema
from ..runtime import threads
from ..runtime.caching import cached_property
from ..runtime.errors import DataError
from ..runtime.jit import Floats, Ints
from ..runtime.limits import MAX_PERIODS
from ..runtime.sums import offsets_of
from .predictions import Predictions


@dataclass(frozen=True)
class Aligned:
    """Predictions, with the history of each of their series. One that the data lacks has an empty history."""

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
    def offsets(self) -> Ints:
        """Where each series' origins begin."""
        return offsets_of(np.bincount(self.predictions.series, minlength=len(self.starts)))

    @cached_property
    def cutoffs(self) -> Ints | None:
        """By origin. Without a column of them, the last period that it may see."""
        if self.timeline is None or not (self.predictions.cutoffs is None or self.predictions.made_on):
            return self.predictions.cutoffs
        return self.timeline.ticks(self.predictions.series, self.stops - 1)

    def cutoffs_inside_periods(self) -> Ints:
        """By series: how many cutoffs are neither the time of a period nor the last day of one."""
        read, timeline = self.predictions, self.timeline
        if timeline is None or read.cutoffs is None or read.made_on:
            return read.series[:0]
        odd = np.flatnonzero(timeline.ticks(read.series, self.stops - 1) < read.cutoffs)
        series, next_day = read.series[odd], read.cutoffs[odd] + read.time_type.per_day
        return np.bincount(series[timeline.last_ended(series, next_day) + 1 < self.stops[odd]])

    @property
    def last_step(self) -> int:
        """The furthest step forecast. Without a calendar, the most rows of any origin."""
        return int((np.diff(self.predictions.offsets) if self.timeline is None else self.steps).max(initial=1))

    @cached_property
    def actuals(self) -> Floats:
        """By row: what the data holds there, or NaN."""
        read = self.predictions
        actuals, sizes = np.full(len(self.steps), np.nan), np.diff(read.offsets)

        def look_up(origins: slice) -> None:
            rows, series = read.rows_of(origins), read.series[origins]
            periods = np.repeat(self.stops[origins] - 1, sizes[origins]) + self.steps[rows]
            at = np.repeat(self.starts[series], sizes[origins]) + periods
            inside = (periods >= 0) & (at < np.repeat(self.ends[series], sizes[origins]))
            np.copyto(actuals[rows], self.values.take(at, mode="clip"), where=inside)

        if len(self.values):
            threads.run(look_up, threads.balanced(sizes, threads.PIECE // 8))
        return actuals

    @cached_property
    def best_actuals(self) -> Floats:
        """By row: the predictions' own or else the data's, so that blanking an actual hides no row."""
        if (stated := self.predictions.actuals) is None:
            return self.actuals
        return np.where(np.isnan(stated), self.actuals, stated) if np.isnan(stated).any() else stated

    @cached_property
    def scored(self) -> np.ndarray:
        """By origin: whether any of its rows has an actual."""
        return np.logical_or.reduceat(np.isfinite(self.best_actuals), self.predictions.offsets[:-1])

    @cached_property
    def before_history(self) -> np.ndarray:
        """By origin: whether it lies before the first observation of a series that the data has."""
        return (self.stops <= 0) & (self.in_data[self.predictions.series] >= 0)


def no_shared_series(schema: Schema) -> DataError:
    return DataError(
        "None of the series in predictions is in data: it has no row for any series of data.",
        f"Check that {list(schema.ids)} match, in type too.",
    )


def align(predictions: Predictions, panel: Panel | None, calendar: Calendar | None) -> Aligned:
    count, origins = len(predictions.groups.keys), len(predictions.series)
    starts, ends = np.zeros((2, count), dtype=np.int64)
    in_data = np.full(count, -1) if panel is None else panel.keys.find(predictions.groups.keys)
    values = np.empty(0) if panel is None else panel.values
    if calendar is None:
        steps = np.ones_like(predictions.ticks)
        return Aligned(predictions, values, starts, ends, in_data, None, np.zeros(origins, np.int64), steps)

    heads = predictions.ticks[predictions.offsets[:-1]]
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
    elif predictions.made_on:
        stops = timeline.last_ended(predictions.series, predictions.cutoffs) + 1
    else:
        stops = timeline.floor(predictions.series, predictions.cutoffs) + 1
    return Aligned(predictions, values, starts, ends, in_data, timeline, stops, _steps(predictions, timeline, stops))


def _steps(predictions: Predictions, timeline: Timeline, stops: Ints) -> Ints:
    steps, sizes = np.empty_like(predictions.ticks), np.diff(predictions.offsets)

    def count(origins: slice) -> None:
        rows = predictions.rows_of(origins)
        periods, fit = timeline.find(np.repeat(predictions.series[origins], sizes[origins]), predictions.ticks[rows])
        steps[rows] = periods - np.repeat(stops[origins] - 1, sizes[origins])
        if not fit.all():
            raise DataError(
                f"predictions has a row for {predictions.place(rows.start + int(fit.argmin()))}, which is not "
                f"one of that series' periods in column {predictions.time_type.name!r}.",
                "Give both the same dates.",
            )
        if predictions.made_on and (past := steps[rows] < 1).any():
            raise DataError(
                f"predictions has a row for {predictions.place(rows.start + int(past.argmax()))}, a period that had "
                "ended before the day on which it was made.",
                "Drop such rows. A week is taken to end on its date, unless that is a Monday.",
            )
        odd = (steps[rows] < 1) | (steps[rows] > MAX_PERIODS)
        if odd.any():
            raise DataError(
                f"predictions has a row for {predictions.place(rows.start + int(odd.argmax()))}, which is not "
                f"between 1 and {MAX_PERIODS:,} periods after its cutoff.",
                "Look for a mistyped date.",
            )

    threads.run(count, threads.balanced(sizes, threads.PIECE // 8))
    return steps
