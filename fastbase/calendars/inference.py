"""Infer the calendar from *pairs*: the times of two consecutive rows of a series."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ..runtime.errors import DataError
from ..runtime.jit import Ints
from ..runtime.messages import Argument, Code, Text
from .base import BusinessDays, Calendar, Days, Fixed, weekday
from .differences import Differences, short_step
from .misfits import Misfits, Owner, misfits
from .months import END, WOBBLE, Months, commonest, month_and_day, month_length, votes
from .time_types import TimeType


def infer(time_type: TimeType, differences: Differences, owner: Owner) -> Calendar:
    """The coarsest calendar that fits every pair, provided that its step is also the commonest difference."""
    if not len(differences):
        return _without_differences(time_type)
    _refuse_dates_as_integers(time_type, differences)
    calendar, periods = coarsest(time_type, differences, owner)
    if not is_commonest(periods, differences):
        raise _odd_dates(calendar, differences, owner)
    return calendar


def _without_differences(time_type: TimeType) -> Calendar:
    if time_type.kind == "integer":
        return Fixed(time_type, 1)
    if time_type.kind == "period":
        return Fixed(time_type, 1, time_type.dtype.freq.n)
    raise DataError(
        f"No series has two dates in column {time_type.name!r}, so the step is unknown.",
        Text("Pass ", Argument("freq", ...), "."),
    )


def coarsest(time_type: TimeType, differences: Differences, owner: Owner) -> tuple[Calendar, Ints]:
    """The coarsest calendar that fits every pair, and how many of its periods each pair spans."""
    lengths = differences.later - differences.earlier
    if lengths.min() < 0:  # Further apart than 64 bits can count: only whole days will do.
        fixed = None
    else:
        size = int(np.gcd.reduce(lengths))
        fixed = (Fixed(time_type, 1, size), lengths // size)
        if lengths.min() < short_step(time_type):
            return fixed
    days = _fitted(Days(time_type, 1), differences) if time_type.per_day else None
    if time_type.per_day and (days is None or days[0].step * days[1].min() >= 22):
        months = _months(time_type, days, differences)
        if months is not None:
            return months
    if days is None or (fixed is not None and _absolute_days(days[0], fixed[0].size, differences)):
        if fixed is None:
            pair = (int(differences.earlier[lengths < 0][0]), int(differences.later[lengths < 0][0]))
            raise DataError(
                f"{time_type.show(pair[0])} and {time_type.show(pair[1])}{owner(pair)} are too far apart for column "
                f"{time_type.name!r}.",
                "Look for a mistyped date.",
            )
        return fixed
    return _business_days(days, differences) or days


def _fitted(unit: Calendar, differences: Differences) -> tuple[Calendar, Ints] | None:
    """The largest multiple of ``unit`` that fits every pair, and the periods that each spans. None if none fits."""
    periods, fit = unit.periods(differences.earlier, differences.later)
    if not (fit.all() and periods.min() > 0):
        return None
    step = int(np.gcd.reduce(periods))
    return replace(unit, step=step), periods // step


def _months(
    time_type: TimeType, days: tuple[Calendar, Ints] | None, differences: Differences
) -> tuple[Calendar, Ints] | None:
    even = days[0] if days is not None and (days[1] == 1).any() and is_commonest(days[1], differences) else None
    unit = with_usual_day(Months(time_type, 1), differences)
    months = _fitted(unit, differences)
    if months is not None:
        return None if even is not None and _drifts(unit, even.step, differences) else months
    if even is not None or WOBBLE < unit.usual < END - WOBBLE:
        return None
    return _fitted(replace(unit, stated=(1, 0), spills=True), differences)


def with_usual_day(calendar: Months, differences: Differences) -> Months:
    """The calendar with the dates' commonest day of the month, and with whether all of them fall on it."""
    dates, which = np.unique(differences.dates, return_inverse=True)
    # A row within a series ends one pair and begins the next, and must not be counted twice.
    rows = np.maximum(*(np.bincount(half, differences.count, len(dates)) for half in which.reshape(2, -1)))
    months, days = month_and_day(calendar.days(dates)[0])
    table = votes(np.zeros_like(days), 1, months, days, rows)
    usual = int(commonest(table, calendar.usual if calendar.stated else END)[0])
    return replace(calendar, usual=usual, uniform=bool(table[0, usual] == rows.sum()))


def _drifts(months: Months, step: int, differences: Differences) -> bool:
    """Whether dates that are roughly monthly are really ``step`` days apart, such as 28 or 91."""
    month, day = (each.reshape(2, -1) for each in month_and_day(months.days(differences.dates)[0]))
    kept = (np.minimum(day[::-1], month_length(month)) == day).any(axis=0)
    if step < 28 or kept.all():
        return False
    # Whole weeks are seldom chance, but any two months may well be 30 or 31 days long.
    enough = 4 if step % 7 else 2
    return len(np.unique(differences.earlier)) >= enough or bool(np.ptp(day) > 2 * WOBBLE)


def _absolute_days(days: Calendar, size: int, differences: Differences) -> bool:
    """Whether zoned dates are whole multiples of 24 hours apart, and so move on the wall clock.

    A last date is no evidence of that: it may be late only because daylight saving skipped its time of day.
    """
    if days.time_type.tz is None or size % days.time_type.per_day:
        return False
    moved = days.locate(differences.earlier)[1] != days.locate(differences.later)[1]
    return bool(np.isin(differences.later[moved], differences.earlier).any())


