"""Bring the rows of each series together, moving nothing if they already are."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np
import pandas as pd

from ..runtime import threads
from ..runtime.jit import Ints, OutInts, kernel
from ..runtime.sums import offsets_of, ranges, run_starts
from .columns import take
from .keys import Keys
from .ranking import NullKey, rank_rows
from .runs import Differs, comparer

_SAMPLE = 2048
LARGE = 1 << 17
"""In frames of more rows, a look at a sample costs nothing beside the rest."""


@dataclass(frozen=True)
class Groups:
    """Series ``s`` has the rows ``starts[s]:ends[s]`` of a column that has been through ``arrange``."""

    keys: Keys
    starts: Ints
    ends: Ints
    order: Ints | None = None

    def arrange(self, values: np.ndarray) -> np.ndarray:
        order = self.order
        if order is None:
            return values
        out = np.empty(len(order), dtype=values.dtype)
        threads.run(lambda rows: values.take(order[rows], out=out[rows], mode="wrap"), threads.slices(len(out)))
        return out

    def rows(self) -> Ints:
        """The frame's row numbers, series after series."""
        return self.in_frame(ranges(self.starts, self.ends - self.starts))

    def in_frame(self, arranged: Ints) -> Ints:
        return arranged if self.order is None else self.order[arranged]

    def owner(self, arranged: int) -> int:
        """The series to which a row belongs, given its index after ``arrange``."""
        return int(np.flatnonzero((self.starts <= arranged) & (arranged < self.ends))[0])

    def by_time(self, ticks: Ints) -> Groups:
        """The same groups, with each series' rows in order of ``ticks``, which have been arranged."""
        order = np.arange(len(ticks)) if self.order is None else self.order.copy()
        sizes = self.ends - self.starts

        def sort(series: slice) -> None:
            starts, ends = self.starts[series], self.ends[series]
            done = np.empty(len(starts), dtype=np.int64)
            _place_by_time(ticks, order, starts, ends, done, np.empty(3 * sizes[series].max() + 1, np.int64))
            uneven = np.flatnonzero(done == 0)
            rows = ranges(starts[uneven], sizes[series][uneven])
            order[rows] = order[rows[np.lexsort((ticks[rows], np.repeat(uneven, sizes[series][uneven])))]]

        threads.run(sort, threads.balanced(sizes))
        return replace(self, order=order)


def group(ids: Sequence[pd.Series], ticks: np.ndarray, nulls: bool = False) -> Groups:
    """Unless ``nulls`` are allowed, an id that is null in all its parts raises ``NullKey``."""
    groups = _group(ids, ticks, nulls or len(ids) > 1)
    if (
        len(ids) > 1
        and not nulls
        and np.logical_and.reduce([each.isna() for each in groups.keys.columns.values()]).any()
    ):
        raise NullKey
    return groups


def _group(ids: Sequence[pd.Series], ticks: np.ndarray, nulls: bool) -> Groups:
    n = len(ticks)
    if not ids or not n:
        starts = np.zeros(min(n, 1), dtype=np.int64)
        return Groups(_keys(ids, starts), starts, starts + n)
    comparers = [comparer(values) for values in ids]
    lag = likely_lag(comparers, ticks)
    heads = None if lag is None else heads_at(comparers, n, lag)
    if lag is None or heads is None:
        ranks, count = rank_rows(ids, nulls)
    else:
        firsts = [take(values, heads) for values in ids]
        ranks, count = rank_rows(firsts, nulls)
        if lag == 1 and count == len(heads) and (ranks[1:] > ranks[:-1]).all():
            return Groups(Keys({each.name: each for each in firsts}, count), heads, np.append(heads[1:], n))
        if lag > 1:
            ranks = _spread(ranks, heads, lag, n)
            heads = None
    distinct = run_starts(ranks) if heads is not None or _few_runs(ranks, count) else ranks[:0]
    if len(distinct) == count:
        offsets = np.append(distinct if heads is None else heads[distinct], n)
        starts, ends = np.empty((2, count), dtype=np.int64)
        starts[ranks[distinct]], ends[ranks[distinct]] = offsets[:-1], offsets[1:]
        return Groups(_keys(ids, starts), starts, ends)
    order, offsets = _counting_sort(ranks if heads is None else np.repeat(ranks, np.diff(heads, append=n)), count)
    return Groups(_keys(ids, order[offsets[:-1]]), offsets[:-1], offsets[1:], order)


def _few_runs(ranks: Ints, count: int) -> bool:
    """Whether each series may be one run of rows. Only the first rows are read, which rules out a shuffled frame."""
    return len(run_starts(ranks[: 4 * count])) <= count


def _keys(ids: Sequence[pd.Series], rows: Ints) -> Keys:
    return Keys({values.name: take(values, rows) for values in ids}, len(rows))


