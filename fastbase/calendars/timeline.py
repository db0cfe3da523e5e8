"""Where each series lies on the calendar: from its periods to times, and back."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..runtime.jit import Ints
from ..runtime.sums import all_equal
from .base import Calendar
from .time_types import NULL, by_table


@dataclass(frozen=True)
class Timeline:
    """Period 0 of series ``s`` is at the calendar's position ``positions[s]``, with the anchor ``anchors[s]``."""

    calendar: Calendar
    positions: Ints
    anchors: Ints
    stamps: tuple[np.ndarray, Ints, Ints] | None = None
    """If the calendar is not ``exact``: the rows' own ticks by period, and where each series starts and ends there."""

    def ticks(self, series: Ints, periods: Ints, count: int = 1) -> Ints:
        """The ticks of ``count`` periods of each ``series[i]``, from ``periods[i]`` on, in one flat array."""
        step = self.calendar.step
        if periods.size and (int(periods.max()) + count) * step > 1 << 60:
            self.calendar.time_type.check_range(0, np.inf)
        positions, anchors = self.positions[series] + periods * step, self.anchors[series]
        ahead = np.arange(count) * step
        # Most origins share their dates, so each run of dates is worked out once.
        if not all_equal(anchors):
            ticks = self.calendar.ticks(positions[:, None] + ahead, anchors[:, None])
        elif all_equal(positions):
            ticks = self.calendar.ticks(positions[:1, None] + ahead, anchors[:1, None]).repeat(len(series), axis=0)
        else:
            ticks = by_table(lambda each: self.calendar.ticks(each[:, None] + ahead, anchors[:1, None]), positions)
        if self.stamps is not None:
            stamps, starts, ends = self.stamps
            wanted = periods[:, None] + np.arange(count)
            inside = (wanted >= 0) & (wanted < (ends - starts)[series, None])
            own = stamps[(starts[series, None] + wanted)[inside]].astype(np.int64)
            ticks[inside] = np.where(own == NULL, ticks[inside], own)
        return ticks.ravel()

    def floor(self, series: Ints, ticks: Ints | int) -> Ints:
        """The last period of each series at or before its tick."""
        calendar = self.calendar
        ticks = np.atleast_1d(np.asarray(ticks, dtype=np.int64))
        periods = (calendar.locate(ticks)[0] - self.positions[series]) // calendar.step
        dates = calendar.ticks(self.positions[series] + periods * calendar.step, self.anchors[series])
        if self.stamps is not None:
            dates = np.minimum(dates, self.ticks(series, periods))
        return periods - (dates > ticks)

    def last_ended(self, series: Ints, ticks: Ints) -> Ints:
        """The last period of each series that was over at its tick."""
        periods = self.floor(series, ticks) - 1
        late = np.flatnonzero(self.calendar.dated_by_last_day(self.positions[series], self.anchors[series]))
        if len(late):
            time_type = self.calendar.time_type
            midnights = time_type.from_wall(time_type.wall(ticks[late]) // time_type.per_day * time_type.per_day)
            periods[late] = self.floor(series[late], midnights - 1)
        return periods

    def find(self, series: Ints, ticks: Ints) -> tuple[Ints, np.ndarray]:
        """The period of each tick in its series, and whether it is one of that series' times at all."""
        calendar = self.calendar
        positions, anchors = calendar.locate(ticks)
        positions = positions - self.positions[series]
        periods = positions // calendar.step
        fit = (periods * calendar.step == positions) & calendar.admits(ticks)
        unsure = np.flatnonzero(anchors != self.anchors[series])
        own = self.ticks(series[unsure], periods[unsure])
        fit[unsure] &= calendar.agree(own, calendar.locate(own)[1], ticks[unsure], anchors[unsure])
        return periods, fit
