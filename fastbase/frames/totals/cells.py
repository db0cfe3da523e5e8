"""Sums by key and time, which can be added up again: over more keys, longer periods or other partitions."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ...runtime.jit import Floats, Ints
from ...runtime.sums import numbered, offsets_of
from ..columns import gathered, take
from ..grouping import Owners
from ..keys import Keys
from ..ranking import rank_rows
from ..scatter import ADD, LAST, Slots, scatter
from ..time.time_types import LARGEST, NULL

_SPARSEST = 2
"""With more possible cells than this for each row, only those that have a row get a place."""


@dataclass(frozen=True)
class Cells:
    """At first each cell is one row of a frame. Once they have been added up, they are in order of key and time."""

    owners: Owners
    ticks: np.ndarray
    sums: list[Floats]
    """For each column: of the values that are not NaN."""
    counts: list[Floats] | None = None
    """For each column: the number of those; and then the number of rows. None while each cell is a row."""

    @classmethod
    def in_order(cls, keys: Keys, sizes: Ints, ticks: Ints, values: list[Floats]) -> Cells:
        """``values`` are the sums, and then the counts."""
        owners, width = Owners(keys, np.arange(len(keys), dtype=np.int32), offsets_of(sizes)), len(values) // 2
        return cls(owners, ticks, values[:width], values[width:])

    def __len__(self) -> int:
        return len(self.ticks)

    @property
    def keys(self) -> Keys:
        return self.owners.keys

    @property
    def values(self) -> list[Floats]:
        return [*self.sums, *(self.counts or ())]

    @property
    def sizes(self) -> Ints:
        assert self.owners.offsets is not None
        return np.diff(self.owners.offsets)

    def spans(self) -> tuple[Ints, Ints]:
        """Each key's first and last tick."""
        (first, last), series = np.full((2, len(self.keys)), [[LARGEST], [NULL]]), self.owners.of_rows()
        np.minimum.at(first, series, ticks := self.ticks.astype(np.int64, copy=False))
        np.maximum.at(last, series, ticks)
        return first, last

    def only(self, kept: np.ndarray) -> Cells:
        sizes = np.diff(offsets_of(kept)[self.owners.offsets])
        return self.in_order(self.keys, sizes, self.ticks[kept], [each[kept] for each in self.values])

    def added_up(self, names: Sequence[Hashable], edges: Ints, last: bool = False) -> Cells:
        """By these key columns and the buckets between ``edges``. Times outside those are left out.

        A cell's tick is then its bucket's edge. With ``last``, its latest value takes the place of the sum.
        """
        columns, ranks = [self.keys.columns[name] for name in names], np.zeros(len(self.keys), dtype=np.int64)
        ranks, examples = rank_rows(columns) if names and len(ranks) else (ranks, ranks[:1])
        keys = Keys({name: take(each, examples) for name, each in zip(names, columns, strict=True)}, len(examples))
        slots, width, cells = Slots(edges), len(edges), None
        starts, size = ranks * width, len(keys) * width
        if size > _SPARSEST * len(self.ticks):
            cells = starts[self.owners.of_rows()] + slots(self.ticks)
            numbers, examples = numbered(cells)
            cells, starts, size = cells[examples], 0 * starts, len(examples)
        outs = [np.zeros((3 if self.counts is None else 1, size)) for _ in self.values]
        find = (lambda rows, _: slots(self.ticks[rows])) if cells is None else (lambda rows, _: numbers[rows])
        scatter(self.owners, starts, find, self.values, outs, LAST if last else ADD, self.ticks)

        values = [each[0] for each in outs]
        if self.counts is None:
            rows = np.add(outs[0][1], outs[0][2], out=outs[0][2])
            values += [*(each[1] for each in outs), np.sign(rows) if last else rows]
        values[-1][slice(width - 1, None, width) if cells is None else cells % width == width - 1] = 0
        kept = np.flatnonzero(values[-1] > 0)
        cells = kept if cells is None else cells[kept]
        sizes = np.diff(cells.searchsorted(np.arange(len(keys) + 1) * width))
        places = np.repeat(np.arange(len(keys)) * width, sizes)
        ticks = gathered(edges, np.subtract(cells, places, out=places))
        return self.in_order(keys, sizes, ticks, [gathered(each, kept) for each in values])

    def with_keys(self, columns: dict[Hashable, pd.Series]) -> Cells:
        return replace(self, owners=replace(self.owners, keys=Keys(columns, len(self.keys))))

    @classmethod
    def stacked(cls, parts: Sequence[Cells]) -> Cells:
        """Cells that have been added up, and have the same key columns, one after another."""
        if len(parts) == 1:
            return parts[0]
        names = parts[0].keys.columns
        keys = {name: pd.concat([part.keys.columns[name] for part in parts], ignore_index=True) for name in names}
        arrays = ([part.sizes, part.ticks, *part.values] for part in parts)
        sizes, ticks, *values = map(np.concatenate, zip(*arrays, strict=True))
        return cls.in_order(Keys(keys, len(sizes)), sizes, ticks, values)
