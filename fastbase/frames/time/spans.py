"""The periods in which other times fall: a date covers the hours of its day, and lies in its week or month."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import pandas as pd

from ...runtime.jit import Ints
from .calendars import BusinessDays, Calendar, Days, Timeline, weekday
from .listed import StatedCalendar
from .months import Months, month_and_day
from .opening import OpeningHours
from .time_types import TimeType

_NEVER = 1 << 40


class Spans(NamedTuple):
    """Time ``i`` covers the calendar's positions from ``begins[i]`` up to ``ends[i]``."""

    begins: Ints
    ends: Ints


def period_days(calendar: Calendar, tick: int) -> float:
    """About how long a period is, or 0 if the times are no dates."""
    if calendar.time_type.kind not in ("date", "period"):
        return 0.0
    if isinstance(calendar, Days | BusinessDays):
        return calendar.step
    if isinstance(calendar, OpeningHours):
        return calendar.size / calendar.time_type.per_day
    positions, anchors = calendar.locate(np.array([tick]))
    first, second = _instants(calendar.time_type, calendar.ticks(positions + np.array([0, calendar.step]), anchors))
    return float((second - first) / pd.Timedelta(days=1))


def _instants(time_type: TimeType, ticks: Ints) -> pd.DatetimeIndex:
    times = time_type.column(ticks)
    return pd.DatetimeIndex(times.dt.start_time if time_type.kind == "period" else times.tolist())


def first_positions(calendar: Calendar, positions: Ints, anchors: Ints) -> Ints:
    """Where periods begin. A week ends on its date unless that is a Monday, and a quarter if that ends a month."""
    is_weekly = isinstance(calendar, Days) and calendar.step % 7 == 0
    if calendar.step == 1:
        return positions
    at_end = weekday(positions) > 0 if is_weekly else calendar.dated_by_last_day(positions, anchors)
    return positions - (calendar.step - 1) * at_end


def spans_of(own: TimeType, times: Ints, calendar: Calendar, first: int) -> Spans:
    """Of distinct times of any type. ``first`` is a tick of the calendar."""
    time_type, length = calendar.time_type, period_days(calendar, first)
    line = Timeline(calendar, *calendar.locate(np.array([first])))

    def holding(ticks: np.ndarray) -> Ints:
        found = line.positions + line.floor(np.zeros(len(ticks), dtype=np.int64), ticks) * calendar.step
        if isinstance(calendar, StatedCalendar):
            found[time_type.wall(ticks) >= 2 * calendar.wall[-1] - calendar.wall[-2:][0]] = _NEVER
        return found

    def midnights(days: Ints) -> Ints:
        return time_type.ticks(pd.Series(days.view("M8[D]").astype("M8[s]"), name=own.name)).astype(np.int64)

    if length and own.kind == "period" and not own.per_day > 1:
        days, after = (_instants(own, times + each).to_numpy("M8[D]").view(np.int64) for each in (0, 1))
    elif length and own.per_day and not (own.wall(times) % own.per_day).any():
        after = (days := own.wall(times) // own.per_day) + 1
    else:
        ticks = time_type.ticks(own.column(times), floor=True).astype(np.int64)
        if length < 1 or not time_type.per_day:
            return Spans(found := holding(ticks), found + 1)
        after = (days := time_type.wall(ticks) // time_type.per_day) + 1
    if isinstance(calendar, Days):
        return Spans(days, after)
    if isinstance(calendar, Months):
        return Spans(month_and_day(days)[0], month_and_day(after - 1)[0] + 1)
    if length <= 1:  # A day without periods, such as a Sunday among business days, covers none.
        return Spans(holding(midnights(days) - 1) + 1, holding(midnights(after) - 1) + 1)
    return Spans(holding(midnights(days)), holding(midnights(after - 1)) + 1)
