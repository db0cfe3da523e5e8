"""Read a large frame whose rows are out of order or have gaps, by writing each value straight to its series and period.

No row is sorted. The calendar is guessed from the distinct times, and stands if the series bear it out. Where they do
not, the rows are very sparse or anything is amiss, this gives up, and the general reader answers or explains.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ..runtime import threads
from ..runtime.errors import DataError
from ..runtime.jit import Codes, Ints, OutBytes, OutInts, inline, kernel
from ..runtime.scans import observed_span
from ..runtime.sums import Sums
from .columns import NotNumeric, as_floats, distinct_numbers, take
from .grouping import LARGE, group, heads_at, likely_lag
from .hashing import Unhashed, numbered_ids
from .keys import Keys
from .metadata import Metadata, TimeSummary, zeros_and_fractions
from .placement import Placed
from .ranking import NullKey
from .rows import read_times
from .runs import comparer
from .schema import Schema, column
from .time.calendars import Timeline
from .time.differences import count_differences
from .time.inference import Lookup
from .time.time_types import NULL, TimeType

_GLANCE = 8192
_ROUNDS = 8
_REACH = 12
"""Rows up to this many periods apart are counted by their distance."""
_ABSENT = 0x7FF8_0000_0FA5_7BA5
"""The bits of a NaN that no row is likely to have. One that does counts as a repeat."""
_INFINITY, _NO_SIGN = 0x7FF0_0000_0000_0000, 0x7FFF_FFFF_FFFF_FFFF


@dataclass(frozen=True)
class Grid:
    metadata: Metadata
    keys: Keys
    placed: Placed
    absent: Ints
    """By series: how many periods have no row."""


def read_grid(frame: pd.DataFrame, schema: Schema) -> Grid | None:
    """``frame`` has its time in one column."""
    if len(frame) <= LARGE or not schema.ids:
        return None
    ids, times = schema.id_columns(frame), column(frame, schema.time_col, "time_col")
    comparers, middle = [comparer(values) for values in ids], len(frame) // 2
    by_id = np.logical_or.reduce([each(middle, middle + 64, 1) for each in comparers]).mean() < 0.75
    try:
        if by_id and not _has_gaps(times.iloc[middle : middle + _GLANCE]):
            return None
        time_type, ticks = read_times(times, schema, None)
        ticks, values = ticks.astype(np.int64, copy=False), as_floats(column(frame, schema.target_col, "target_col"))
        distinct = distinct_numbers(ticks)
        filling = _Filling(Periods.of(schema, time_type, distinct), ticks, values.view(np.int64))
        grid = filling.of_runs(ids) if by_id else filling.of_any_order(ids, likely_lag(comparers, ticks))
        lookup = Lookup(lambda _: "", lambda: distinct)
        grid.metadata.check_gaps(int(grid.absent.sum()), lookup, lambda: zeros_and_fractions(values))
        return grid
    except (GiveUp, Unhashed, DataError, NotNumeric, NullKey):
        return None


def _has_gaps(times: pd.Series) -> bool:
    """Whether some of these rows, which are grouped by id, skip a time that others have."""
    if times.dtype.kind not in "Mi" or times.hasnans:
        return False
    places = pd.factorize(times, sort=True)[0]
    return bool(np.count_nonzero(np.diff(places) > 1) > np.count_nonzero(np.diff(places) < 0))


class _Filling:
    """The bits of a frame's values, on their way into a grid by series and period."""

    def __init__(self, periods: Periods, ticks: Ints, values: Ints) -> None:
        self.periods, self.ticks, self.values, self.width = periods, ticks, values, len(periods.ticks)

    def of_runs(self, ids: list[pd.Series]) -> Grid:
        """Each piece of the grid is written and checked while it is in the cache."""
        groups = group(ids, self.ticks)
        if groups.order is not None:
            raise GiveUp
        self._allocate(len(groups.keys))
        order = np.argsort(groups.starts, kind="stable")

        def fill(places: slice) -> Ints:
            starts, ends = groups.starts[order[places]], groups.ends[order[places]]
            own = np.arange(places.start, places.stop)
            self._cells(places).fill(_ABSENT)
            self._write(np.arange(len(own), dtype=np.int32).repeat(ends - starts), own, slice(starts[0], ends[-1]))
            return self._survey(places)

        return self._checked(groups.keys, np.argsort(order, kind="stable"), threads.run(fill, self._pieces()))

    def of_any_order(self, ids: list[pd.Series], lag: int | None) -> Grid:
        n = len(self.ticks)
        if lag is not None and n % lag == 0 and len(heads_at([comparer(values) for values in ids], n, lag)) == lag:
            pieces = threads.slices(n, lag * _ROUNDS * max(threads.PIECE // lag // _ROUNDS, 1))
            codes, firsts = [np.arange(lag, dtype=np.int32)] * len(pieces), [np.arange(lag)]
        else:
            pieces = threads.slices(n, -(-n // threads.get_num_threads()))
            found = threads.run(lambda rows: numbered_ids(ids, rows), pieces, large=True)
            codes, firsts = [each for each, _ in found], [each for _, each in found]
        examples = np.concatenate(firsts)
        groups, series = group([take(values, examples) for values in ids], examples), np.empty_like(examples)
        series[groups.rows()] = np.repeat(np.arange(len(groups.keys)), groups.ends - groups.starts)
        tables = np.split(series, np.cumsum([len(each) for each in firsts[:-1]], dtype=np.int64))

        self._allocate(len(groups.keys))
        threads.run(lambda places: self._cells(places).fill(_ABSENT), self._pieces())
        threads.run(lambda i: self._write(codes[i], tables[i % len(tables)], pieces[i]), range(len(pieces)), large=True)
        return self._checked(groups.keys, np.arange(len(groups.keys)), threads.run(self._survey, self._pieces()))

    def _allocate(self, series: int) -> None:
        if series * self.width > SPARSEST * len(self.ticks):
            raise GiveUp
        self.grid, self.spans = np.empty(series * self.width, dtype=np.int64), np.empty((5, series), dtype=np.int64)

    def _pieces(self) -> list[slice]:
        return threads.slices(self.spans.shape[1], max(threads.PIECE // 8 // self.width, 1))

    def _cells(self, places: slice) -> Ints:
        return self.grid[places.start * self.width : places.stop * self.width]

    def _write(self, codes: Codes, places: Ints, rows: slice) -> None:
        """``codes`` are for each of the rows, or for one round that they repeat. ``places`` are by code."""
        periods = self.periods
        times = self.ticks[rows], periods.ticks[0], 1 / periods.size, periods.places
        _scatter(codes, places * self.width, *times, self.values[rows], self.grid)

    def _survey(self, places: slice) -> Ints:
        """The pairs by distance, and then ``Periods.pattern`` as these series have it, without their padding."""
        blank = int(np.float64(0.0 if self.periods.metadata.schema.gaps == "zero" else np.nan).view(np.int64))
        distances, flags = np.zeros(_REACH, dtype=np.int64), np.zeros((3, self.width), dtype=np.uint8)
        _survey(self._cells(places), blank, distances, *flags, *(each[places] for each in self.spans))
        return np.append(distances, flags[0])

    def _checked(self, keys: Keys, places: Ints, surveys: list[Ints]) -> Grid:
        """``places`` says where in the grid each series is."""
        periods, metadata = self.periods, self.periods.metadata
        distances, pattern = np.sum(surveys, axis=0)[:_REACH], np.max(surveys, axis=0)[_REACH:]
        (padding, present, firsts, lasts, observed), gaps = self.spans[:, places], metadata.schema.gaps
        if (padding + present).sum() < len(self.ticks) or not present.all():
            raise GiveUp  # Rows repeat, or a series has no value.
        farther = present.sum() - len(keys) - distances.sum()
        is_commonest = metadata.schema.freq is not None or distances[0] >= max(distances.max(), farther)
        lengths = (self.width if gaps == "zero" else lasts + 1) - firsts
        if not is_commonest or (pattern != periods.pattern).any() or (gaps == "raise" and (lengths > present).any()):
            raise GiveUp
        last_observed, first_ticks = int(periods.ticks[observed.max() - 1]), Sums.counting(periods.ticks[firsts])
        metadata = replace(metadata, rows=len(self.ticks), last_observed=last_observed, first_ticks=first_ticks)
        values, starts, line = self.grid.view(np.float64), places * self.width + firsts, periods.timeline
        observed = observed_span(values, starts, starts + lengths)[1] - starts if gaps == "zero" else observed - firsts
        positions = line.positions + firsts * metadata.calendar.step
        timeline = replace(line, positions=positions, anchors=line.anchors.repeat(len(keys)))
        return Grid(metadata, keys, Placed(values, starts, starts + lengths, observed, timeline), lengths - present)


@kernel
def _scatter(
    codes: Codes, starts: Ints, ticks: Ints, first: int, scale: float, places: Ints, values: Ints, grid: OutInts
) -> None:
    n = len(codes)
    for i in range(n if len(ticks) == n else 0):
        grid[np.uint64(starts[np.uint32(codes[i])] + _place(ticks[i], first, scale, places))] = values[i]
    # Several rounds at once fill a cache line of each series, where one would touch it and move on.
    for begin in range(0, len(ticks) if len(ticks) > n else 0, _ROUNDS * n):
        rounds = min(_ROUNDS, (len(ticks) - begin) // n)
        for i in range(n):
            start = starts[np.uint32(codes[i])]
            for k in range(rounds):
                row = np.uint64(begin + k * n + i)
                grid[np.uint64(start + _place(ticks[row], first, scale, places))] = values[row]


@inline
def _place(tick: int, first: int, scale: float, places: Ints) -> int:
    return places[np.uint64(np.int64((tick - first) * scale + 0.5))]


@kernel
def _survey(
    grid: OutInts, blank: int, distances: OutInts, pattern: OutBytes, has_row: OutBytes, waiting: OutBytes,
    padding: OutInts, present: OutInts, firsts: OutInts, lasts: OutInts, observed: OutInts,
) -> None:  # fmt: skip
    """Make the absent periods ``blank``. Find each series' span and rows, and how far apart they are."""
    width = len(pattern)
    for s in range(len(present)):
        y, first, last, padding[s] = grid[s * width : (s + 1) * width], 0, width - 1, 0
        while first < width and y[first] & _NO_SIGN > _INFINITY:
            padding[s], first = padding[s] + (y[first] != _ABSENT), first + 1
        while last > first and y[last] == _ABSENT:
            y[last], last = blank, last - 1
        end = last + 1
        while end > first and y[end - 1] & _NO_SIGN > _INFINITY:
            end -= 1
        own, n = y[first : last + 1], 0
        for t in range(len(own)):
            has_row[t] = waiting[t] = own[t] != _ABSENT
            n += own[t] != _ABSENT
        for t in range(len(own) if n < len(own) else 0):
            own[t] = blank if own[t] == _ABSENT else own[t]
        present[s], firsts[s], lasts[s], observed[s] = n, first, last, end
        seen, later = pattern[first:], has_row[1:]
        for t in range(len(own) - 1):
            seen[t] |= has_row[t] | (has_row[t] & later[t]) << 1
        pattern[last] |= len(own) > 0
        # A row waits until its next row is found, one distance after another.
        left, distance = n - 1, 1
        while left > 0 and distance <= len(distances):
            later, found = has_row[distance:], np.uint32(0)
            for t in range(len(own) - distance):
                found += np.uint32(waiting[t] & later[t])
                waiting[t] &= ~later[t]
            distances[distance - 1] += found
            left, distance = left - int(np.int64(found)), distance + 1


SPARSEST = 6
"""The most periods for each time, and the most cells of a grid for each row."""
_MOST_TICKS = 1 << 20


class GiveUp(Exception):
    """This frame is left to the general reader."""


@dataclass(frozen=True)
class Periods:
    """Every period from the first time to the last. That of a time is ``places[(tick - ticks[0]) / size]``."""

    metadata: Metadata
    timeline: Timeline
    ticks: Ints
    size: int
    places: Ints
    pattern: Ints
    """What the calendar was inferred from: 1 for a period with rows, 3 if the next has some too, and else 0."""

    @classmethod
    def of(cls, schema: Schema, time_type: TimeType, times: Ints) -> Periods:
        zero = np.zeros(1, dtype=np.int64)
        if len(times) < 2 or times[0] == NULL or (differences := count_differences(times, zero, time_type)) is None:
            raise GiveUp
        size, first, last = int(np.gcd.reduce(np.diff(times))), int(times[0]), int(times[-1])
        if not 0 < last - first < min(size * _MOST_TICKS, 1 << 62):
            raise GiveUp
        summary = TimeSummary(time_type, differences, len(times), first, last, last, Sums.counting(times[:1]))
        metadata = Metadata.of(schema, summary, Lookup(lambda _: "", lambda: times))
        calendar = metadata.calendar
        positions, anchors = calendar.locate(times[:1])
        timeline = Timeline(calendar, positions, calendar.anchors(times, zero, zero + len(times), anchors))
        periods = timeline.floor(np.zeros_like(times), times)
        if periods[0] or periods[-1] > SPARSEST * len(times):
            raise GiveUp
        ticks, places = timeline.ticks(zero, zero, int(periods[-1]) + 1), np.empty((last - first) // size + 1, np.int64)
        if (ticks[periods] != times).any():
            raise GiveUp
        places[(times - first) // size] = periods
        pattern = np.zeros_like(ticks)
        pattern[periods] = np.where(np.diff(periods, append=0) == 1, 3, 1)
        return cls(metadata, timeline, ticks, size, places, pattern)
