"""What all series of a panel share, such as the calendar. It is found once, from a summary of each partition."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ..runtime.errors import Argument, DataError, Text
from ..runtime.jit import Floats, Ints
from ..runtime.sums import Sums
from .rows import Rows
from .schema import Schema, column, has_column
from .time.calendars import Calendar, Fixed
from .time.differences import Differences
from .time.frequency import check_later_rows, stated
from .time.inference import Lookup, infer
from .time.opening import OpeningHours
from .time.time_types import LARGEST, NULL, TimeType

_MANY, _MANY_READINGS, _SEVERAL = 0.1, 0.25, 20
"""These shares of absent periods, in whole numbers and in others, and this many, are more than holidays and mishaps."""
_ABSENT_PER_ZERO = 10
"""Returns and voided lines leave some zeros even where periods without a sale have no row, but far fewer than those."""
_STRAYS, _FAR, _MOST_DAYS = 3, 10, 300
"""So few outer times stray beyond ten times the longest other gap, if that is a tenth of the span or so many days."""


def kinds_of_values(values: Floats) -> Ints:
    """How many are zero, and how many are not whole."""
    return np.array([np.count_nonzero(values == 0), np.count_nonzero(np.floor(values) < values)])


@dataclass(frozen=True)
class TimeSummary:
    """The times of some series, reduced to what a calendar needs. The summaries of several partitions merge.

    ``first`` and ``last`` are the ticks of the earliest and latest row, ``last_observed`` of the latest with a value.
    """

    time_type: TimeType
    differences: Differences
    rows: int
    first: int
    last: int
    last_observed: int
    first_ticks: Sums
    """How many series have their first observation at each tick."""

    @classmethod
    def of(cls, rows: Rows) -> TimeSummary:
        first, last = rows.edges
        # Only a series that begins or ends with NaN needs another look at its rows.
        padded = rows.groups.starts[rows.groups.starts < rows.starts]
        complete = rows.observed_ends == rows.groups.ends
        cut_short = rows.observed_ends[~complete & (rows.observed_ends > rows.starts)]
        return cls(
            rows.time_type,
            rows.differences,
            len(rows.ticks),
            int(rows.tick(padded).min(initial=first.min(initial=LARGEST))),
            int(last.max(initial=NULL)),
            int(rows.tick(cut_short - 1).max(initial=last.max(initial=NULL, where=complete))),
            Sums.counting(first[rows.observed_ends > rows.starts]),
        )

    @classmethod
    def merge(cls, summaries: Sequence[TimeSummary]) -> TimeSummary:
        if len(summaries) == 1:
            return summaries[0]
        return cls(
            max(summaries, key=lambda each: each.rows).time_type,
            Differences.merge([each.differences for each in summaries]),
            sum(each.rows for each in summaries),
            min(each.first for each in summaries),
            max(each.last for each in summaries),
            max(each.last_observed for each in summaries),
            Sums.merge([each.first_ticks for each in summaries]),
        )


@dataclass(frozen=True)
class Metadata:
    """A whole panel's columns and calendar, its number of rows, and its range of ticks as in ``TimeSummary``."""

    schema: Schema
    calendar: Calendar
    rows: int
    first: int
    last: int
    last_observed: int
    first_ticks: Sums
    """How many series have their first observation at each tick."""

    @classmethod
    def of(cls, schema: Schema, summary: TimeSummary, lookup: Lookup) -> Metadata:
        time_type, differences = summary.time_type, summary.differences
        calendar: Calendar
        if not summary.rows:
            calendar = Fixed(time_type, 1)
        elif schema.freq is None:
            calendar = infer(time_type, differences, lookup, schema.gaps != "zero", schema.season_length)
        else:
            calendar = stated(time_type, schema.freq, differences, summary.first, schema.gaps, lookup)
        last_observed = summary.last if summary.last_observed == NULL else summary.last_observed
        return cls(schema, calendar, summary.rows, summary.first, summary.last, last_observed, summary.first_ticks)

    def time_type_for(self, later_rows: pd.DataFrame) -> TimeType:
        """The type as which to read their time, once it is checked that they have this panel's columns."""
        schema = self.schema
        times = [*schema.parts_in(later_rows).values()] or [schema.time_col]
        has_time_index = isinstance(later_rows.index, pd.DatetimeIndex | pd.PeriodIndex)
        for name in (*schema.ids, *([] if has_time_index else times), schema.target_col):
            if not has_column(later_rows, name):
                raise DataError(
                    f"The rows have no column {name!r}.", "Give them the columns of the data that was fitted."
                )
        if schema.time_parts:
            return self.time_type
        return self.time_type.in_dtype_of(column(later_rows, schema.time_col, "time_col"))

    def with_later_rows(self, summary: TimeSummary, lookup: Lookup) -> Metadata:
        """For rows that a fitted forecaster is given. They are taken as a part of the panel that it was fitted on.

        So they keep its calendar, which one short series may not show, and its last period unless they go past that.
        """
        calendar = self.calendar
        if summary.time_type != calendar.time_type:
            calendar = replace(calendar, time_type=summary.time_type)
        check_later_rows(calendar, summary.differences, lookup, self.schema.freq is not None, self.schema.gaps)
        if self.schema.gaps == "zero" and summary.last > self.last:
            self._refuse_stray_dates(lookup)
        return Metadata(
            schema=self.schema,
            calendar=calendar,
            rows=summary.rows,
            first=min(self.first, summary.first),
            last=max(self.last, summary.last),
            last_observed=max(self.last_observed, summary.last_observed),
            first_ticks=Sums.merge([self.first_ticks, summary.first_ticks]),
        )

    def absent(self, pairs: Differences) -> int:
        """How many periods between rows have none."""
        return int(np.sum(pairs.count * (self.calendar.periods(pairs.earlier, pairs.later)[0] - 1.0)))

    def check_gaps(self, absent: int, lookup: Lookup, values: Callable[[], Ints]) -> None:
        """Refuse gaps that would silently change every forecast. ``values`` gives the ``kinds_of_values``."""
        if self.schema.gaps == "zero" and self.rows:
            self._refuse_stray_dates(lookup)
        if self.schema.gaps_stated or absent < max(_MANY * (absent + self.rows), _SEVERAL):
            return
        zeros, fractions = values()
        share = absent / (absent + self.rows)
        many_are_absent = share >= (_MANY_READINGS if fractions else _MANY)
        if many_are_absent and absent >= _ABSENT_PER_ZERO * zeros:
            raise DataError(
                f"{share:.0%} of the periods have no row, and {'hardly any' if zeros else 'no'} value of "
                f"{self.schema.target_col!r} is zero, so the rows of zero may have been left out, as in sales.",
                Text(
                    "If so, pass ", Argument("gaps", "zero"), ". If their values are unknown, pass ",
                    Argument("gaps", "missing"), ".",
                ),
            )  # fmt: skip

    def _refuse_stray_dates(self, lookup: Lookup) -> None:
        times = lookup.times()
        if not (outer := min(len(times) // 6, _STRAYS)):
            return
        gaps, ticks = (np.diff(each.astype(np.float64)) for each in (self.calendar.locate(times)[0], times))
        longest = min(ticks[outer:-outer].sum() / _FAR, _MOST_DAYS * (self.time_type.per_day or np.inf))
        # Only the outer gaps can be so much longer than all the others.
        if len(far := np.flatnonzero((gaps >= _FAR * gaps[outer:-outer].max()) & (ticks >= longest))):
            stray, nearest = times[far[-1] : far[-1] + 2][:: -1 if far[-1] >= outer else 1].tolist()
            raise DataError(
                Text(
                    f"Column {self.time_type.name!r} has {self.time_type.show(stray)}{lookup.owner(stray)}, far from "
                    f"the nearest other time, {self.time_type.show(nearest)}. With ", Argument("gaps", "zero"),
                    " all that lies between would be zero.",
                ),
                "Correct it, or drop those rows. If it is right, add a row of zero for each period between.",
            )  # fmt: skip

    @property
    def series(self) -> int:
        """How many have an observation."""
        return int(self.first_ticks.values.sum())

    @property
    def may_end_in_zeros(self) -> bool:
        """Whether absent rows may become observations after ``last_observed``."""
        return self.schema.gaps == "zero" and self.last_observed < self.last

    @property
    def time_type(self) -> TimeType:
        return self.calendar.time_type

    def check_season(self, whose: str | Argument, season: int) -> None:
        """Refuse a season that counts the hours or days which the inferred calendar leaves out."""
        if self.schema.freq is None and (meant := self.calendar.season_meant(season)) != season:
            every = self.calendar.freq(self.first) if isinstance(self.calendar, OpeningHours) else "D"
            raise DataError(
                Text("The season of ", whose, f" is {season}, but the data skips times that this would count."),
                Text(f"Use {meant} or, to keep those times as periods, pass ", Argument("freq", every), "."),
            )

    @property
    def season_length(self) -> int | None:
        """The stated season, or else the calendar's. None if there is neither."""
        return self.schema.season_length or (self.calendar.season_length if self.rows else None)
