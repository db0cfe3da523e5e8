"""Leave out the outliers in the last cycles of a history, which a model would take for a new level or season.

A value is expected to be its seasonal index times the median of the three adjusted values before it. A run of one or
two values far from that counts as missing. So a true shift in level is believed from its third period. A spike stays
if others like it keep coming, since it is then part of the mean.
"""

import math
from dataclasses import replace

import numpy as np

from ..runtime.caching import shared
from ..runtime.jit import Floats, Ints, OutFloats, OutMatrix, inline, kernel
from ..runtime.limits import MAX_COUNT
from ..runtime.scans import observed_span
from ..runtime.sums import offsets_of
from .batch import Batch
from .profiles import DECAY, SMALL_INDEX, kind_of_season, profile_indices, profile_scratch
from .seasonality import ADDED, MULTIPLIED
from .walks import count_observed
from .window import select

FAR, USUAL, LEAST = 3.0, 0.8, 0.15
"""A value is far if it is off by this quantile of the misses, ``FAR`` times over, and by this share of the level."""

LEAST_AT_END = 0.4
"""The same share for a run that is still going on, and so may yet prove to be a shift."""

RARE = 0.95
"""A run that has ended must also be off by twice this quantile, since spikes that keep coming are part of the mean."""

GROSS, GROSS_LOOKS = 4.0, 3
"""A value of this many times the third largest would bend the indices that judge it, and would linger in a model.
So it goes first, and is looked for so many times as far back."""
LONGEST_RUN = 2
OTHER_SPIKES = 2

_CYCLES, _PERIODS = 6, 48
"""The longer of the two is looked at."""

_LEAST_SALES, _DENSE = 12, 0.75
_FACTOR, _SHIFT, _LEVEL, _MISS = _ROWS = range(4)


@shared
def without_outliers(batch: Batch, m: int, memory: int = MAX_COUNT) -> Batch:
    """The same origins, each with its own copy of its history: up to ``memory`` periods, to the last observation."""
    batch = batch.apart()
    starts, ends = observed_span(batch.values, batch.starts, batch.ends)
    starts = np.maximum(starts, ends - memory)
    offsets, size = offsets_of(ends - starts), min(batch.longest, max(_CYCLES * m, _PERIODS))
    values = np.empty(offsets[-1])
    _copy(batch.values, starts, offsets, m, np.empty((len(_ROWS), size)), np.empty(profile_scratch(size)), values)
    return replace(
        batch, values=values, starts=offsets[:-1], ends=offsets[1:], stops=batch.stops - starts + batch.starts
    )


def set_aside(batch: Batch, m: int, memory: int) -> tuple[Ints, Ints]:
    """The origin and the age of each value that ``without_outliers`` leaves out. The latest period has the age 1."""
    cleaned = without_outliers(batch, m, memory)
    missing = np.flatnonzero(np.isnan(cleaned.values))
    origins = np.searchsorted(cleaned.ends, missing, side="right")
    ages = cleaned.starts[origins] + cleaned.stops[origins] - missing
    was_observed = ~np.isnan(batch.values[batch.starts[batch.series[origins]] + batch.stops[origins] - ages])
    return origins[was_observed], ages[was_observed]


@kernel
def _copy(
    values: Floats, starts: Ints, offsets: Ints, m: int, rows: OutMatrix, work: OutFloats, out: OutFloats
) -> None:
    for s in range(len(starts)):
        source, own = values[starts[s] :], out[offsets[s] : offsets[s + 1]]
        for t in range(len(own)):
            own[t] = source[t]
        longer = own[max(len(own) - GROSS_LOOKS * rows.shape[1], 0) :]
        _leave_out_gross(longer, m)
        y = own[max(len(own) - rows.shape[1], 0) :]
        news = m == 1
        for t in range(len(y)):
            news |= y[t] == y[t] and not _repeats(y, t, m, LEAST / 2 * abs(y[t]), math.inf)
        if news:
            _leave_out(y, longer, m, rows, work)


@inline
def _leave_out_gross(y: OutFloats, m: int) -> None:
    """Not among sparse values, nor at the very end, where it may be a shift."""
    first = second = third = 0.0
    for t in range(len(y)):
        size = abs(y[t])
        if size > third:
            first, second, third = max(first, size), max(second, min(first, size)), min(second, size)
    if first > GROSS * third:
        sales = 0
        for t in range(len(y)):
            sales += abs(y[t]) > 0
        for t in range(len(y) - LONGEST_RUN if sales >= max(_LEAST_SALES, _DENSE * count_observed(y)) else 0):
            if abs(y[t]) > GROSS * third and not _repeats(y, t, m, 0.0, 0.0):
                y[t] = math.nan


