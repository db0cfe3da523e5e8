"""Hours and weekdays that a whole panel plainly skips, and the calendar of the hours that are left."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from ...runtime.caching import cached_property
from ...runtime.jit import Ints
from .calendars import BusinessDays, Calendar, Fixed, check_span, split, weekday
from .time_types import TimeType

_CHANCE = 0.05
"""Slots are skipped if gaps at random would leave one empty less often than this."""
_MOST_SLOTS = 86_400
"""In a day."""
_MOST_DAYS = 36_525
"""A longer span comes of a mistyped year, which time zones may not reach."""
_SINCE_MONDAY = int(weekday(np.array(0)))


@dataclass(frozen=True)
class OpeningHours(Calendar):
    """Times of the week on the local clock, on a grid of ``size`` ticks. A position counts those that are open."""

    size: int
    times: Ints = field(compare=False)
    """Ticks after midnight on Monday, ascending."""

    @cached_property
    def season_length(self) -> int:
        by_day = np.unique(np.unique(self.times // self.time_type.per_day, return_counts=True)[1])
        return int(by_day[0]) if len(by_day) == 1 else len(self.times)

    @property
    def long_season(self) -> int | None:
        return len(self.times) if len(self.times) > self.season_length else None

    def season_meant(self, season: int) -> int:
        days, rest = divmod(season * self.size, self.time_type.per_day)
        cycle, cycles = (len(self.times), days // 7) if days % 7 == 0 else (self.season_length, days)
        return season if rest or season in (self.season_length, len(self.times)) else cycle * cycles

    def freq(self, tick: int) -> str | int:
        return Fixed(self.time_type, 1, self.size).freq(tick)

    def _in_week(self, ticks: Ints) -> tuple[Ints, Ints]:
        day = self.time_type.per_day
        return split(self.time_type.wall(ticks) + _SINCE_MONDAY * day, 7 * day)

    def locate(self, ticks: Ints) -> tuple[Ints, Ints]:
        """A closed time has the position of the last open one."""
        weeks, times = self._in_week(ticks)
        return weeks * len(self.times) + np.searchsorted(self.times, times, side="right") - 1, np.zeros_like(ticks)

    def ticks(self, positions: Ints, anchors: Ints) -> Ints:
        (weeks, slots), day = split(positions + anchors, len(self.times)), self.time_type.per_day
        times = self.times[slots] - _SINCE_MONDAY * day
        check_span(self.time_type, weeks, 7 * day, times)
        return self.time_type.from_wall(weeks * 7 * day + times)

    def admits(self, ticks: Ints) -> np.ndarray:
        times = self._in_week(ticks)[1]
        return self.times.take(np.searchsorted(self.times, times), mode="clip") == times


def opening_hours(time_type: TimeType, ticks: Ints, skips: bool) -> OpeningHours | None:
    """The grid on the local clock that has these distinct times. With ``skips``, without what they plainly skip."""
    day = time_type.per_day
    if int(ticks[-1]) - int(ticks[0]) > _MOST_DAYS * day:
        return None
    wall = time_type.wall(ticks) + _SINCE_MONDAY * day
    size = int(np.gcd.reduce(np.append(np.diff(wall), day)))
    if np.diff(wall).min() <= 0 or day // size > _MOST_SLOTS:
        return None
    slots, per_day = wall // size, day // size
    is_open = np.ones(7 * per_day, dtype=bool)
    if skips:
        is_open = np.outer(_open(np.unique(slots // per_day), 7), _open(slots, per_day)).ravel()
        is_open &= _open(slots, 7 * per_day)
    calendar = OpeningHours(time_type, 1, size, np.flatnonzero(is_open) * size + wall[0] % size)
    return calendar if _survives_clock_changes(calendar, ticks[-1:]) else None


def opening_days(time_type: TimeType, days: Ints) -> BusinessDays | None:
    """The calendar without the weekdays that these distinct days plainly skip, if there are any."""
    is_open = _open(days + _SINCE_MONDAY, 7)
    return None if is_open.all() else BusinessDays(time_type, 1, "".join(map(str, is_open.astype(int))))


def _open(slots: Ints, cycle: int) -> np.ndarray:
    """Which places in a cycle these ascending slots use. All of them, if chance could have left the others empty."""
    seen = np.bincount(slots % cycle, minlength=cycle) > 0
    whole, rest = divmod(int(slots[-1] - slots[0]) + 1, cycle)
    passes = whole + ((np.arange(cycle) - slots[0]) % cycle < rest)
    if seen.all() or passes[~seen].min() < 2 or passes[~seen].sum() < 3:
        return np.ones(cycle, dtype=bool)
    missed = 1 - len(slots) / (passes[seen].sum() + 1)
    return seen | (cycle * missed ** passes[~seen].min() >= _CHANCE)


def _survives_clock_changes(calendar: OpeningHours, last: Ints) -> bool:
    """Whether the next year has no two open hours that daylight saving makes one."""
    time_type = calendar.time_type
    if time_type.tz is None:
        return True
    hour = time_type.per_day // 24
    hourly = OpeningHours(time_type, 1, hour, np.unique(calendar.times // hour) * hour)
    positions = hourly.locate(last)[0] + np.arange(53 * len(hourly.times))
    return bool(np.diff(hourly.ticks(positions, np.zeros_like(positions))).min() > 0)