def _business_days(days: tuple[Calendar, Ints], differences: Differences) -> tuple[Calendar, Ints] | None:
    daily, periods = days
    if daily.step % 7 == 0:
        return None
    earlier, later = daily.locate(differences.earlier)[0], daily.locate(differences.later)[0]
    if weekday(later).max() > 4 or (business := _fitted(BusinessDays(daily.time_type, 1), differences)) is None:
        return None
    week, next_week = (earlier - weekday(earlier)) // 7, (later - weekday(later)) // 7
    skipped = len(np.unique(week[next_week > week])) + int((next_week - week).max() > 1)
    gain = differences.count[business[1] == 1].sum() - differences.count[periods == 1].sum()
    return business if skipped >= 2 and (gain > 0 or business[0].step == 1) else None


def is_commonest(periods: Ints, differences: Differences) -> bool:
    """Whether one period is the commonest distance between consecutive rows."""
    single = differences.count[periods == 1].sum()
    return bool(2 * single >= differences.count.sum() or single >= _mode(periods, differences.count)[1])


def _mode(periods: Ints, counts: Ints) -> tuple[int, int]:
    distinct, which = np.unique(periods, return_inverse=True)
    totals = np.bincount(which, counts)
    return int(distinct[totals.argmax()]), int(totals.max())


def _likely(time_type: TimeType, differences: Differences) -> Iterator[tuple[int, Calendar]]:
    """For months, days and fixed steps in turn: how many pairs have the commonest step, and its calendar."""
    units = [Months(time_type, 1), Days(time_type, 1)] if time_type.per_day else []
    for unit in [*units, Fixed(time_type, 1)]:
        periods, fit = unit.periods(differences.earlier, differences.later)
        fit &= periods > 0
        if fit.any():
            step, count = _mode(periods[fit], differences.count[fit])
            yield count, Fixed(time_type, 1, step) if isinstance(unit, Fixed) else replace(unit, step=step)


def _odd_dates(fitting: Calendar, differences: Differences, owner: Owner) -> DataError:
    time_type = fitting.time_type
    calendar = max(_likely(time_type, differences), key=lambda pair: pair[0])[1]
    calendar = with_usual_day(calendar, differences) if isinstance(calendar, Months) else calendar
    odd = misfits(calendar, differences) or Misfits(
        differences.later[:1], (int(differences.earlier[0]), int(differences.later[0]))
    )
    usual = np.setdiff1d(differences.dates, odd.dates)
    tick = int(usual[0] if len(usual) else odd.dates[0])
    return DataError(
        f"The step of column {time_type.name!r} is unclear: the commonest is {calendar.name(tick)}, but not every date "
        f"fits it. See {odd.words(time_type, owner)}.",
        Text(
            "Correct the odd dates or, if periods are simply absent, pass ", Argument("freq", fitting.freq(tick)), ".",
            times_of_day_hint(fitting, differences),
        ),
    )  # fmt: skip


def times_of_day_hint(fitting: Calendar, differences: Differences) -> str:
    """Advice for dates that would be whole days apart, but for their times of day."""
    time_type, lengths = fitting.time_type, differences.later - differences.earlier
    if not (time_type.per_day > 1 and isinstance(fitting, Fixed) and lengths.min() > time_type.per_day // 2):
        return ""
    how = Code(" with .dt.normalize(), after .dt.tz_convert() to local time", ", and keep the local date")
    return Text(" If the time of day does not matter, drop it", how, ".")


def _refuse_dates_as_integers(time_type: TimeType, differences: Differences) -> None:
    """Raise if integer times spell dates: 202412 followed by 202501 would pass for a gap of 88 periods."""
    if time_type.kind != "integer" or not 19001 <= differences.earlier.min() <= differences.later.max() <= 21001231:
        return
    a, b, dates = differences.earlier, differences.later, differences.dates
    # A jump over the end of a month or year, among steps that are otherwise shorter.
    turns = (a // 100 < b // 100) & (b - a > max(45, (b - a).min()))
    last, months = dates % 100, dates // 100 % 100
    if dates.max() <= 21004 and np.isin(dates % 10, (1, 2, 3, 4)).all() and set(b - a) == {1, 7}:
        turns, looks = b - a == 7, "quarters (write them as '2024Q1')"
    elif not turns.any() or last.min() < 1:
        return
    elif 190001 <= dates.min() <= dates.max() <= 210053 and last.max() <= 53:
        looks = Text("months (pass ", Argument("date_format", "%Y%m"), ")")
        looks = looks if last.max() <= 12 else "weeks (write them as '2024-W01')"
    elif dates.min() >= 19000101 and last.max() <= 31 and 1 <= months.min() <= months.max() <= 12:
        looks = Text("dates (pass ", Argument("date_format", "%Y%m%d"), ")")
    else:
        return
    jump = f"Column {time_type.name!r} goes from {a[turns][0]} to {b[turns][0]}"
    raise DataError(
        Text(jump, ", so its numbers look like ", looks, "."),
        Text("If they are plain numbers, pass their step as ", Argument("freq", ...), "."),
    )