@inline
def _repeats(y: Floats, t: int, m: int, slack: float, level: float) -> bool:
    """What also happened a season earlier or later is no outlier, and nor is a peak of half to twice that height."""
    found = False
    for u in (t - m, t + m):
        found |= m > 1 and 0 <= u < len(y) and abs(y[t] - y[u]) <= max(slack, min(y[t], y[u]) - level)
    return found


@inline
def _leave_out(y: OutFloats, longer: Floats, m: int, rows: OutMatrix, work: OutFloats) -> None:
    """``longer`` ends as ``y`` does, and goes further back."""
    factors, shifts, levels, misses = rows[_FACTOR], rows[_SHIFT], rows[_LEVEL], rows[_MISS]
    wanted, least_size = kind_of_season(y), 0.0
    kind = profile_indices(y[: max(len(y) - m, 3 * m)], m, wanted, DECAY, work)
    for t in range(len(y) if wanted == ADDED else 0):  # A level near zero is no unit for a series of either sign.
        least_size += abs(y[t]) / len(y) if y[t] == y[t] else 0.0
    a = b = c = math.nan
    n = position = 0
    for t in range(len(y)):
        factors[t], shifts[t] = work[position] if kind == MULTIPLIED else 1.0, work[position] if kind == ADDED else 0.0
        position = position + 1 if position + 1 < m else 0
        levels[t] = max(min(a, b), min(max(a, b), c)) if a == a else math.nan
        if y[t] == y[t] and factors[t] >= SMALL_INDEX:
            miss = abs(y[t] - levels[t] * factors[t] - shifts[t]) / _size(levels[t], factors[t], least_size)
            misses[n] = miss if miss == miss else math.inf
            n, a, b, c = n + (a == a), b, c, (y[t] - shifts[t]) / factors[t]
    if n <= LONGEST_RUN:
        return
    # Compounded, since the large values of a noisy series are part of its mean.
    bar = max((1 + select(misses[:n], int(USUAL * (n - 1)))) ** FAR - 1, LEAST)
    rare = 2 * select(misses[:n], int(RARE * (n - 1)))

    t = 0
    while t < len(y):
        level, size = levels[t], _size(levels[t], factors[t], least_size)
        gap, run, end = y[t] - level * factors[t] - shifts[t], 1, t + 1
        if abs(gap) > bar * size > 0:
            # The run lasts while values stay at least half as far out, on the same side of the level before it.
            while end < len(y) and run <= LONGEST_RUN:
                if y[end] == y[end] and factors[end] >= SMALL_INDEX:
                    off = (y[end] - level * factors[end] - shifts[end]) * math.copysign(1.0, gap)
                    if not off > bar / 2 * max(abs(level), least_size) * factors[end]:
                        break
                    run += 1
                end += 1
            needed = rare if end < len(y) else LEAST_AT_END
            is_outlier = run <= LONGEST_RUN and abs(gap) > needed * size
            if is_outlier and not _keeps_coming(longer, t + len(longer) - len(y), m, gap):
                for u in range(t, end):
                    y[u] = y[u] if _repeats(y, u, m, bar / 2 * size, level) else math.nan
        t = end


@inline
def _keeps_coming(y: Floats, spike: int, m: int, height: float) -> bool:
    """Whether a spike is one of several, such as a yearly payment in no fixed month. Those are part of the mean.

    The others must be half as high, over the periods around them and over their own season. Those that were already
    set aside do not count.
    """
    if height <= 0:
        return False
    others = 0
    for t in range(LONGEST_RUN, len(y) - LONGEST_RUN):
        around = max(y[t - LONGEST_RUN], y[t + LONGEST_RUN])
        if y[t] - around > height / 2 and abs(t - spike) > LONGEST_RUN and not y[t] < y[t - 1] and not y[t] <= y[t + 1]:
            others += not _repeats(y, t, m, 0.0, around)
    return others >= OTHER_SPIKES


@inline
def _size(level: float, factor: float, least: float) -> float:
    """What a miss is measured against. A quiet position is held to the level, so that its noise is no outlier."""
    return max(abs(level), least) * max(factor, 1.0)
