"""Which origins of which series to forecast from, cut into batches that fit the cache."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from ..models.walks import Batch
from ..runtime import threads
from ..runtime.jit import Floats, Ints
from ..runtime.progress import Progress
from ..runtime.sums import offsets_of

Result = TypeVar("Result")

Locate = Callable[[Ints, Ints], tuple[Ints, Ints]]
"""From series and the ranks of their origins, to those origins' stops and windows."""

_OUTPUT_COST = 4
_ORIGIN_COST = 16
_LONGEST_BATCH = 400 * threads.PIECE
_WAVE = 64


@dataclass(frozen=True)
class Cost:
    """What one origin costs: passes over its history, and rows of ``h`` values."""

    passes: int = 0
    rows: int = 1


@dataclass(frozen=True)
class Chunk:
    """A batch, and its place among the series and the origins of its schedule."""

    batch: Batch
    series: slice
    origins: slice

    @property
    def owners(self) -> Ints:
        return self.batch.owners + self.series.start


@dataclass(frozen=True)
class Schedule:
    """Series ``s`` has ``counts[s]`` origins. They are worked out batch by batch, and never held at once."""

    values: Floats
    starts: Ints
    ends: Ints
    counts: Ints
    locate: Locate
    h: int
    lead: int = 0
    memos: dict[tuple[int, int], dict[Any, Any]] | None = None
    """Each batch's memo by its origins, if they are kept from pass to pass."""

    @cached_property
    def first(self) -> Ints:
        return offsets_of(self.counts)

    @property
    def size(self) -> int:
        """The number of origins."""
        return int(self.first[-1])

    def everything(self) -> Batch:
        return self.piece(slice(0, len(self.counts)), 0, self.counts).batch

    def firsts(self) -> Batch:
        """The first origin of each series that has one."""
        return self.piece(slice(0, len(self.counts)), 0, np.minimum(self.counts, 1)).batch

    def fold(
        self,
        work: Callable[[Iterator[Chunk]], Result],
        merge: Callable[[list[Result]], Result],
        cost: Cost,
    ) -> Result:
        """Run ``work`` on the pieces of each chunk of whole series, in parallel, and merge in order."""
        lengths = self.ends - self.starts
        per_origin = float(_OUTPUT_COST * self.h * cost.rows + _ORIGIN_COST)
        # A pass over values already in cache is far cheaper than the first one.
        costs = lengths + self.counts * (per_origin + lengths * (cost.passes / 8) if cost.passes else per_origin)
        chunks = threads.balanced(costs, threads.PIECE) or [slice(0, 0)]
        results = []
        with Progress(len(chunks)) as progress:
            # In waves, so that few results wait to be merged however long the job.
            for wave in threads.slices(len(chunks), _WAVE):
                progress.earlier = wave.start
                done = threads.run(lambda chunk: work(self._pieces(chunk, cost)), chunks[wave], progress=progress)
                results.append(merge(done))
        return merge(results)

    def each(self, work: Callable[[Chunk], None], cost: Cost) -> None:
        def chunk(pieces: Iterator[Chunk]) -> None:
            for piece in pieces:
                work(piece)

        self.fold(chunk, lambda _: None, cost)

    def _pieces(self, chunk: slice, cost: Cost) -> Iterator[Chunk]:
        counts = self.counts[chunk]
        if len(counts) != 1 or counts[0] <= 1:
            yield self.piece(chunk, 0, counts)
            return
        # Every piece walks the series from its start, so each gets enough origins to be worth that. A model
        # that refits gets few enough that Ctrl-C does not wait.
        length = max(int(self.ends[chunk][0] - self.starts[chunk][0]), 1)
        size = max(threads.PIECE, length // 8) // (_OUTPUT_COST * self.h * cost.rows)
        size = min(size, _LONGEST_BATCH // (length * cost.passes or 1))
        for part in threads.slices(int(counts[0]), max(size, 1)):
            yield self.piece(chunk, part.start, np.array([part.stop - part.start]))

    def piece(self, chunk: slice, skip: int, counts: Ints) -> Chunk:
        first = offsets_of(counts)
        series = np.repeat(np.arange(chunk.start, chunk.stop), counts)
        stops, windows = self.locate(series, np.arange(skip, skip + len(series)) - first[series - chunk.start])
        begin = int(self.first[chunk.start]) + skip
        memo = {} if self.memos is None else self.memos.setdefault((begin, len(stops)), {})
        batch = Batch(self.values, self.starts[chunk], self.ends[chunk], first, stops, windows, self.h, self.lead, memo)
        return Chunk(batch, chunk, slice(begin, begin + len(stops)))


def at_stops(stops: Ints) -> Locate:
    """One origin per series, all in one window."""
    return lambda series, rank: (stops[series], rank)
