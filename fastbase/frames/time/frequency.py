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

from ...runtime.arguments import whole
from ...runtime.errors import Argument, ArgumentError, DataError, Text
from ...runtime.jit import Ints
from .calendars import BusinessDays, Calendar, Days, Fixed
from .differences import Differences
from .inference import Lookup, Misfits, coarsest, misfits, remedy
from .listed import OffsetCalendar, StatedCalendar
from .months import END, Months, with_usual_day
from .opening import opening_hours
from .time_types import LARGEST, NULL, TimeType

_FREQ = Argument("freq")
_FEW_PAIRS = 2
_ENOUGH_PAIRS = 5
"""So many gaps of just a week or a month, and so many of any other one length, are a frequency and not chance."""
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


def stated(time_type: TimeType, freq: Any, differences: Differences, first: int, gaps: str, lookup: Lookup) -> Calendar:
    """The calendar that ``freq`` names, or an error if the dates contradict it. ``first`` is the earliest tick."""
    if isinstance(freq, tuple):
        return _listed(time_type, freq, lookup)
    calendar, owner = named(time_type, freq, first), lookup.owner
    if not len(differences):
        return calendar
    own, periods = coarsest(time_type, differences, owner)
    plain = differences.mostly_one(periods)
    if isinstance(calendar, Months):
        calendar, odd = _as_seen(calendar, own, differences)
    else:
        odd = misfits(calendar, differences)
    given, column = Argument("freq", freq), f"column {time_type.name!r}"
    if odd is not None and isinstance(calendar, Fixed) and time_type.tz is not None:
        local = opening_hours(time_type, lookup.times(), skips=False)
        if local is not None and local.size == calendar.size:
            return local
    if odd is not None:
        raise DataError(
            Text(given, f" contradicts the dates in {column}, such as {odd.words(time_type, owner)}."),
            _fitting(own, differences) if plain else remedy(own, differences, lookup),
        )
    if gaps != "zero" and plain and _is_round(own) and len(np.unique(differences.earlier[periods == 1])) >= 2:
        finer = calendar.periods(differences.earlier, differences.later)[0].min() > 1
        if finer:
            fitting = Argument("freq", own.freq(int(differences.earlier[0])))
            raise DataError(
                Text(given, f" is finer than the dates in {column}, which fit ", fitting, "."),
                Text("Pass that or, if the absent periods are zeros, ", Argument("gaps", "zero"), "."),
            )
    return calendar


def check_later_rows(calendar: Calendar, differences: Differences, lookup: Lookup, is_stated: bool, gaps: str) -> None:
    """Refuse rows that do not lie on the calendar of a fit, or that are plainly of a coarser one."""
    if not len(differences):
        return
    time_type = calendar.time_type
    fitted = f"The forecaster was fitted on data of the frequency {calendar.name(int(differences.earlier[0]))}"
    advice = "Pass rows of that frequency, or fit again."
    periods, fit = calendar.periods(differences.earlier, differences.later)
    if not (fit & (periods > 0)).all() and (odd := misfits(calendar, differences)):
        raise DataError(
            f"{fitted}. These times are off it, or too close: {odd.words(time_type, lookup.owner)}.", advice
        )
    if isinstance(calendar, Months) and calendar.uniform:
        months, anchors = calendar.locate(differences.dates)
        usual = calendar.usual * time_type.per_day + anchors % time_type.per_day
        if (off_day := calendar.locate(calendar.ticks(months, usual))[1] != anchors).any():
            date = time_type.show(differences.dates[off_day.argmax()])
            raise DataError(f"{fitted}, which lay on another day of the month than {date} does.", advice)

    # Where absent rows are zeros, a sale in every seventh period looks just like weekly data.
    if periods.min() == 1 or gaps == "zero":
        return
    own, own_periods = coarsest(time_type, differences, lookup.owner)
    pairs = differences.count.sum()
    is_telling = pairs >= _FEW_PAIRS if _is_round(own) else pairs >= _ENOUGH_PAIRS and not is_stated
    if is_telling and differences.mostly_one(own_periods) and own_periods.min() < periods.min():
        raise DataError(f"{fitted}, but these rows have {own.name(int(differences.earlier[0]))}.", advice)


