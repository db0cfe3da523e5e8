"""Find the calendar from the steps between rows."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ..runtime.errors import DataError
from ..runtime.jit import Ints
from .base import BusinessDays, Calendar, Days, Fixed, weekday
from .differences import Links, short_step
from .misfits import Misfits, Owner, misfits
from .months import END, WOBBLE, Months, commonest, month_and_day, month_length, votes
from .time_types import Clock


def infer(clock: Clock, links: Links, owner: Owner) -> Calendar:
    """The coarsest calendar that fits every link, provided that its step is also the commonest."""
    if not len(links):
        return _without_links(clock)
    _refuse_dates_as_integers(clock, links)
    calendar, periods = coarsest(clock, links, owner)
    if not is_commonest(periods, links):
        raise _odd_dates(calendar, links, owner)
    return calendar


def _without_links(clock: Clock) -> Calendar:
    if clock.kind == "integer":
        return Fixed(clock, 1)
    if clock.kind == "period":
        return Fixed(clock, 1, clock.dtype.freq.n)
    raise DataError(f"No series has two dates in column {clock.name!r}, so the step is unknown. Pass freq=.")


def coarsest(clock: Clock, links: Links, owner: Owner) -> tuple[Calendar, Ints]:
    """The coarsest calendar that fits, and the periods of each link on it."""
    lengths = links.later - links.earlier
    if lengths.min() < 0:  # Further apart than 64 bits can count: only whole days will do.
        fixed = None
    else:
        size = int(np.gcd.reduce(lengths))
        fixed = (Fixed(clock, 1, size), lengths // size)
        if lengths.min() < short_step(clock):
            return fixed
    days = _fitted(Days(clock, 1), links) if clock.per_day else None
    if clock.per_day and (days is None or days[0].step * days[1].min() >= 22):
        months = _months(clock, days, links)
        if months is not None:
            return months
    if days is None or (fixed is not None and _absolute_days(days[0], fixed[0].size, links)):
        if fixed is None:
            link = (int(links.earlier[lengths < 0][0]), int(links.later[lengths < 0][0]))
            raise DataError(
                f"{clock.show(link[0])} and {clock.show(link[1])}{owner(link)} are too far apart for column "
                f"{clock.name!r}. Look for a mistyped date."
            )
        return fixed
    return _business_days(days, links) or days


def _fitted(unit: Calendar, links: Links) -> tuple[Calendar, Ints] | None:
    """The largest multiple of a calendar that fits every link."""
    periods, fit = unit.periods(links.earlier, links.later)
    if not (fit.all() and periods.min() > 0):
        return None
    step = int(np.gcd.reduce(periods))
    return replace(unit, step=step), periods // step


def _months(clock: Clock, days: tuple[Calendar, Ints] | None, links: Links) -> tuple[Calendar, Ints] | None:
    even = days[0] if days is not None and (days[1] == 1).any() and is_commonest(days[1], links) else None
    unit = with_usual_day(Months(clock, 1), links)
    months = _fitted(unit, links)
    if months is not None:
        return None if even is not None and _drifts(unit, even.step, links) else months
    if even is not None or WOBBLE < unit.usual < END - WOBBLE:
        return None
    return _fitted(replace(unit, stated=(1, 0), spills=True), links)


def with_usual_day(calendar: Months, links: Links) -> Months:
    dates, which = np.unique(links.dates, return_inverse=True)
    # A row within a series ends one link and begins the next, and must not vote twice.
    rows = np.maximum(*(np.bincount(half, links.count, len(dates)) for half in which.reshape(2, -1)))
    months, days = month_and_day(calendar.days(dates)[0])
    table = votes(np.zeros_like(days), 1, months, days, rows)
    usual = int(commonest(table, calendar.usual if calendar.stated else END)[0])
    return replace(calendar, usual=usual, uniform=bool(table[0, usual] == rows.sum()))


def _drifts(months: Months, step: int, links: Links) -> bool:
    """Whether dates that are roughly monthly are really ``step`` days apart, such as 28 or 91."""
    month, day = (each.reshape(2, -1) for each in month_and_day(months.days(links.dates)[0]))
    kept = (np.minimum(day[::-1], month_length(month)) == day).any(axis=0)
    if step < 28 or kept.all():
        return False
    # Whole weeks are seldom chance, but any two months may well be 30 or 31 days long.
    enough = 4 if step % 7 else 2
    return len(np.unique(links.earlier)) >= enough or bool(np.ptp(day) > 2 * WOBBLE)


def _absolute_days(days: Calendar, size: int, links: Links) -> bool:
    """Whether zoned dates are whole multiples of 24 hours apart, and so move on the wall clock.

    A last date that stands late only because the clocks skipped its time of day shows nothing of the kind.
    """
    if days.clock.tz is None or size % days.clock.per_day:
        return False
    moved = days.locate(links.earlier)[1] != days.locate(links.later)[1]
    return bool(np.isin(links.later[moved], links.earlier).any())


def _business_days(days: tuple[Calendar, Ints], links: Links) -> tuple[Calendar, Ints] | None:
    daily, periods = days
    if daily.step % 7 == 0:
        return None
    earlier, later = daily.locate(links.earlier)[0], daily.locate(links.later)[0]
    if weekday(later).max() > 4 or (business := _fitted(BusinessDays(daily.clock, 1), links)) is None:
        return None
    week, next_week = (earlier - weekday(earlier)) // 7, (later - weekday(later)) // 7
    skipped = len(np.unique(week[next_week > week])) + int((next_week - week).max() > 1)
    gain = links.count[business[1] == 1].sum() - links.count[periods == 1].sum()
    return business if skipped >= 2 and (gain > 0 or business[0].step == 1) else None


def is_commonest(periods: Ints, links: Links) -> bool:
    single = links.count[periods == 1].sum()
    return bool(2 * single >= links.count.sum() or single >= _mode(periods, links.count)[1])


def _mode(periods: Ints, counts: Ints) -> tuple[int, int]:
    distinct, which = np.unique(periods, return_inverse=True)
    totals = np.bincount(which, counts)
    return int(distinct[totals.argmax()]), int(totals.max())


def _likely(clock: Clock, links: Links) -> Iterator[tuple[int, Calendar]]:
    """Of each kind, the calendar on which most links are one period, with how many are."""
    units = [Months(clock, 1), Days(clock, 1)] if clock.per_day else []
    for unit in [*units, Fixed(clock, 1)]:
        periods, fit = unit.periods(links.earlier, links.later)
        fit &= periods > 0
        if fit.any():
            step, count = _mode(periods[fit], links.count[fit])
            yield count, Fixed(clock, 1, step) if isinstance(unit, Fixed) else replace(unit, step=step)


def _odd_dates(fitting: Calendar, links: Links, owner: Owner) -> DataError:
    clock = fitting.clock
    calendar = max(_likely(clock, links), key=lambda pair: pair[0])[1]
    calendar = with_usual_day(calendar, links) if isinstance(calendar, Months) else calendar
    odd = misfits(calendar, links) or Misfits(links.later[:1], (int(links.earlier[0]), int(links.later[0])))
    usual = np.setdiff1d(links.dates, odd.dates)
    tick = int(usual[0] if len(usual) else odd.dates[0])
    return DataError(
        f"The step of column {clock.name!r} is unclear: the commonest is {calendar.name(tick)}, but not every date "
        f"fits it. See {odd.words(clock, owner)}. Correct the odd dates or, if periods are simply absent, pass "
        f"freq={fitting.name(tick)}.{times_of_day_hint(fitting, links)}"
    )


def times_of_day_hint(fitting: Calendar, links: Links) -> str:
    """Advice for dates that would be whole days apart, but for their times of day."""
    clock, lengths = fitting.clock, links.later - links.earlier
    if not (clock.per_day > 1 and isinstance(fitting, Fixed) and lengths.min() > clock.per_day // 2):
        return ""
    return " If the time of day does not matter, drop it with .dt.normalize(), after .dt.tz_convert() to local time."


def _refuse_dates_as_integers(clock: Clock, links: Links) -> None:
    """202412, 202501 would otherwise pass for a gap of 88 periods."""
    if clock.kind != "integer" or not 19001 <= links.earlier.min() <= links.later.max() <= 21001231:
        return
    a, b, dates = links.earlier, links.later, links.dates
    # A jump over the end of a month or year, among steps that are otherwise shorter.
    turns = (a // 100 < b // 100) & (b - a > max(45, (b - a).min()))
    last, months = dates % 100, dates // 100 % 100
    if dates.max() <= 21004 and np.isin(dates % 10, (1, 2, 3, 4)).all() and set(b - a) == {1, 7}:
        turns, looks = b - a == 7, "quarters (write them as '2024Q1')"
    elif not turns.any() or last.min() < 1:
        return
    elif 190001 <= dates.min() <= dates.max() <= 210053 and last.max() <= 53:
        looks = "months (pass date_format='%Y%m')" if last.max() <= 12 else "weeks (write them as '2024-W01')"
    elif dates.min() >= 19000101 and last.max() <= 31 and 1 <= months.min() <= months.max() <= 12:
        looks = "dates (pass date_format='%Y%m%d')"
    else:
        return
    raise DataError(
        f"Column {clock.name!r} goes from {a[turns][0]} to {b[turns][0]}, so its numbers look like {looks}. "
        "If they are plain numbers, pass their step as freq=."
    )
