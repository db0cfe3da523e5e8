"""Series whose own step is plainly longer than the panel's, as that of a monthly series among daily ones is."""

from __future__ import annotations

import math

import numpy as np

from ..runtime.errors import DataError
from ..runtime.jit import Ints, OutFloats, kernel
from ..runtime.messages import Argument, Text
from .metadata import Metadata
from .rows import Rows

_SURE = 10.0
"""Gaps at random make a series of the panel look that even once in e to this power."""
_EVEN = 1.3
"""Distances up to this many times the shortest are the same step, as those of months and fiscal periods are."""
_ODD_COST = 1.5


def refuse_coarser_series(
    rows: Rows, metadata: Metadata, series: Ints, starts: Ints, ends: Ints, positions: Ints, step: int
) -> None:
    """``positions[starts[i]:ends[i]]`` are those of ``series[i]``. A stated ``freq`` is doubted only from a week on."""
    evidence = np.empty(len(series))
    _evenness(positions, starts, ends, step, evidence)
    coarser = series[evidence > _SURE + math.log(max(metadata.first_ticks.values.sum(), 1))]
    time_type = metadata.time_type
    if metadata.schema.freq is not None:
        first, second = (rows.tick(rows.starts[coarser] + i) for i in (0, 1))
        coarser = coarser[(second - first >= 6.9 * time_type.per_day) & bool(time_type.per_day)]
    if len(coarser):
        worst = int(coarser.min())
        dates = ", ".join(map(time_type.show, rows.tick(rows.starts[worst] + np.arange(3))))
        raise DataError(
            f"Series {rows.groups.keys.label(worst)} has a longer step ({dates}, ...) than the panel's "
            f"{metadata.calendar.name(metadata.first)}, so each of its values would be taken for one such period.",
            Text(
                "Forecast such series apart from the others or, if they are zero in between, pass ",
                Argument("gaps", "zero"), ".",
            ),
        )  # fmt: skip


@kernel
def _evenness(positions: Ints, starts: Ints, ends: Ints, step: int, out: OutFloats) -> None:
    """Minus the log of the chance that gaps at random are as even, at the rate of gaps which makes that likeliest."""
    for s in range(len(starts)):
        at, out[s] = positions[starts[s] : ends[s]], 0.0
        shortest = at[len(at) - 1] - at[0]
        for i in range(1, len(at)):
            shortest = min(shortest, at[i] - at[i - 1])
            if shortest <= step:
                break
        if shortest > step:
            even, longest = 0, shortest
            for i in range(1, len(at)):
                if at[i] - at[i - 1] <= _EVEN * shortest:
                    even, longest = even + 1, max(longest, at[i] - at[i - 1])
            each = 1 + math.log((shortest - step / 2) / (longest - shortest + step))
            out[s] = (even - 1) * each - _ODD_COST * (len(at) - 1 - even)
