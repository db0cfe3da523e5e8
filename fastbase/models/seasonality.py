"""The M4 competition's test for a season, and its classical seasonal indices."""

import math

from ..runtime.jit import Floats, OutFloats, inline
from .average import sum_observed
from .rolling import roll
from .walks import fill

UNADJUSTED, MULTIPLIED, ADDED = range(3)
_CRITICAL = 1.645


def scratch_size(longest: int) -> int:
    """What ``seasonal_indices`` needs: the series once, and three cycles, which a seasonal one holds."""
    return 2 * longest


@inline
def seasonal_indices(y: Floats, m: int, work: OutFloats) -> int:
    """Say how ``y`` is to be adjusted, and leave the index of position ``t`` in ``work[t % m]``."""
    n, total = sum_observed(y)
    if m < 2 or n < 3 * m:
        return UNADJUSTED
    indices, counts, series = work[:m], work[m : 2 * m], work[3 * m : 3 * m + len(y)]
    not_positive = 0
    for t in range(len(y)):
        series[t] = (y[t] if y[t] == y[t] else total / n) - total / n
        not_positive += y[t] <= 0
    if not _is_seasonal(series, n, m):
        return UNADJUSTED

    roll(y, m, m, series, work)
    fill(work[: 2 * m], 0.0)
    half = m // 2
    season = half
    for t in range(half, len(y) - half):
        trend = series[t + half] if m % 2 else (series[t + half - 1] + series[t + half]) / 2
        if trend == trend:
            indices[season] += y[t] - trend if not_positive else y[t] / trend
            counts[season] += 1
        season = season + 1 if season + 1 < m else 0

    for j in range(m):
        if not counts[j]:  # Gaps have left this season without one whole window.
            return UNADJUSTED
        indices[j] /= counts[j]
    average = sum_observed(indices)[1] / m
    for j in range(m):
        indices[j] = indices[j] - average if not_positive else indices[j] / average
    return ADDED if not_positive else MULTIPLIED


@inline
def without_season(value: float, index: float, kind: int) -> float:
    return value / index if kind == MULTIPLIED else value - index if kind == ADDED else value


@inline
def with_season(value: float, index: float, kind: int) -> float:
    return value * index if kind == MULTIPLIED else value + index if kind == ADDED else value


@inline
def _is_seasonal(centred: Floats, n: int, m: int) -> bool:
    """Whether ``|r[m]| > 1.645 * sqrt((1 + 2 * sum(r[k]**2 for k < m)) / n)``."""
    variance = _lagged_product(centred, 0)
    if not 0 < variance < math.inf:
        return False
    room = (n * (_lagged_product(centred, m) / variance / _CRITICAL) ** 2 - 1) / 2
    for lag in range(1, m):
        # Each remaining lag takes between 0 and 1 from the room, which often settles it early.
        if room <= 0 or room > m - lag:
            break
        room -= (_lagged_product(centred, lag) / variance) ** 2
    return room > 0


@inline
def _lagged_product(x: Floats, lag: int) -> float:
    later, total = x[lag:], 0.0
    for t in range(len(later)):
        total += later[t] * x[t]
    return total
