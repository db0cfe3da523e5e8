"""Every autocovariance of a series at once, by the fast Fourier transform. A kernel cannot call NumPy's."""

import math

import numpy as np

from ..runtime.jit import Floats, OutFloats, inline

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
