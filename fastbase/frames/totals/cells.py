"""Sums by key and time, which can be added up again: over more keys, longer periods or other partitions."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from ...runtime import threads
from ...runtime.jit import Floats, Ints, OutFloats, OutInts, kernel
from ...runtime.sums import offsets_of, sums_by
from ..columns import place_after, take
from ..grouping import Groups
from ..keys import Keys
from ..ranking import rank_rows
from ..time.time_types import LARGEST, NULL


@dataclass(frozen=True)
class Cells:
    """Key ``k`` has the cells ``starts[k]:ends[k]``. At first each is one row of a frame, in any order of time."""

    keys: Keys
    starts: Ints
    ends: Ints
    ticks: Ints
    sums: list[Floats]
    """For each column: of the values that are not NaN."""
    counts: list[Floats] | None = None
    """For each column: the number of those; and then the number of rows. None while each cell is a row."""

    @classmethod
    def of(cls, groups: Groups, ticks: np.ndarray, sums: Sequence[Floats], counts: Sequence[Floats] = ()) -> Cells:
        """From columns in the order of their frame."""
        ticks, arrange = groups.arrange(ticks).astype(np.int64, copy=False), groups.arrange
        return cls(
            groups.keys, groups.starts, groups.ends, ticks, [*map(arrange, sums)], [*map(arrange, counts)] or None
        )

    @property
    def sizes(self) -> Ints:
        return self.ends - self.starts

    def spans(self) -> tuple[Ints, Ints]:
        """Each key's first and last tick."""
        order, (first, last) = np.argsort(self.starts), np.empty((2, len(self.keys)), dtype=np.int64)
        first[order], last[order] = (each.reduceat(self.ticks, self.starts[order]) for each in (np.minimum, np.maximum))
        return first, last

    def only(self, kept: np.ndarray) -> Cells:
        """The flagged ones of cells that have been added up."""
        offsets = offsets_of(kept)
        sums, counts = ([each[kept] for each in columns or ()] for columns in (self.sums, self.counts))
        return Cells(self.keys, offsets[self.starts], offsets[self.ends], self.ticks[kept], sums, counts)

    def added_up(self, names: Sequence[Hashable], edges: Ints, last: bool = False) -> Cells:
        """By these key columns and the buckets between ``edges``, in sorted order. Times outside those are left out.

        A cell's tick is then its bucket's edge. With ``last``, its latest value takes the place of the sum.
        """
        columns, (ranks, count) = self.keys.columns, (np.zeros_like(self.starts), min(len(self.keys), 1))
        if names and count:
            ranks, count = rank_rows([columns[name] for name in names], nulls=True)
        order, offsets = np.argsort(ranks, kind="stable"), offsets_of(np.bincount(ranks, minlength=count))
        fenced = np.concatenate([[NULL], edges, [LARGEST]])

        def add(groups: slice) -> list[np.ndarray]:
            keys = order[offsets[groups.start] : offsets[groups.stop]]
            runs, owners, buckets = _runs_of(self.ticks, self.starts[keys], self.ends[keys], ranks[keys], fenced)
            added = [runs.last(each, self.ticks) if last else runs.added(each) for each in self.sums]
            if self.counts is None:
                rows = np.ones(runs.size) if last else sums_by(runs.cells, runs.size, runs.ends - runs.starts)
                counts = [*(seen for _, seen in added), rows.astype(np.float64, copy=False)]
            else:
                counts = [runs.added(each)[0] for each in self.counts]
            sizes = np.bincount(owners - groups.start, minlength=groups.stop - groups.start)
            return [sizes, fenced[buckets], *(sums for sums, _ in added), *counts]

        pieces = threads.balanced(np.bincount(ranks, self.sizes, count), threads.PIECE // 4) or [slice(0, 0)]
        sizes, ticks, *values = threads.run(np.concatenate, list(zip(*threads.run(add, pieces), strict=True)))
        keys, offsets = (
            Keys({name: take(columns[name], order[offsets[:-1]]) for name in names}, count),
            offsets_of(sizes),
        )
        return Cells(keys, offsets[:-1], offsets[1:], ticks, values[: len(self.sums)], values[len(self.sums) :])

    def with_keys(self, columns: dict[Hashable, pd.Series]) -> Cells:
        return replace(self, keys=Keys(columns, len(self.keys)))

    @classmethod
    def stacked(cls, parts: Sequence[Cells]) -> Cells:
        """Cells that have been added up, and have the same key columns, one after another."""
        if len(parts) == 1:
            return parts[0]
        offsets = offsets_of(np.concatenate([part.sizes for part in parts]))
        names = parts[0].keys.columns
        keys = {name: pd.concat([part.keys.columns[name] for part in parts], ignore_index=True) for name in names}
        arrays = ([part.ticks, *part.sums, *(part.counts or ())] for part in parts)
        (ticks, *values), width = map(np.concatenate, zip(*arrays, strict=True)), len(parts[0].sums)
        return cls(Keys(keys, len(offsets) - 1), offsets[:-1], offsets[1:], ticks, values[:width], values[width:])


class _Runs(NamedTuple):
    """The rows ``starts[i]:ends[i]`` all belong to the cell ``cells[i]``, of ``size`` in all."""

    starts: Ints
    ends: Ints
    cells: Ints
    size: int

    def added(self, values: Floats) -> tuple[Floats, Floats]:
        """By cell: the sum and the number of the values that are not NaN."""
        sums, seen = np.zeros((2, self.size))
        _add(values, self.starts, self.ends, self.cells, sums, seen)
        return sums, seen

    def last(self, values: Floats, ticks: Ints) -> tuple[Floats, Floats]:
        """By cell: the latest value that is not NaN, and 1 if there is any."""
        found, latest = np.zeros(self.size), np.full(self.size, NULL)
        _keep_last(values, ticks, self.starts, self.ends, self.cells, found, latest)
        return found, (latest != NULL) * 1.0


def _runs_of(ticks: Ints, starts: Ints, ends: Ints, owners: Ints, edges: Ints) -> tuple[_Runs, Ints, Ints]:
    """The runs in some ranges of rows, and each cell's owner and bucket. The ranges ascend by their ``owners``."""
    found = [np.empty(int((ends - starts).sum()), dtype=np.int64) for _ in range(5)]
    runs, size = _find_runs(ticks, starts, ends, owners, edges, np.full(len(edges), -1), *found)
    (begins, stops, cells), (owners, buckets) = (each[:runs] for each in found[:3]), (each[:size] for each in found[3:])
    if ((buckets[1:] < buckets[:-1]) & (owners[1:] == owners[:-1])).any():
        order = np.argsort(owners * len(edges) + buckets)
        cells, buckets = np.argsort(order)[cells], buckets[order]
    return _Runs(begins, stops, cells, size), owners, buckets


@kernel
def _find_runs(
    ticks: Ints, starts: Ints, ends: Ints, owners: Ints, edges: Ints, latest: OutInts,
    begins: OutInts, stops: OutInts, cells: OutInts, cell_owners: OutInts, buckets: OutInts,
) -> tuple[int, int]:  # fmt: skip
    """Cells are numbered as they are met, and ``latest`` has each bucket's last. The outer two buckets are skipped."""
    runs = size = first = 0
    # Buckets are about even, so a time's share of their span mostly tells its own.
    rate = (len(edges) - 3) / max(float(edges[len(edges) - 2]) - float(edges[1]), 1.0)
    for r in range(len(starts)):
        first = size if r and owners[r] != owners[r - 1] else first
        row, end = starts[r], ends[r]
        while row < end:
            tick = ticks[np.uint64(row)]
            guess = int(min(max((float(tick) - float(edges[1])) * rate, 0.0), float(len(edges))))
            begin, bucket = row, min(place_after(edges, tick, guess), len(edges) - 2)
            low, high = edges[bucket], edges[bucket + 1]
            row += 1
            while row < end and low <= ticks[np.uint64(row)] < high:
                row += 1
            if 0 < bucket < len(edges) - 2:
                if latest[bucket] < first:
                    latest[bucket], cell_owners[size], buckets[size] = size, owners[r], bucket
                    size += 1
                begins[runs], stops[runs], cells[runs] = begin, row, latest[bucket]
                runs += 1
    return runs, size


@kernel
def _add(values: Floats, starts: Ints, ends: Ints, cells: Ints, sums: OutFloats, seen: OutFloats) -> None:
    for i in range(len(cells)):
        n, total, row, end = 0, 0.0, np.uint64(starts[i]), np.uint64(ends[i])
        while row < end:
            ok = values[row] == values[row]
            n, total, row = n + ok, total + (values[row] if ok else 0.0), row + np.uint64(1)
        sums[cells[i]] += total
        seen[cells[i]] += n


@kernel
def _keep_last(
    values: Floats, ticks: Ints, starts: Ints, ends: Ints, cells: Ints, found: OutFloats, latest: OutInts
) -> None:
    for i in range(len(cells)):
        for row in range(starts[i], ends[i]):
            if values[row] == values[row] and ticks[row] >= latest[cells[i]]:
                found[cells[i]], latest[cells[i]] = values[row], ticks[row]
