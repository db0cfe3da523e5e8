"""The periods in which a table's times fall: a date covers the hours of its day, and is a part of its week or month."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from ...runtime.caching import cached_property
from ...runtime.errors import Argument, DataError, Text
from ...runtime.jit import Floats, Ints
from ...runtime.sums import numbered
from ..metadata import Metadata
from ..time.calendars import BusinessDays, Calendar, Days, Timeline, weekday
from ..time.listed import StatedCalendar
from ..time.months import WOBBLE, Months, month_and_day
from ..time.opening import OpeningHours
from ..time.time_types import TimeType

WeekLabel = Literal["start", "end"]

ASK_FOR_WEEK_LABEL = Text(
    "Pass ",
    Argument("week_label", "start"),
    " or, if they end then, as in pandas' resample, ",
    Argument("week_label", "end"),
    ".",
)

_NEVER = 1 << 40
"""The position of a time after the end of a list of dates."""

_MARGIN = 14
"""The days around the data from which an event may still reach into it."""

_FIRST_DAY, _LAST_DAY = -719_000, 2_932_800
_FIRST_NANOSECOND_DAY, _LAST_NANOSECOND_DAY = -106_740, 106_740
"""The days since 1970 that a time column can hold: the years 1 to 9999, or 1677 to 2262."""


class Times(NamedTuple):
    """The distinct times of a column, ascending."""

    time_type: TimeType
    ticks: Ints


class Span(NamedTuple):
    """From ``firsts[i]`` to ``lasts[i]``, both included."""

    firsts: Ints
    lasts: Ints


@dataclass(frozen=True, eq=False)
class Periods:
    """The periods of a panel, and so many ``ahead`` of it."""

    metadata: Metadata
    ahead: int
    week_label: WeekLabel | None = None

    @property
    def calendar(self) -> Calendar:
        return self.metadata.calendar

    @cached_property
    def _ends(self) -> tuple[int, int]:
        """The positions of the first and the last row."""
        first, last = self.calendar.locate(np.array([self.metadata.first, self.metadata.last]))[0].tolist()
        return first, last

    @cached_property
    def line(self) -> Timeline:
        """That of a series which begins with the panel."""
        ticks = np.array([self.metadata.first])
        positions, anchors = self.calendar.locate(ticks)
        return Timeline(self.calendar, positions, self.calendar.anchors(ticks, np.array([0]), np.array([1]), anchors))

    @cached_property
    def days(self) -> float:
        """About how long a period is, or 0 if the times are no dates."""
        calendar = self.calendar
        if calendar.time_type.kind not in ("date", "period"):
            return 0.0
        if isinstance(calendar, Days | BusinessDays):
            return calendar.step
        if isinstance(calendar, OpeningHours):
            return calendar.size / calendar.time_type.per_day
        first, last = self._ends
        gaps = min(max((last - first) // calendar.step, 1), 5)
        ticks = self.line.ticks(np.array([0]), np.array([0]), gaps + 1)
        return float(np.median(np.diff(_instants(calendar.time_type, ticks)) / pd.Timedelta(days=1)))

    @property
    def _is_monthly(self) -> bool:
        has_months = isinstance(self.calendar, Months) or self.metadata.time_type.kind == "period"
        return has_months and 28 <= self.days <= 31

    @property
    def is_weekly(self) -> bool:
        return isinstance(self.calendar, Days) and self.calendar.step % 7 == 0

    def firsts(self, positions: Ints, anchors: Ints) -> Ints:
        """The position at which each period begins. A quarter that is dated by the end of a month ends then."""
        if self.calendar.step == 1:
            return positions
        if not self.is_weekly:
            ends_on_its_date = self.calendar.dated_by_last_day(positions, anchors)
        elif self.week_label is None:
            ends_on_its_date = weekday(positions) > 0
        else:
            ends_on_its_date = np.full(len(positions), self.week_label == "end")
        return np.where(ends_on_its_date, positions - (self.calendar.step - 1), positions)

    @cached_property
    def last(self) -> int:
        """The position at which the data's last period begins."""
        return int(self.firsts(*self.calendar.locate(np.array([self.metadata.last])))[0])

    def grain_of(self, columns: Sequence[Times]) -> Grain:
        """Days, unless the times are finer than those in data that is too, or are all the data's own dates."""
        if not self.days:
            return Grain(self, is_days=False)
        if self.days < 1:
            return Grain(self, is_days=all(map(_are_whole_days, columns)))
        if self.days > 1 and all(map(self._are_own_dates, columns)):
            return Grain(self, is_days=False)
        return self.by_day()

    def grain_as_fitted(self, columns: Sequence[Times], by_day: bool) -> Grain:
        """That of the table of a fit, of which a few rows could pass for a coarser one. Finer times are refused."""
        if by_day and self.days < 1:
            is_finer = not all(map(_are_whole_days, columns))
        else:
            is_finer = not by_day and self.days > 1 and not all(map(self._are_own_dates, columns))
        if is_finer:
            had = "whole days" if by_day else "the data's own dates"
            raise DataError(f"When the forecaster was fitted, the table had {had}, but now it has other times.")
        return self.by_day() if by_day else Grain(self, is_days=False)

    def by_day(self) -> Grain:
        """It must be known in which week a day lies. A week that is dated on a Monday begins then, as in ISO 8601."""
        if self.is_weekly and self.week_label is None and weekday(self._phases).any():
            raise DataError(
                f"The weeks in column {self.metadata.time_type.name!r} may begin or end on their dates, so it is "
                "unknown in which week a day falls.",
                ASK_FOR_WEEK_LABEL,
            )
        return Grain(self, is_days=True)

    @cached_property
    def _phases(self) -> Ints:
        """The remainders of the series' positions by the step. Weekly series may lie on different weekdays."""
        ticks = np.append(self.metadata.first_ticks.keys[0], self.metadata.first)
        return np.unique(self.calendar.locate(ticks)[0] % self.calendar.step)

    def _are_own_dates(self, times: Times) -> bool:
        days = self.days_of(times).firsts
        if times.time_type.kind == "period":
            return bool(times.time_type.dtype == self.metadata.time_type.dtype)
        days = days[(days >= self.day_range[0]) & (days <= self.day_range[1])]
        if self._is_monthly and _name_months(days):
            return True
        positions = self.dated_on(days)
        own_days = self.days_of(Times(self.metadata.time_type, self._ticks_at(positions))).firsts
        wobbles = isinstance(self.calendar, Months) and not self.calendar.uniform
        is_near = np.abs(days - own_days) <= (WOBBLE if wobbles else 0)
        return bool(is_near.all() and np.isin(positions % self.calendar.step, self._phases).all())

    def _ticks_at(self, positions: Ints) -> Ints:
        return self.calendar.ticks(np.where(positions == _NEVER, 0, positions), self.line.anchors)

    def dated_on(self, days: Ints) -> Ints:
        """The position that has each day as its date, if one has. A month's date may stray into the next month."""
        if isinstance(self.calendar, Months):
            return self.calendar.locate(self._midnights(days))[0]
        return self.positions_by_day.firsts[days - self.day_range[0]]

    def days_of(self, times: Times) -> Span:
        """Counted from 1970, on the data's clock."""
        own, ticks = times
        if own.kind == "period":
            starts = _instants(own, ticks).to_numpy("M8[D]").view(np.int64)
            following = _instants(own, ticks + 1).to_numpy("M8[D]").view(np.int64)
            return Span(starts, np.maximum(following - 1, starts))
        data = self.metadata.time_type
        if own.kind != "date" or (data.kind == "date" and not _are_whole_days(times)):
            own, ticks = data, data.ticks(own.column(ticks), floor=True).astype(np.int64)
        days = own.wall(ticks) // own.per_day
        return Span(days, days)

    @cached_property
    def day_range(self) -> tuple[int, int]:
        """The first and the last day that can matter to the call."""
        metadata = self.metadata
        first, last = self.days_of(Times(metadata.time_type, np.array([metadata.first, metadata.last]))).firsts.tolist()
        # Closed nights and weekends make periods lie further apart than they are long.
        periods = (self._ends[1] - self._ends[0]) // self.calendar.step
        apart = max(self.days, (last - first) / max(periods, 1))
        margin = math.ceil(2 * apart) + _MARGIN
        in_nanoseconds = metadata.time_type.unit == "ns"
        earliest = _FIRST_NANOSECOND_DAY if in_nanoseconds else _FIRST_DAY
        latest = _LAST_NANOSECOND_DAY if in_nanoseconds else _LAST_DAY
        return max(first - margin, earliest), min(last + math.ceil(2 * apart * self.ahead) + margin, latest)

    @cached_property
    def position_range(self) -> tuple[int, int]:
        """The same in positions."""
        first, last = self._ends
        return first - 2 * self.calendar.step, last + (self.ahead + 2) * self.calendar.step

    @cached_property
    def positions_by_day(self) -> Span:
        """For each day of ``day_range``. A day without periods, such as a Sunday among business days, covers none."""
        days = np.arange(self.day_range[0], self.day_range[1] + 1)
        if isinstance(self.calendar, Days):  # Its positions are the days, also where a period is a week.
            return Span(days, days)
        if isinstance(self.calendar, Months):
            months = month_and_day(days)[0]
            return Span(months, months)
        if not self.metadata.time_type.per_day:  # pandas' Periods of weeks or longer, or of business days.
            positions = self.holding(self._midnights(days))
            if self.positions_have_several_days:
                return Span(positions, positions)
            is_business_day = self.days_of(Times(self.metadata.time_type, self._ticks_at(positions))).firsts == days
            return Span(positions, np.where(is_business_day, positions, positions - 1))
        last_before_midnight = self.holding(self._midnights(np.append(days, days[-1] + 1)) - 1)
        at_end_of_day = last_before_midnight[1:]
        if self.positions_have_several_days:
            return Span(at_end_of_day, at_end_of_day)
        return Span(last_before_midnight[:-1] + 1, at_end_of_day)

    @property
    def positions_have_several_days(self) -> bool:
        """A period is ``step`` positions long."""
        return self.days / self.calendar.step > 1

    @cached_property
    def shares_by_day(self) -> Floats:
        """How much of its position each day of ``day_range`` is."""
        if not self.positions_have_several_days:
            return np.ones(len(self.positions_by_day.firsts))
        places = numbered(self.positions_by_day.firsts)[0]
        return 1 / np.bincount(places)[places]

    def holding(self, ticks: Ints) -> Ints:
        """The last position whose time is not after each tick."""
        calendar = self.calendar
        positions = calendar.locate(ticks)[0]
        positions = positions - (calendar.ticks(positions, self.line.anchors) > ticks)
        if isinstance(calendar, StatedCalendar):
            end = 2 * calendar.wall[-1] - calendar.wall[-2:][0]
            positions[calendar.time_type.wall(ticks) >= end] = _NEVER
        return positions

    def hours_at(self, positions: Ints) -> Ints:
        """The hour on the local clock."""
        time_type = self.metadata.time_type
        return time_type.wall(self._ticks_at(positions)) % time_type.per_day // (time_type.per_day // 24)

    def _midnights(self, days: Ints) -> Ints:
        time_type = self.metadata.time_type
        return time_type.ticks(pd.Series(days.view("M8[D]").astype("M8[s]"), name=time_type.name)).astype(np.int64)


