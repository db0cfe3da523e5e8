"""The calendar that a user's ``freq`` names, checked against the dates."""

from __future__ import annotations

import datetime as dt
import re
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from pandas.tseries.frequencies import to_offset

from ..runtime.arguments import whole
from ..runtime.errors import DataError
from .base import BusinessDays, Calendar, Days, Fixed
from .differences import Links
from .inference import coarsest, is_commonest, times_of_day_hint, with_usual_day
from .listed import Listed
from .misfits import Misfits, Owner, misfits
from .months import END, Months
from .time_types import LARGEST, Clock

_offsets = pd.offsets
_MONTHLY = {
    _offsets.MonthBegin: (1, 1),
    _offsets.MonthEnd: (1, END),
    _offsets.QuarterBegin: (3, 1),
    _offsets.QuarterEnd: (3, END),
    _offsets.YearBegin: (12, 1),
    _offsets.YearEnd: (12, END),
}
_RENAMED = {
    **{old: old + "E" for old in ("M", "Q", "Y", "BM", "BQ", "BY", "SM", "CBM")},
    **{"A": "YE", "AS": "YS", "BA": "BYE", "BAS": "BYS", "H": "h", "BH": "bh", "CBH": "cbh"},
    **{"T": "min", "S": "s", "L": "ms", "U": "us", "N": "ns", "d": "D", "b": "B", "w": "W"},
}
"""Spellings that pandas 2 warns of and pandas 3 refuses, but that most forecasting code still has."""


def stated(clock: Clock, freq: Any, links: Links, first: int, gaps: str, owner: Owner) -> Calendar:
    """``first`` is the panel's earliest tick."""
    calendar = _named(clock, freq, first)
    if not len(links):
        return calendar
    own, periods = coarsest(clock, links, owner)
    plain = is_commonest(periods, links)
    if isinstance(calendar, Months):
        calendar, odd = _as_seen(calendar, own, links)
    else:
        odd = misfits(calendar, links)
    if odd is not None:
        remedy = _fitting(own, links) if plain else "Correct those dates, or pass the freq that they have."
        raise DataError(
            f"freq={freq!r} contradicts the dates in column {clock.name!r}, such as {odd.words(clock, owner)}. "
            f"{remedy}{'' if plain else times_of_day_hint(own, links)}"
        )
    if gaps != "zero" and plain and _is_round(own) and len(np.unique(links.earlier[periods == 1])) >= 2:
        finer = calendar.periods(links.earlier, links.later)[0].min() > 1
        if finer:
            raise DataError(
                f"freq={freq!r} is finer than the dates in column {clock.name!r}, which fit "
                f"freq={own.name(int(links.earlier[0]))}. Pass that or, if the absent periods are zeros, gaps='zero'."
            )
    return calendar


def _as_seen(calendar: Months, own: Calendar, links: Links) -> tuple[Months, Misfits | None]:
    """A stated calendar with the wobble of the dates. Their commonest day must be the one that it names."""
    seen = with_usual_day(calendar, links)
    same_day = calendar.stated is None or seen.usual == calendar.usual
    if same_day and isinstance(own, Months) and own.spills:
        seen = replace(seen, stated=seen.stated or own.stated, spills=True)
    if same_day:
        return seen, misfits(seen, links)
    link = (int(links.earlier[0]), int(links.later[0]))
    return calendar, misfits(calendar, links) or Misfits(links.earlier[:1], link)


def _fitting(own: Calendar, links: Links) -> str:
    tick = int(links.earlier[0])
    name = own.name(tick)
    if isinstance(own, Days | Months) and name.startswith("'"):
        named = _named(own.clock, name.strip("'"), tick)
        if _as_seen(named, own, links)[1] if isinstance(named, Months) else misfits(named, links):
            return f"The series lie on different days, such as those of freq={name}; leave freq out."
    return f"They fit freq={name}; pass that, or leave freq out."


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
    listed = Listed(clock, n, offset.base, first)
    listed.check()
    return listed


def _offset(freq: Any) -> Any:
    try:
        if isinstance(freq, dt.timedelta | np.timedelta64):
            length = pd.Timedelta(freq)
            offset = to_offset(length) if length % pd.Timedelta(days=1) else _offsets.Day(length.days)
        elif isinstance(freq, str):
            offset = to_offset(re.sub(r"(?<![-A-Za-z])[A-Za-z]+", lambda word: _RENAMED.get(word[0], word[0]), freq))
        else:
            offset = to_offset(freq)
    except (TypeError, ValueError):
        raise ValueError(
            f"freq={freq!r} is not a pandas offset. Try 'h', 'D', 'B', 'W-MON', 'MS', 'ME', 'QS' or 'YS'."
        ) from None
    if offset.n < 1:
        raise ValueError(f"freq must step forward in time, but is {freq!r}.")
    return offset


def _of_periods(clock: Clock, freq: Any) -> Calendar:
    own = clock.dtype.freq
    offset = _offset(freq)
    # "MS" and "ME" both mean months to a Period, which has no start or end to tell apart.
    alike = type(offset) in (*_MONTHLY, _offsets.Week) and offset.rule_code[0] == own.rule_code[0]
    if offset.base != own.base and (not alike or "-" in str(freq)):
        raise DataError(f"freq={freq!r} contradicts column {clock.name!r}, which is {clock.dtype}. Leave freq out.")
    return Fixed(clock, 1, offset.n)