def _flagged(comparers: list[Differs], begin: int, end: int, lag: int) -> Ints:
    return np.flatnonzero(reduce(np.logical_or, [each(begin, end, lag) for each in comparers])) + begin


def likely_lag(comparers: list[Differs], ticks: np.ndarray) -> int | None:
    """How many rows back a sample of rows mostly have the same id. None if they do not.

    It is 1 for a frame sorted by id. A frame sorted by date repeats its ids on every date, so there it is the number
    of rows on one date.
    """
    n = len(ticks)
    if n <= 4 * _SAMPLE or (ticks[0] != ticks[1] and n <= LARGE):
        return 1
    lags = [1]
    if ticks[0] == ticks[1]:
        changes = (np.flatnonzero(ticks[:most] != ticks[0]) for most in (LARGE, n // 2 + 1))
        lags.append(next((int(each[0]) for each in changes if len(each) and each[0] <= n // 2), 1))
    misses, lag = min((len(_flagged(comparers, n // 2, n // 2 + _SAMPLE, each)), each) for each in lags)
    return None if misses > 0.75 * _SAMPLE else lag


def heads_at(comparers: list[Differs], n: int, lag: int) -> Ints:
    """The rows whose id may differ from the one ``lag`` rows before. Only their ids need ranking."""
    found = threads.run(
        lambda rows: _flagged(comparers, rows.start + lag, rows.stop + lag, lag), threads.slices(n - lag)
    )
    return np.concatenate([np.arange(lag), *found])


def _spread(ranks: Ints, heads: Ints, lag: int, n: int) -> Ints:
    out = np.empty(n, dtype=np.int64)
    _copy_forward(ranks, np.append(heads, n), lag, out)
    return out


@kernel
def _copy_forward(ranks: Ints, heads: Ints, lag: int, out: OutInts) -> None:
    for k in range(len(ranks)):
        out[heads[k]] = ranks[k]
        later = out[heads[k] + 1 : heads[k + 1]]
        earlier = out[max(heads[k] + 1 - lag, 0) :]
        for i in range(len(later)):
            later[i] = earlier[i]


def _counting_sort(ranks: Ints, count: int) -> tuple[Ints, Ints]:
    """A stable order of the rows by rank, and the offsets of each rank in it."""
    pieces = threads.slices(len(ranks), max(len(ranks) // 4 + 1, threads.PIECE))
    sizes = np.zeros((len(pieces), count), dtype=np.int64)
    threads.run(lambda i: _count(ranks[pieces[i]], sizes[i]), range(len(pieces)))
    offsets = offsets_of(sizes.sum(axis=0))
    cursors = offsets[:-1] + np.cumsum(sizes, axis=0) - sizes
    order = np.empty(len(ranks), dtype=np.int64)
    threads.run(lambda i: _scatter(ranks[pieces[i]], pieces[i].start, cursors[i], order), range(len(pieces)))
    return order, offsets


@kernel
def _count(ranks: Ints, sizes: OutInts) -> None:
    for i in range(len(ranks)):
        sizes[ranks[i]] += 1


@kernel
def _scatter(ranks: Ints, first: int, cursors: OutInts, order: OutInts) -> None:
    for i in range(len(ranks)):
        order[cursors[ranks[i]]] = first + i
        cursors[ranks[i]] += 1


@kernel
def _place_by_time(ticks: Ints, order: OutInts, starts: Ints, ends: Ints, done: OutInts, work: OutInts) -> None:
    """Sort each series' rows by time, with a bucket sort and then an insertion sort.

    That takes linear time for roughly even dates. A series with uneven ones is left as it was, with ``done`` 0.
    """
    for s in range(len(starts)):
        times, rows = ticks[starts[s] : ends[s]], order[starts[s] : ends[s]]
        n = len(times)
        placed, moved, cursors = work[:n], work[n : 2 * n], work[2 * n : 3 * n + 1]
        low = high = times[0]
        for i in range(n):
            low, high = min(low, times[i]), max(high, times[i])
        scale = (n - 1) / max(float(high) - float(low), 1.0)
        for i in range(n + 1):
            cursors[i] = 0
        for i in range(n):
            moved[i] = max(min(int((float(times[i]) - float(low)) * scale + 0.5), n - 1), 0)
            cursors[moved[i] + 1] += 1
        crowding = 0.0
        for i in range(n):
            crowding += float(cursors[i + 1]) ** 2
            cursors[i + 1] += cursors[i]
        done[s] = crowding <= 32 * n
        if done[s]:
            for i in range(n):
                placed[cursors[moved[i]]] = i
                cursors[moved[i]] += 1
            for i in range(1, n):
                j, row = i, placed[i]
                while j > 0 and times[placed[j - 1]] > times[row]:
                    placed[j] = placed[j - 1]
                    j -= 1
                placed[j] = row
            for i in range(n):
                moved[i] = rows[placed[i]]
            for i in range(n):
                rows[i] = moved[i]