def listed_ticks(time_type: TimeType, dates: tuple[Any, ...], name: str) -> Ints:
    """The distinct ticks of the list of dates in an argument, ascending."""
    ticks = np.unique(time_type.ticks(pd.Series(list(dates), name=Argument(name)))).astype(np.int64)
    if not len(ticks) or ticks[0] == NULL:
        raise ArgumentError(Text(Argument(name), " holds a null." if len(ticks) else " is empty."))
    return ticks


def _listed(time_type: TimeType, dates: tuple[Any, ...], lookup: Lookup) -> Calendar:
    calendar = StatedCalendar(time_type, 1, np.unique(time_type.wall(listed_ticks(time_type, dates, "freq"))))
    times = lookup.times()
    if len(odd := times[~calendar.admits(times)]):
        raise DataError(
            Text(
                "The list in ", _FREQ, f" lacks {len(odd):,} date(s) of column {time_type.name!r}, first "
                f"{time_type.show(odd[0])}{lookup.owner(odd[0])}.",
            ),
            "List the date of every period, past and future, as the data has it.",
        )  # fmt: skip
    return calendar


def _as_seen(calendar: Months, own: Calendar, differences: Differences) -> tuple[Months, Misfits | None]:
    """Adapt a stated monthly calendar to dates that stray by a few days, and find those that still do not fit.

    ``own`` is the calendar inferred from the dates. Their commonest day of the month must be the stated one.
    """
    seen = with_usual_day(calendar, differences)
    same_day = calendar.stated is None or seen.usual == calendar.usual
    if same_day and isinstance(own, Months) and own.spills:
        seen = replace(seen, stated=seen.stated or own.stated, spills=True)
    if same_day:
        return seen, misfits(seen, differences)
    pair = (int(differences.earlier[0]), int(differences.later[0]))
    return calendar, misfits(calendar, differences) or Misfits(differences.earlier[:1], pair)


def _fitting(own: Calendar, differences: Differences) -> Text:
    """Advice that names the ``freq`` of ``own``, the calendar inferred from the dates."""
    tick = int(differences.earlier[0])
    fitting, leave_out = Argument("freq", own.freq(tick)), Text("leave ", _FREQ, " out.")
    if isinstance(own, Days | Months) and isinstance(fitting.value, str):
        other = named(own.time_type, fitting.value, int(differences.earlier.min()))
        if _as_seen(other, own, differences)[1] if isinstance(other, Months) else misfits(other, differences):
            return Text("The series lie on different days, such as those of ", fitting, "; ", leave_out)
    return Text("They fit ", fitting, "; pass that, or ", leave_out)


def _is_round(calendar: Calendar) -> bool:
    """Whether a calendar is weekly, twice monthly, monthly, quarterly or yearly."""
    if isinstance(calendar, OffsetCalendar):
        return True
    return calendar.step in ((1, 3, 12) if isinstance(calendar, Months) else (7,) if isinstance(calendar, Days) else ())


