"""What to say of times that lie on no calendar: which ones are odd, and the remedy that suits them."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from ..runtime.errors import DataError
from ..runtime.messages import Argument, Code, Text, aggregate_call
from .base import Calendar, Days, Fixed
from .differences import Differences, mode
from .misfits import Lookup, Misfits, misfits
from .months import Months, with_usual_day
from .time_types import TimeType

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
        local = Code(", after .dt.tz_convert() to local time", ", from times that are local")
        days = Text(" If the time of day does not matter, drop it with ", aggregate_call(to="D"), local, ".")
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
