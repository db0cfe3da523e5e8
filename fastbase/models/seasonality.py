"""The M4 competition's test for a season, and its classical seasonal indices."""

import math

import numpy as np

from ..runtime.jit import Floats, OutFloats, inline
from .average import sum_observed
from .rolling import roll

UNADJUSTED, MULTIPLIED, ADDED = range(3)
_CRITICAL = 1.645
_MANY_LAGS = 600
"""From here on, a Fourier transform is quicker than a pass for each lag."""


def scratch_size(longest: int) -> int:
    """What ``classical_indices`` needs: the series twice and a cycle, of which it holds at least three."""
    return 3 * longest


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
    indices, means, ratios, half = work[:m], work[m : m + len(y)], work[m + len(y) :], m // 2
    roll(y, m, least, means, ratios)
    # An even season has no middle period, so two neighbouring means share one.
    middle, earlier, later = y[half : len(y) - half], means[2 * half - 1 + m % 2 :], means[2 * half :]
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


_IN_CACHE = 4096
"""Blocks of this many values go through all their remaining stages before the next block does."""


@inline
def transform_size(length: int) -> int:
    """For this many real values, two of which make one complex value."""
    size = 4
    while 2 * size < length:
        size *= 2
    return size


@inline
def lagged_products(x: Floats, lags: int, work: OutFloats) -> None:
    """Leave ``sum(x[t] * x[t + k])`` in ``work[k]``, for ``k < lags <= len(x)``. ``work`` must hold four transforms.

    The later half of ``x`` is the imaginary part, as in Crandall and Fagin's right-angle convolution (1994).
    """
    n = transform_size(len(x) + lags)
    real, imag, cos, sin = work[:n], work[n : 2 * n], work[2 * n : 3 * n], work[3 * n : 4 * n]
    for t in range(n):
        real[t], imag[t] = x[t] if t < len(x) else 0.0, x[t + n] if t + n < len(x) else 0.0
    _twist(real, imag, math.pi / (2 * n))
    # The turns of the stage that joins halves of length h are at h:2h.
    cos[1], sin[1], half = 1.0, 0.0, 2
    while half < n:
        c, s = math.cos(math.pi / half), math.sin(math.pi / half)
        for k in range(half // 2, half):
            cos[2 * k], sin[2 * k] = cos[k], sin[k]
            cos[2 * k + 1], sin[2 * k + 1] = _turned(cos[k], sin[k], c, s)
        half *= 2
    # The way there leaves the frequencies in the order in which the way back takes them.
    block = min(n, _IN_CACHE)
    _stages(real, imag, cos, sin, block, True)
    for begin in range(0, n, block):
        own, own_imag = real[begin : begin + block], imag[begin : begin + block]
        _stages(own, own_imag, cos, sin, 4, True)
        for t in range(0, block, 4):
            _power_of_four(own[t:], own_imag[t:], n)
        _stages(own, own_imag, cos, sin, 4, False)
    _stages(real, imag, cos, sin, block, False)
    _twist(real[:lags], imag, -math.pi / (2 * n))


@inline
def _turned(real: float, imag: float, cos: float, sin: float) -> tuple[float, float]:
    return real * cos - imag * sin, imag * cos + real * sin


@inline
def _twist(real: OutFloats, imag: OutFloats, angle: float) -> None:
    """Turn value ``t`` by ``t`` times the angle."""
    cos, sin, c, s = 1.0, 0.0, math.cos(angle), math.sin(angle)
    for t in range(len(real)):
        real[t], imag[t] = _turned(real[t], imag[t], cos, sin)
        cos, sin = _turned(cos, sin, c, s)


@inline
def _stages(real: OutFloats, imag: OutFloats, cos: Floats, sin: Floats, least: int, forward: bool) -> None:
    """Split the values into blocks of ``least``, or else join those."""
    half = len(real) // 2 if forward else least
    while least <= half < len(real):
        c, s = cos[half:], sin[half:]
        for begin in range(0, len(real), 2 * half):
            for k in range(half):
                a, b = np.uint64(begin + k), np.uint64(begin + half + k)
                if forward:
                    d, di = real[a] - real[b], imag[a] - imag[b]
                    real[a], imag[a] = real[a] + real[b], imag[a] + imag[b]
                    real[b], imag[b] = _turned(d, di, c[k], -s[k])
                else:
                    d, di = _turned(real[b], imag[b], c[k], s[k])
                    real[a], imag[a], real[b], imag[b] = real[a] + d, imag[a] + di, real[a] - d, imag[a] - di
        half = half // 2 if forward else half * 2


@inline
def _power_of_four(real: OutFloats, imag: OutFloats, n: int) -> None:
    """What the last two stages, squaring and the way back make of four values: their own circular autocovariances."""
    a, b, c, d, ai, bi, ci, di = real[0], real[1], real[2], real[3], imag[0], imag[1], imag[2], imag[3]
    real[0], imag[0] = (a * a + b * b + c * c + d * d + ai * ai + bi * bi + ci * ci + di * di) * (4 / n), 0.0
    real[1] = real[3] = ((a + c) * (b + d) + (ai + ci) * (bi + di)) * (4 / n)
    real[2], imag[2] = (a * c + b * d + ai * ci + bi * di) * (8 / n), 0.0
    imag[1] = ((a - c) * (bi - di) - (ai - ci) * (b - d)) * (4 / n)
    imag[3] = -imag[1]