def named(time_type: TimeType, freq: Any, first: int) -> Calendar:
    if isinstance(freq, Integral) and time_type.kind in ("integer", "period"):
        return Fixed(time_type, 1, whole("freq", freq, most=LARGEST))
    given, column = Argument("freq", freq), f"column {time_type.name!r}"
    if time_type.kind == "integer":
        raise DataError(
            Text(given, f" contradicts {column}, which holds numbers."),
            Text(
                "Pass a whole number such as ", Argument("freq", 1), ", with ", Argument("season_length", ...),
                " for the season; if the numbers spell dates, pass ", Argument("date_format", ...), ".",
            ),
        )  # fmt: skip
    if time_type.unit is None:
        return _of_periods(time_type, freq)
    offset = as_offset(freq)
    n = offset.n
    if isinstance(offset, _offsets.Day) and time_type.per_day:
        return Days(time_type, n)
    if isinstance(offset, _offsets.Tick | _offsets.Day):
        if offset.nanos > LARGEST:
            raise ArgumentError(Text(given, " is past the limit of 292 years for a step of fixed length."))
        size = time_type.ticks_in(pd.Timedelta(offset.nanos))
        if size != int(size):
            raise DataError(Text(given, f" is finer than {column} ({time_type.dtype}) can hold."))
        return Fixed(time_type, 1, int(size))
    if not time_type.per_day:
        raise DataError(Text(given, f" needs dates, but {column} holds durations."))
    return _of_dates(time_type, offset, first)


def _of_dates(time_type: TimeType, offset: Any, first: int) -> Calendar:
    n, kind = offset.n, type(offset)
    if kind is _offsets.Week:
        return Days(time_type, 7 * n, offset.weekday)
    if kind in _MONTHLY:
        cycle, day = _MONTHLY[kind]
        month = getattr(offset, "startingMonth", getattr(offset, "month", 1))
        return Months(time_type, cycle * n, day, stated=(cycle, month - 1))
    if kind is _offsets.BusinessDay and not offset.offset:
        return BusinessDays(time_type, n)
    if kind is _offsets.CustomBusinessDay and not offset.offset:
        rules = offset.calendar
        return BusinessDays(time_type, n, "".join(str(int(day)) for day in rules.weekmask), tuple(rules.holidays))
    if kind is pd.DateOffset:
        parts = offset.kwds or {"days": 1}
        if set(parts) <= {"months", "years"}:
            return Months(time_type, whole("freq", n * (parts.get("months", 0) + 12 * parts.get("years", 0))))
        if set(parts) <= {"days", "weeks"}:
            return Days(time_type, whole("freq", n * (parts.get("days", 0) + 7 * parts.get("weeks", 0))))
        if set(parts) <= {"hours", "minutes", "seconds", "milliseconds", "microseconds"}:
            return named(time_type, n * pd.Timedelta(**parts), first)
    listed = OffsetCalendar(time_type, n, offset.base, first)
    listed.check()
    return listed


def as_offset(freq: Any, name: str = "freq") -> Any:
    try:
        if isinstance(freq, dt.timedelta | np.timedelta64):
            length = pd.Timedelta(freq)
            offset = to_offset(length) if length % pd.Timedelta(days=1) else _offsets.Day(length.days)
        elif isinstance(freq, str):
            offset = to_offset(re.sub(r"(?<![-A-Za-z])[A-Za-z]+", lambda word: _RENAMED.get(word[0], word[0]), freq))
        else:
            offset = to_offset(freq)
    except (TypeError, ValueError, OverflowError):
        raise ArgumentError(
            Text(Argument(name, freq), " is not a pandas offset."),
            "Try 'h', 'D', 'B', 'W-MON', 'MS', 'ME', 'QS' or 'YS'.",
        ) from None
    if offset.n < 1:
        raise ArgumentError(Text(Argument(name), f" must step forward in time, but is {freq!r}."))
    return offset


def _of_periods(time_type: TimeType, freq: Any) -> Calendar:
    own = time_type.dtype.freq
    offset = as_offset(freq)
    # "MS" and "ME" both mean months to a Period, which has no start or end to tell apart.
    alike = type(offset) in (*_MONTHLY, _offsets.Week) and offset.rule_code[0] == own.rule_code[0]
    if offset.base != own.base and (not alike or "-" in str(freq)):
        raise DataError(
            Text(Argument("freq", freq), f" contradicts column {time_type.name!r}, which is {time_type.dtype}."),
            Text("Leave ", _FREQ, " out."),
        )
    return Fixed(time_type, 1, offset.n)
