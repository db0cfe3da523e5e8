"""The M4 competition's test for a season, and its classical seasonal indices."""

import math

from ..runtime.jit import Floats, OutFloats, inline
from .average import sum_observed
from .rolling import roll
from .spectrum import lagged_products, transform_size

UNADJUSTED, MULTIPLIED, ADDED = range(3)
_CRITICAL = 1.645
_MANY_LAGS = 600
"""From here on, a Fourier transform is quicker than a pass for each lag."""


def scratch_size(longest: int) -> int:
    """What ``classical_indices`` needs: the series twice, and three cycles, of which it holds at least two."""
    return 4 * longest


def scratch_size_with_test(longest: int, m: int) -> int:
    """What ``seasonal_indices`` needs."""
    return max(scratch_size(longest), longest + 4 * transform_size(longest + m) if m >= _MANY_LAGS else 0)


@inline
def seasonal_indices(y: Floats, m: int, work: OutFloats) -> int:
    """Say how ``y`` is to be adjusted, and leave the index of position ``t`` in ``work[t % m]``."""
    n, total = sum_observed(y)
    if m < 2 or n < 3 * m:
        return UNADJUSTED
    centred, not_positive = work[: len(y)], 0
    for t in range(len(y)):
        centred[t] = (y[t] if y[t] == y[t] else total / n) - total / n
        not_positive += y[t] <= 0
    kind = ADDED if not_positive else MULTIPLIED
    return (
        kind if _is_seasonal(centred, n, m, work[len(y) :]) and classical_indices(y, m, kind, m, work) else UNADJUSTED
    )


@inline
def classical_indices(y: Floats, m: int, kind: int, least: int, work: OutFloats) -> bool:
    """Leave in ``work[:m]`` each season's mean ratio to, or difference from, a centred moving average.

    An average needs ``least`` observations. Says whether the gaps have left every season one.
    """
    indices, means, half = work[:m], work[3 * m : 3 * m + len(y)], m // 2
    roll(y, m, least, means, work)
    # An even season has no middle period, so two neighbouring means share one.
    middle, earlier, later = y[half : len(y) - half], means[2 * half - 1 + m % 2 :], means[2 * half :]
    ratios = work[3 * m + len(y) :]
    for t in range(len(middle)):
        ratios[t] = without_season(middle[t], (earlier[t] + later[t]) / 2, kind)
    for j in range(m):
        n, total = sum_observed(ratios[(j - half) % m : len(middle) : m])
        if not n:
            return False
        indices[j] = total / n
    average = sum_observed(indices)[1] / m
    for j in range(m):
        indices[j] = without_season(indices[j], average, kind)
    return True


@inline
def repeat_cycle(values: OutFloats, m: int) -> None:
    """Fill ``values`` with repeats of its first ``m``, doubling what is done each time."""
    done = max(m, 1)
    while done < len(values):
        rest = values[done : 2 * done]
        for t in range(len(rest)):
            rest[t] = values[t]
        done *= 2


@inline
def without_season(value: float, index: float, kind: int) -> float:
    return value / index if kind == MULTIPLIED else value - index if kind == ADDED else value


@inline
def with_season(value: float, index: float, kind: int) -> float:
    return value * index if kind == MULTIPLIED else value + index if kind == ADDED else value


@inline
def _is_seasonal(centred: Floats, n: int, m: int, work: OutFloats) -> bool:
    """Whether ``|r[m]| > 1.645 * sqrt((1 + 2 * sum(r[k]**2 for k < m)) / n)``."""
    variance = _lagged_product(centred, 0)
    if not 0 < variance < math.inf:
        return False
    room = (n * (_lagged_product(centred, m) / variance / _CRITICAL) ** 2 - 1) / 2
    if at_once := m >= _MANY_LAGS and 0 < room <= m:
        lagged_products(centred, m, work)
    for lag in range(1, m):
        # Each remaining lag takes between 0 and 1 from the room, which often settles it early.
        if room <= 0 or room > m - lag:
            break
        room -= ((work[lag] if at_once else _lagged_product(centred, lag)) / variance) ** 2
    return room > 0


@inline
def _lagged_product(x: Floats, lag: int) -> float:
    later, total = x[lag:], 0.0
    for t in range(len(later)):
        total += later[t] * x[t]
    return total
