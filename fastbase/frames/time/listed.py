"""Calendars without a formula: a user's list of dates, or a pandas offset such as "SMS", whose dates pandas lists."""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from ...runtime.errors import Argument, ArgumentError, Code, DataError, Text
from ...runtime.jit import Ints
from ...runtime.limits import MAX_LISTED_DATES
from .calendars import Calendar, weekday

_SAMPLE = 60


@lru_cache(maxsize=8)
def _walk(offset: Any, start: pd.Timestamp, count: int) -> pd.DatetimeIndex:
    # pandas 2 cannot list a single date of some offsets.
    return pd.date_range(start, periods=max(count, 2), freq=offset, unit="us")


@dataclass(frozen=True)
class ListedCalendar(Calendar):
    """Position 0 is the first date of a list. Times before it are at -1."""

    @abstractmethod
    def _first(self, count: int) -> Ints:
        """At least this many dates, as wall-clock ticks, or else an error."""

    @abstractmethod
    def _reaching(self, wall: Ints) -> Ints:
        """The dates up to the last of these times at least, as far as there are any."""

    def locate(self, ticks: Ints) -> tuple[Ints, Ints]:
        wall = self.time_type.wall(ticks)
        return np.searchsorted(self._reaching(wall), wall, side="right") - 1, np.zeros_like(ticks)

    def ticks(self, positions: Ints, anchors: Ints) -> Ints:
        dates = self._first(max(int(positions.max(initial=0)) + 1, 1))
        before = dates[0] - (self.time_type.per_day or 1)
        return self.time_type.from_wall(np.where(positions < 0, before, dates[np.maximum(positions, 0)])) + anchors

    def admits(self, ticks: Ints) -> np.ndarray:
        wall = self.time_type.wall(ticks)
        dates = self._reaching(wall)
        listed = dates[np.searchsorted(dates, wall, side="right") - 1]
        admitted = listed == wall
        # A listed time that daylight saving skipped appears in the data as the moment at which the clocks jumped.
        admitted[~admitted] = self.time_type.from_wall(listed[~admitted]) == ticks[~admitted]
        return admitted


def _yearly_season(days: float) -> int:
    """The periods in a year, if periods of this mean length make a usual number of them."""
    return next((m for m in (52, 36, 26, 24, 13, 12, 4) if abs(days * m / 365.25 - 1) < 0.02), 1)


@dataclass(frozen=True)
class StatedCalendar(ListedCalendar):
    """The dates that ``freq`` lists."""

    wall: Ints = field(compare=False)

    @property
    def season_length(self) -> int | None:
        day = self.time_type.per_day
        if not day or len(self.wall) < 2:
            return None
        days, rows = np.unique(self.wall // day, return_counts=True)
        if len(days) < len(self.wall):
            return int(np.bincount(rows).argmax())
        return len(np.unique(weekday(days))) if np.median(np.diff(days)) == 1 else _yearly_season(np.diff(days).mean())

    def freq(self, tick: int) -> Code:
        return Code(f"[{len(self.wall):,} dates]", "FILE")

    def _reaching(self, wall: Ints) -> Ints:
        return self.wall

    def _first(self, count: int) -> Ints:
        if count > len(self.wall):
            last = self.time_type.show(self.time_type.from_wall(self.wall[-1:])[0])
            raise DataError(
                Text(
                    "The list in ", Argument("freq"), f" ends at {last}, {count - len(self.wall):,} period(s) too soon."
                ),
                "Add the dates of the periods to come.",
            )
        return self.wall


@dataclass(frozen=True)
class OffsetCalendar(ListedCalendar):
    """The dates of ``offset``, from ``origin`` on."""

    offset: Any = None
    origin: int = 0

    def check(self) -> None:
        """Refuse an offset that stands still, or that is finer than the column."""
        if not self._start < self._start + self.offset < self._start + self.offset + self.offset:
            raise ArgumentError(Text(Argument("freq"), f" must step forward in time, but is {self.offset!r}."))
        if self.time_type.unit == "D" and self._mean_days < 1:
            raise DataError(
                Text(Argument("freq", self.freq(0)), f" is finer than column {self.time_type.name!r} can hold.")
            )

    @property
    def _start(self) -> pd.Timestamp:
        wall = self.time_type.wall(np.array([self.origin])).view(f"M8[{self.time_type.unit}]")
        return pd.Timestamp(wall.astype("M8[us]")[0])

    @property
    def _mean_days(self) -> float:
        dates = _walk(self.offset, self._start, _SAMPLE + 1)
        return (dates[-1] - dates[0]) / pd.Timedelta(days=_SAMPLE)

    def _wall(self, count: int) -> Ints:
        """At least ``count`` dates, as wall-clock ticks. Those too late for the time column are left off."""
        years = count * self._mean_days / 365
        if count > MAX_LISTED_DATES or self._start.year + 1.3 * years > 9999:
            raise DataError(
                Text(
                    Argument("freq", self.offset.freqstr),
                    f" would have to list {count:,} dates from {self._start}, past the limit of "
                    f"{MAX_LISTED_DATES:,} or the year 9999.",
                ),
                Text("Lower ", Argument("h"), f", or look for a mistyped date in column {self.time_type.name!r}."),
            )
        # Rounded up, so that calls for similar counts share one cached list.
        grain = 1 << max(count.bit_length() - 3, 0)
        dates = _walk(self.offset, self._start, -(-count // grain) * grain).to_numpy()
        if self.time_type.unit == "ns":
            dates = dates[dates < np.datetime64("2262-04-10")]
        return dates.astype(f"M8[{self.time_type.unit}]").view(np.int64)

    @property
    def season_length(self) -> int:
        days = self._mean_days * self.step
        if isinstance(self.offset, pd.offsets.BusinessHour):
            per_day = int(_walk(self.offset, self._start, _SAMPLE).normalize().value_counts().max())
            return 1 if per_day % self.step else per_day // self.step
        return _yearly_season(days)

    def freq(self, tick: int) -> str:
        return str((self.offset * self.step).freqstr)

    def _reaching(self, wall: Ints) -> Ints:
        days = (int(wall.max(initial=self.origin)) - self.origin) / self.time_type.per_day
        count = int(days / self._mean_days) + 2
        while len(dates := self._wall(count)) >= count and dates[-1] < wall.max(initial=dates[-1]):
            count += count // 4 + 1
        return dates

    def _first(self, count: int) -> Ints:
        if len(dates := self._wall(count)) < count:
            self.time_type.check_range(0, np.inf)
        return dates
