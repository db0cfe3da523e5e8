"""A sample of each series' earlier origins, from which a model's errors are measured."""

import math
from typing import Any

import numpy as np

from ..runtime.jit import Floats, Ints, OutInts, inline, kernel
from .batch import Batch

LATER_SHARE = 0.5
"""Errors come from this last share of a history, since older ones may tell of another time."""

LEAST_HISTORY = 3

_GOLDEN = (math.sqrt(5) - 1) / 2
_PHASE_CHANGES = 48


def sample_origins(batch: Batch, counts: Floats) -> tuple[Ints, Ints]:
    """About ``counts`` earlier stops for each origin, and the origin that each of them is for.

    A stop is taken if its multiple of the golden ratio has a small enough fractional part. That spreads the sample
    evenly over the history and over any season, and neighbouring origins mostly get the same stops.
    """
    origins, stops = np.empty((2, int(_room(counts).sum())), dtype=np.int64)
    size = _sample(batch.values, batch.starts[batch.series], batch.stops, counts, batch.lead, batch.h, origins, stops)
    return origins[:size], stops[:size]


@inline
def _room(count: Any) -> Any:
    return np.floor(2 * count + 2)


@kernel
def _sample(
    values: Floats, starts: Ints, ends: Ints, counts: Floats, lead: int, h: int, origins: OutInts, stops: OutInts
) -> int:
    size = 0
    for o in range(len(ends)):
        n, y = ends[o], values[starts[o] :][: min(ends[o], _PHASE_CHANGES)]
        # Series take different stops, by their first ups and downs: unlike an id, those are the same in an array.
        ups = 0
        for t in range(1, len(y)):
            ups += t * (y[t] > y[t - 1])
        first, end = max(int((1 - LATER_SHARE) * n) - lead - h + 1, LEAST_HISTORY), n - lead
        rate, full = counts[o] / max(end - first, 1), size + _room(counts[o])
        for stop in range(first, end):
            turns = stop * _GOLDEN + ups * math.sqrt(2)
            if turns - np.floor(turns) < rate and size < full:
                origins[size], stops[size] = o, stop
                size += 1
    return size