@dataclass(frozen=True, eq=False)
class Grain:
    """The unit in which a table speaks. A *cell* is a day, or else a whole period, numbered by one of its positions."""

    periods: Periods
    is_days: bool

    @property
    def stride(self) -> int:
        """From one cell to the next."""
        return 1 if self.is_days else self.periods.calendar.step

    @property
    def cell_range(self) -> tuple[int, int]:
        """The first and the last cell that can matter to the call."""
        return self.periods.day_range if self.is_days else self.periods.position_range

    def cells(self, times: Times) -> Span:
        periods = self.periods
        if self.is_days:
            return periods.days_of(times)
        if periods.days > 1 and times.time_type.kind == "date":
            positions = periods.dated_on(np.clip(periods.days_of(times).firsts, *periods.day_range))
        else:
            ticks = periods.metadata.time_type.ticks(times.time_type.column(times.ticks), floor=True)
            positions = periods.holding(ticks.astype(np.int64))
        return Span(positions, positions)

    def positions(self, cells: Ints) -> Span:
        """Those that each cell covers. Cells beyond ``cell_range`` count as at its edge."""
        if not self.is_days:
            return Span(cells, cells)
        by_day = self.periods.positions_by_day
        places = cells - self.periods.day_range[0]
        firsts = by_day.firsts.take(places, mode="clip")
        return Span(firsts, firsts if by_day.lasts is by_day.firsts else by_day.lasts.take(places, mode="clip"))

    def begins(self, cells: Ints) -> Floats:
        """The position at which each cell begins. The 16th of a month of 30 days is half a position into it."""
        periods = self.periods
        if not self.is_days:
            return periods.firsts(cells, periods.line.anchors.repeat(len(cells))).astype(np.float64)
        firsts = self.positions(cells).firsts
        if not periods.positions_have_several_days:
            return firsts.astype(np.float64)
        first_days = periods.day_range[0] + np.searchsorted(periods.positions_by_day.firsts, firsts)
        return self.shares(cells) * (np.clip(cells, *periods.day_range) - first_days) + firsts

    def shares(self, cells: Ints) -> Floats:
        """How many positions each cell is worth at each one that it covers."""
        if not self.is_days:
            return np.full(len(cells), float(self.stride))
        return self.periods.shares_by_day.take(cells - self.periods.day_range[0], mode="clip")


def _name_months(days: Ints) -> bool:
    """Whether all are the first day of their months, or all the last. Either may stand for a month."""
    return any((month_and_day(days + later)[1] == 1).all() for later in (0, 1))


def _are_whole_days(times: Times) -> bool:
    time_type, ticks = times
    if time_type.kind == "period":
        return time_type.per_day <= 1
    return time_type.kind == "date" and not (time_type.wall(ticks) % time_type.per_day).any()


def _instants(time_type: TimeType, ticks: Ints) -> pd.DatetimeIndex:
    """When each begins, on the local clock."""
    if time_type.kind == "period":
        return pd.DatetimeIndex(time_type.column(ticks).dt.start_time)
    return pd.DatetimeIndex(time_type.wall(ticks).view(f"M8[{time_type.unit}]"))
