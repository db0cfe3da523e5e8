"""Find the calendar from the steps between rows."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from ..errors import DataError, listing
from ..jit import Ints
from .calendars import BusinessDays, Calendar, Days, Fixed, weekday
from .clock import Clock
from .links import Links, short_step
from .months import END, WOBBLE, Months, commonest, month_and_day, votes

Owner = Callable[[int], str]
"""Words that name a series with this tick, such as " in series 'a'", or nothing."""


def infer(clock: Clock, links: Links, owner: Owner) -> Calendar:
    """The coarsest calendar that fits every link, provided that its step is also the commonest."""
    if not len(links):
        return _without_links(clock)
    _refuse_dates_as_integers(clock, links)
    calendar, periods = coarsest(clock, links)
    if not is_commonest(periods, links):
        raise _odd_dates(clock, links, owner)
    return calendar


def _without_links(clock: Clock) -> Calendar:
    if clock.kind == "integer":
        return Fixed(clock, 1)
    if clock.kind == "period":
        return Fixed(clock, 1, clock.dtype.freq.n)
    raise DataError(f"No series has two dates in column {clock.name!r}, so the step is unknown. Pass freq=.")


def coarsest(clock: Clock, links: Links) -> tuple[Calendar, Ints]:
    """The coarsest calendar that fits, and the periods of each link on it."""
    lengths = links.later - links.earlier
    if lengths.min() < 0:  # Further apart than 64 bits can count: only whole days will do.
        lengths = links.later // clock.per_day - links.earlier // clock.per_day if clock.per_day else lengths
        fixed = None
    else:
        size = int(np.gcd.reduce(lengths))
        fixed = (Fixed(clock, 1, size), lengths // size)
        if lengths.min() < short_step(clock):
            return fixed
    days = _fitted(Days(clock, 1), links)
    months = _fitted(Months(clock, 1), links) if days is None or days[0].step * days[1].min() >= 22 else None
    if months is not None:
        calendar = with_usual_day(Months(clock, months[0].step), links)
        if calendar.uniform or days is None or not _drifts(calendar, *days, links):
            return calendar, months[1]
    if days is None or (fixed is not None and _absolute_days(days[0], fixed[0].size, links)):
        if fixed is None:
            raise DataError(f"The times in column {clock.name!r} are too far apart. Look for a mistyped one.")
        return fixed
    return _business_days(days, links) or days


def _fitted(unit: Calendar, links: Links) -> tuple[Calendar, Ints] | None:
    """The largest multiple of a calendar that fits every link."""
    periods, fit = unit.periods(links.earlier, links.later)
    if not (fit.all() and periods.min() > 0):
        return None
    step = int(np.gcd.reduce(periods))
    return replace(unit, step=step), periods // step


def with_usual_day(calendar: Months, links: Links) -> Months:
    weights = np.tile(links.count, 2)
    months, days = month_and_day(calendar.days(links.dates)[0])
    table = votes(np.zeros_like(days), 1, months, days, weights)
    usual = int(commonest(table, calendar.usual if calendar.stated else END)[0])
    return replace(calendar, usual=usual, uniform=bool(table[0, usual] == weights.sum()))


def _drifts(months: Months, days: Calendar, periods: Ints, links: Links) -> bool:
    """Whether dates that are roughly monthly are really a fixed number of days apart, such as 28 or 91."""
    if days.step < 28 or not is_commonest(periods, links):
        return False
    day = month_and_day(months.days(links.dates)[0])[1]
    return len(np.unique(links.earlier)) >= 4 or bool(np.ptp(day) > 2 * WOBBLE)


def _absolute_days(days: Calendar, size: int, links: Links) -> bool:
    """Whether zoned dates are whole multiples of 24 hours apart, and so move on the wall clock."""
    if days.clock.tz is None or size % days.clock.per_day:
        return False
    return bool((days.locate(links.earlier)[1] != days.locate(links.later)[1]).any())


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


def misfits(calendar: Calendar, links: Links) -> Ints:
    """The dates of links that do not fit, likeliest culprits first. Empty if all fit."""
    periods, fit = calendar.periods(links.earlier, links.later)
    fit = np.tile(fit & (periods > 0), 2)
    if fit.all():
        return links.dates[:0]
    dates, blame = np.unique(links.dates[~fit], return_counts=True)
    innocent = np.isin(dates, links.dates[fit]) & calendar.admits(dates)
    order = np.lexsort((-blame, calendar.admits(dates), innocent))
    return dates[order[: np.count_nonzero(~innocent) or None]]


def _odd_dates(clock: Clock, links: Links, owner: Owner) -> DataError:
    calendar = max(_likely(clock, links), key=lambda pair: pair[0])[1]
    calendar = with_usual_day(calendar, links) if isinstance(calendar, Months) else calendar
    odd = misfits(calendar, links)
    odd = odd if len(odd) else links.later[:1]
    usual = np.setdiff1d(links.dates, odd)
    name = calendar.name(int(usual[0] if len(usual) else odd[0]))
    return DataError(
        f"The step of column {clock.name!r} is unclear: the commonest is {name}, but not every date fits it. "
        f"See {listing([clock.show(tick) for tick in odd[:4]], len(odd))}{owner(int(odd[0]))}. "
        "Correct the odd dates or, if periods are simply absent, pass freq=."
    )


def _refuse_dates_as_integers(clock: Clock, links: Links) -> None:
    """202412, 202501 would otherwise pass for a gap of 88 periods."""
    if clock.kind != "integer" or not 190001 <= links.earlier.min() <= links.later.max() <= 21001231:
        return
    a, b, dates = links.earlier, links.later, links.dates
    # A jump over the end of a month or year, among steps that are otherwise shorter.
    turns = (a // 100 < b // 100) & (b - a > max(45, (b - a).min()))
    if not (turns.any() and (dates % 100).min() >= 1):
        return
    months = dates // 100 % 100
    if dates.max() <= 210053 and (dates % 100).max() <= 53:
        looks = (
            "months (pass date_format='%Y%m')"
            if (dates % 100).max() <= 12
            else "years and weeks (convert them to dates)"
        )
    elif dates.min() >= 19000101 and (dates % 100).max() <= 31 and 1 <= months.min() <= months.max() <= 12:
        looks = "dates (pass date_format='%Y%m%d')"
    else:
        return
    raise DataError(
        f"Column {clock.name!r} goes from {a[turns][0]} to {b[turns][0]}, so its numbers look like {looks}. "
        "If they are plain numbers, pass their step as freq=."
    )
