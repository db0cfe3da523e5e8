"""Infer the calendar from the times of consecutive rows of a series, or say which times fit none and what to do."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ...runtime.errors import SHOWN, Argument, Code, DataError, Text, aggregate_call, listing
from ...runtime.jit import Ints
from .calendars import BusinessDays, Calendar, Days, Fixed, weekday
from .differences import Differences, mode, short_step
from .listed import OffsetCalendar
from .months import END, WOBBLE, Months, month_and_day, month_length, on_business_days, with_usual_day
from .opening import opening_days, opening_hours
from .time_types import TimeType

Owner = Callable[[Any], str]
"""Names a series that has a tick, or two ticks in a row, in words such as " in series 'a'". Empty if it cannot."""


class Lookup(NamedTuple):
    """What takes another pass over the rows, and so is asked for only when it is needed."""

    owner: Owner
    times: Callable[[], Ints]
    """The distinct ticks of the whole panel, ascending."""


@dataclass(frozen=True)
class Misfits:
    dates: Ints
    """Likeliest culprits first."""
    pair: tuple[int, int]
    """A pair with the first date in it. It identifies the series: another may rightly have that date, but not both."""

    def words(self, time_type: TimeType, owner: Owner) -> str:
        first, *others = (time_type.show(tick) for tick in self.dates[:SHOWN])
        return listing([first + owner(self.pair), *others], len(self.dates))


def misfits(calendar: Calendar, differences: Differences) -> Misfits | None:
    """From each pair of consecutive times that does not fit, the one more likely to be wrong. None if all fit."""
    periods, fit = calendar.periods(differences.earlier, differences.later)
    fit &= periods > 0
    if fit.all():
        return None
    dates, sound = differences.dates, np.tile(fit, 2)
    positions, anchors = calendar.locate(dates)
    phases = pd.MultiIndex.from_arrays([positions % calendar.step, anchors])
    odd = dates[~sound]
    _, which, broken = np.unique(odd, return_inverse=True, return_counts=True)
    # From the strongest evidence to the weakest. A date that no series could have needs no other.
    signs = [~phases[~sound].isin(phases[sound].unique()), broken[which] > 1, ~np.isin(odd, dates[sound])]
    guilt = np.where(calendar.admits(odd), np.array([4, 2, 1]) @ np.array(signs), 8).reshape(2, -1)
    blamed = np.flatnonzero(guilt == guilt.max(axis=0))
    blamed = blamed[np.lexsort((odd[blamed], -guilt.flat[blamed]))]
    earlier, later = odd.reshape(2, -1)[:, blamed[0] % guilt.shape[1]]
    return Misfits(pd.unique(odd[blamed]), (int(earlier), int(later)))


_LEAST_DATES = 4
"""Fewer fit some offset by chance."""


def infer(
    time_type: TimeType, differences: Differences, lookup: Lookup, skips: bool = True, season: int | None = None
) -> Calendar:
    """The coarsest calendar that fits every pair, provided that its step is also the commonest difference.

    With ``skips``, it leaves out the times that the whole panel skips, unless a stated ``season`` counts them.
    """
    if not len(differences):
        return _without_differences(time_type)
    calendar, periods = coarsest(time_type, differences, lookup.owner)
    if (
        time_type.kind == "date"
        and periods.max() > 1
        and (other := _with_closures(calendar, differences, lookup, skips, differences.mostly_one(periods)))
    ):
        others = other.periods(differences.earlier, differences.later)[0]
        if season is not None and other.season_meant(season) != season:
            return infer(time_type, differences, lookup, skips=False)
        if differences.singles(others) > differences.singles(periods) and differences.mostly_one(others):
            return other
    if not differences.mostly_one(periods):
        raise unclear_step(calendar, differences, lookup)
    return calendar


def _with_closures(
    calendar: Calendar, differences: Differences, lookup: Lookup, skips: bool, fits: bool
) -> Calendar | None:
    """Unless ``calendar`` ``fits`` as it is, a rare time of day is a typo, and must not become an opening hour."""
    time_type = calendar.time_type
    if isinstance(calendar, Fixed) and calendar.size < time_type.per_day and (skips or time_type.tz is not None):
        times = lookup.times()
        if (hours := opening_hours(time_type, times, skips)) is None or fits:
            return hours
        uses = np.unique(time_type.wall(times) % time_type.per_day, return_counts=True)[1]
        return hours if uses.min() >= max(2, uses.max() / 8) else None
    if not (skips and isinstance(calendar, Days | BusinessDays) and calendar.step == 1):
        return None
    if len(np.unique(weekday(calendar.days(differences.dates)[0]))) >= calendar.season_length:
        return None
    return opening_days(time_type, np.unique(calendar.days(lookup.times())[0]))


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
    may_be_months = time_type.per_day and (days is None or days[0].step * days[1].min() >= 22)
    months = _months(time_type, days, differences) if may_be_months else None
    is_settled = days is None or (days[1] == 1).all() or (months is not None and months[0].exact)
    if found := (not is_settled and _by_offset(Days(time_type, 1), differences)) or months:
        return found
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
    even = days[0] if days is not None and (days[1] == 1).any() and differences.mostly_one(days[1]) else None
    unit = with_usual_day(Months(time_type, 1), differences)
    months = _fitted(unit, differences)
    if months is not None:
        if even is not None and _drifts(unit, even.step, differences):
            return None
        return on_business_days(replace(unit, step=months[0].step), differences), months[1]
    if even is not None or WOBBLE < unit.usual < END - WOBBLE:
        return None
    return _fitted(replace(unit, stated=(1, 0), spills=True), differences)


def _by_offset(daily: Days, differences: Differences) -> tuple[Calendar, Ints] | None:
    """The calendar of two days in each month, or of a weekday in it such as the third Friday, if one fits exactly."""
    dates = np.unique(differences.dates)
    days, times = daily.days(dates)
    if len(dates) < _LEAST_DATES or np.diff(days).min() < 2 or np.ptp(times) or np.ptp(days) > 100 * len(dates):
        return None
    months, day = month_and_day(days)
    left, on = month_length(months) - day, np.unique(weekday(days))
    offset: pd.offsets.BaseOffset | None = None
    for kind, inner in ((pd.offsets.SemiMonthBegin, day[day > 1]), (pd.offsets.SemiMonthEnd, day[left > 0])):
        if 1 < len(inner) < len(day) - 1 and not np.ptp(inner) and 10 <= inner[0] <= 20:
            offset = kind(day_of_month=int(inner[0]))
    if len(on) == 1 and left.max() < 7:
        offset = pd.offsets.LastWeekOfMonth(weekday=on[0].item())
    elif len(on) == 1 and not np.ptp((day - 1) // 7):
        offset = pd.offsets.WeekOfMonth(week=int(day[0] - 1) // 7, weekday=int(on[0]))
    found = offset and _fitted(OffsetCalendar(daily.time_type, 1, offset, int(dates[0])), differences)
    return found if found and differences.mostly_one(found[1]) else None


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
    gain = differences.singles(business[1]) - differences.singles(periods)
    return business if skipped >= 2 and (gain > 0 or business[0].step == 1) else None


_ROUND_STEPS = (
    "1s",
    "10s",
    "1min",
    "2min",
    "5min",
    "10min",
    "15min",
    "20min",
    "30min",
    "1h",
    "2h",
    "3h",
    "6h",
    "12h",
    "1D",
)
_ENOUGH = 5
"""Fewer pairs show no pattern."""
_JITTER, _FINE = 8, 20
"""Times may be jittered, or have no grid, if the usual distance is this many of the steps that fit them."""
_LIST = Text(
    "pass ", Argument("freq"), Code(" a list", " a file with a list"), " of the periods' dates, past and future"
)


def unclear_step(fitting: Calendar, differences: Differences, lookup: Lookup) -> DataError:
    """``fitting`` is a calendar that fits every time, but whose step is not the commonest."""
    time_type, calendar = fitting.time_type, _likeliest(fitting.time_type, differences)
    odd = misfits(calendar, differences) or Misfits(
        differences.later[:1], (int(differences.earlier[0]), int(differences.later[0]))
    )
    usual = np.setdiff1d(differences.dates, odd.dates)
    return DataError(
        f"The step of column {time_type.name!r} is unclear: the commonest is "
        f"{calendar.name(int(usual[0] if len(usual) else odd.dates[0]))}, but not every date fits it. "
        f"See {odd.words(time_type, lookup.owner)}.",
        remedy(fitting, differences, lookup),
    )


def remedy(fitting: Calendar, differences: Differences, lookup: Lookup) -> Text:
    time_type, (earlier, later, counts) = fitting.time_type, (differences.earlier, differences.later, differences.count)
    lengths, pairs, tick = later.astype(np.float64) - earlier, counts.sum(), int(earlier[0])
    order = np.argsort(lengths)
    typical = lengths[order][np.searchsorted(np.cumsum(counts[order]), pairs / 2)]
    likeliest = _likeliest(time_type, differences)
    is_odd = ~likeliest.periods(earlier, later)[1]
    odd = counts[is_odd].sum()

    correct = Text("Correct the odd dates or, if the periods are of uneven length, ", _LIST, ".")
    is_fine, few_odd = (
        isinstance(fitting, Fixed) and time_type.kind == "date",
        pairs >= _ENOUGH and odd <= max(2, pairs / 50),
    )
    fineness, steps = typical / fitting.size if isinstance(fitting, Fixed) and is_fine else 0, lengths / typical
    near_steps = counts[np.abs(steps - np.maximum(np.rint(steps), 1)) <= 0.25].sum() >= 0.8 * pairs
    if fineness >= _JITTER and near_steps and not few_odd and (jitter := _for_jitter(time_type, typical, lookup)):
        return jitter
    if is_fine and lengths.min() > time_type.per_day // 2:
        local = Code(".dt.tz_convert()", "--timezone")
        days = Text(
            " If they are local times in UTC, convert them with ", local,
            ". If the time of day does not matter, drop it with ", aggregate_call(to="D"), ".",
        )  # fmt: skip
        return Text(correct, days)
    if few_odd:
        return correct
    if fineness >= _FINE:
        return Text("Add irregular rows up into periods first, as with ", aggregate_call(to="D"), ".")
    near = counts * ((steps >= 0.7) & (steps <= 1.45))
    if pairs >= _ENOUGH and near.sum() >= 0.8 * pairs and (odd >= pairs / 5 or near[is_odd].sum() >= 0.8 * odd > 0):
        return Text("For periods of uneven length, as in a fiscal calendar or where holidays move them, ", _LIST, ".")
    absent = Text("Correct the odd dates or, if periods are simply absent, pass ", Argument("freq", fitting.freq(tick)))
    if pairs >= _ENOUGH and odd < pairs / 2:
        return Text(absent, ". If some series have another step than the rest, forecast those apart.")
    return Text(absent, ".")


def _for_jitter(time_type: TimeType, typical: float, lookup: Lookup) -> Text | None:
    """Advice for readings that come a little after, or around, the marks of a round step."""
    for name in _ROUND_STEPS:
        size = int(time_type.ticks_in(pd.Timedelta(name)))
        if abs(size - typical) < 0.1 * typical:
            step, past = name.removeprefix("1") if name[1].isalpha() else name, time_type.wall(lookup.times()) % size
            if np.ptp(past) < size / 2:
                return Text("Put the readings on the marks with ", aggregate_call(to=step, how="mean"), ".")
            how = Code(f"with .dt.round({step!r})", f"to the nearest {name}")
            return Text("Round the times ", how, ", since aggregate would put an early reading in the period before.")
    return None


def _likeliest(time_type: TimeType, differences: Differences) -> Calendar:
    calendar = max(_likely(time_type, differences), key=lambda pair: pair[0])[1]
    return with_usual_day(calendar, differences) if isinstance(calendar, Months) else calendar


def _likely(time_type: TimeType, differences: Differences) -> Iterator[tuple[int, Calendar]]:
    """For months, days and fixed steps in turn: how many pairs have the commonest step, and its calendar."""
    units = [Months(time_type, 1), Days(time_type, 1)] if time_type.per_day else []
    for unit in [*units, Fixed(time_type, 1)]:
        periods, fit = unit.periods(differences.earlier, differences.later)
        if (fit := fit & (periods > 0)).any():
            step, count = mode(periods[fit], differences.count[fit])
            yield count, Fixed(time_type, 1, step) if isinstance(unit, Fixed) else replace(unit, step=step)
