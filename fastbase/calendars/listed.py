"""The calendar of a pandas offset for which there is no formula here, such as "SMS". pandas lists its dates."""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from ..runtime.errors import ArgumentError, DataError
from ..runtime.jit import Ints
from ..runtime.limits import MAX_LISTED_DATES
from ..runtime.messages import Argument, Text
from .base import Calendar

_SAMPLE = 60


@lru_cache(maxsize=8)
def _walk(offset: Any, start: pd.Timestamp, count: int) -> pd.DatetimeIndex:
    # pandas 2 cannot list a single date of some offsets.
    return pd.date_range(start, periods=max(count, 2), freq=offset, unit="us")


@dataclass(frozen=True)
class ListedCalendar(Calendar):
    """Position 0 is the first date of ``offset`` from ``origin`` on; positions before it are -1."""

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
        return next((m for m in (52, 24, 12, 4) if abs(days * m / 365.25 - 1) < 0.02), 1)

    def freq(self, tick: int) -> str:
        return str((self.offset * self.step).freqstr)

    def _reaching(self, wall: Ints) -> Ints:
        days = (int(wall.max(initial=self.origin)) - self.origin) / self.time_type.per_day
        count = int(days / self._mean_days) + 2
        while len(dates := self._wall(count)) >= count and dates[-1] < wall.max(initial=dates[-1]):
            count += count // 4 + 1
        return dates

    def locate(self, ticks: Ints) -> tuple[Ints, Ints]:
        wall = self.time_type.wall(ticks)
        return np.searchsorted(self._reaching(wall), wall, side="right") - 1, np.zeros_like(ticks)

    def ticks(self, positions: Ints, anchors: Ints) -> Ints:
        dates = self._wall(int(positions.max(initial=0)) + 1)
        if positions.max(initial=0) >= len(dates):
            self.time_type.check_range(0, np.inf)
        before = self.time_type.wall(np.array([self.origin]))[0] - self.time_type.per_day
        return self.time_type.from_wall(np.where(positions < 0, before, dates[np.maximum(positions, 0)])) + anchors

    def admits(self, ticks: Ints) -> np.ndarray:
        wall = self.time_type.wall(ticks)
        dates = self._reaching(wall)
        listed = dates[np.searchsorted(dates, wall, side="right") - 1]
        admitted = listed == wall
        # A listed time that daylight saving skipped appears in the data as the moment at which the clocks jumped.
        admitted[~admitted] = self.time_type.from_wall(listed[~admitted]) == ticks[~admitted]
        return admitted
