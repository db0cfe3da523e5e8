"""The calendar that a user's ``freq`` names, checked against the dates."""

from __future__ import annotations

import datetime as dt
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from pandas.tseries.frequencies import to_offset

from ..arguments import whole
from ..errors import DataError, listing
from .calendars import BusinessDays, Calendar, Days, Fixed
from .clock import LARGEST, Clock
from .inference import Owner, coarsest, is_commonest, misfits, with_usual_day
from .links import Links
from .listed import Listed
from .months import END, Months

_offsets = pd.offsets
_MONTHLY = {
    _offsets.MonthBegin: (1, 1),
    _offsets.MonthEnd: (1, END),
    _offsets.QuarterBegin: (3, 1),
    _offsets.QuarterEnd: (3, END),
    _offsets.YearBegin: (12, 1),
    _offsets.YearEnd: (12, END),
}


def stated(clock: Clock, freq: Any, links: Links, first: int, gaps: str, owner: Owner) -> Calendar:
    """``first`` is the panel's earliest tick."""
    calendar = _named(clock, freq, first)
    if not len(links):
        return calendar
    odd = misfits(calendar, links)
    if isinstance(calendar, Months) and not len(odd):
        seen = with_usual_day(calendar, links)
        odd = links.earlier[:1] if calendar.stated and seen.usual != calendar.usual else odd
        calendar = seen
    own, periods = coarsest(clock, links)
    plain = is_commonest(periods, links)
    if len(odd):
        fitting = f"They fit freq={own.name(int(links.earlier[0]))}; pass that, or leave freq out."
        raise DataError(
            f"freq={freq!r} contradicts the dates in column {clock.name!r}, such as "
            f"{listing([clock.show(tick) for tick in odd[:4]], len(odd))}{owner(int(odd[0]))}. "
            + (fitting if plain else "Correct those dates, or pass the freq that they have.")
        )
    if gaps != "zero" and plain and _is_round(own) and len(np.unique(links.earlier[periods == 1])) >= 2:
        finer = calendar.periods(links.earlier, links.later)[0].min() > 1
        if finer:
            raise DataError(
                f"freq={freq!r} is finer than the dates in column {clock.name!r}, which fit "
                f"freq={own.name(int(links.earlier[0]))}. Pass that or, if the absent periods are zeros, gaps='zero'."
            )
    return calendar


def _is_round(calendar: Calendar) -> bool:
    """Weekly, monthly, quarterly or yearly."""
    return calendar.step in ((1, 3, 12) if isinstance(calendar, Months) else (7,) if isinstance(calendar, Days) else ())


def _named(clock: Clock, freq: Any, first: int) -> Calendar:
    if isinstance(freq, Integral) and clock.kind in ("integer", "period"):
        return Fixed(clock, 1, whole("freq", freq, most=LARGEST))
    if clock.kind == "integer":
        raise DataError(
            f"freq={freq!r} contradicts column {clock.name!r}, which holds numbers. Pass a whole number such as "
            "freq=1, with season_length= for the season; if the numbers spell dates, pass date_format=."
        )
    if clock.unit is None:
        return _of_periods(clock, freq)
    offset = _offset(freq)
    n = offset.n
    if isinstance(offset, _offsets.Day) and clock.per_day:
        return Days(clock, n)
    if isinstance(offset, _offsets.Tick | _offsets.Day):
        size = clock.ticks_in(pd.Timedelta(offset.nanos))
        if size != int(size):
            raise DataError(f"freq={freq!r} is finer than column {clock.name!r} ({clock.dtype}) can hold.")
        return Fixed(clock, 1, int(size))
    if not clock.per_day:
        raise DataError(f"freq={freq!r} needs dates, but column {clock.name!r} holds durations.")
    return _of_dates(clock, offset, first)


def _of_dates(clock: Clock, offset: Any, first: int) -> Calendar:
    n, kind = offset.n, type(offset)
    if kind is _offsets.Week:
        return Days(clock, 7 * n, offset.weekday)
    if kind in _MONTHLY:
        cycle, day = _MONTHLY[kind]
        month = getattr(offset, "startingMonth", getattr(offset, "month", 1))
        return Months(clock, cycle * n, day, stated=(cycle, month - 1))
    if kind is _offsets.BusinessDay and not offset.offset:
        return BusinessDays(clock, n)
    if kind is _offsets.CustomBusinessDay and not offset.offset:
        rules = offset.calendar
        return BusinessDays(clock, n, "".join(str(int(day)) for day in rules.weekmask), tuple(rules.holidays))
    if kind is pd.DateOffset:
        parts = offset.kwds or {"days": 1}
        if set(parts) <= {"months", "years"}:
            return Months(clock, whole("freq", n * (parts.get("months", 0) + 12 * parts.get("years", 0))))
        if set(parts) <= {"days", "weeks"}:
            return Days(clock, whole("freq", n * (parts.get("days", 0) + 7 * parts.get("weeks", 0))))
        if set(parts) <= {"hours", "minutes", "seconds", "milliseconds", "microseconds"}:
            return _named(clock, n * pd.Timedelta(**parts), first)
    return Listed(clock, n, offset.base, first)


def _offset(freq: Any) -> Any:
    if isinstance(freq, dt.timedelta | np.timedelta64) and not pd.Timedelta(freq) % pd.Timedelta(days=1):
        freq = _offsets.Day(pd.Timedelta(freq).days)
    try:
        offset = to_offset(pd.Timedelta(freq) if isinstance(freq, np.timedelta64) else freq)
    except (TypeError, ValueError):
        raise ValueError(
            f"freq={freq!r} is not a pandas offset. Try 'h', 'D', 'B', 'W-MON', 'MS', 'ME', 'QS' or 'YS'."
        ) from None
    if offset.n < 1:
        raise ValueError(f"freq must step forward in time, but is {freq!r}.")
    return offset


def _of_periods(clock: Clock, freq: Any) -> Calendar:
    own = clock.dtype.freq
    try:
        offset = pd.PeriodDtype(freq).freq
    except (TypeError, ValueError):
        offset = _offset(freq)
    # "MS" and "ME" both mean months to a Period, which has no start or end to tell apart.
    if offset.base != own.base and (offset.rule_code[0] != own.rule_code[0] or "-" in str(freq)):
        raise DataError(f"freq={freq!r} contradicts column {clock.name!r}, which is {clock.dtype}. Leave freq out.")
    return Fixed(clock, 1, offset.n)
