"""Every autocovariance of a series at once, by the fast Fourier transform. A kernel cannot call NumPy's."""

import math

from ..runtime.jit import Floats, OutFloats, inline


@inline
def transform_size(length: int) -> int:
    size = 2
    while size < length:
        size *= 2
    return size


@inline
def lagged_products(x: Floats, lags: int, work: OutFloats) -> None:
    """Leave ``sum(x[t] * x[t + k])`` in ``work[k]``, for ``k < lags``. ``work`` must hold four transforms."""
    n = transform_size(len(x) + lags)
    real, imag, cos, sin = work[:n], work[n : 2 * n], work[2 * n : 3 * n], work[3 * n : 4 * n]
    for t in range(n):
        real[t], imag[t] = x[t] if t < len(x) else 0.0, 0.0
    # The turns of the stage that joins halves of length h are at h:2h.
    cos[1], sin[1], half = 1.0, 0.0, 2
    while half < n:
        c, s = math.cos(math.pi / half), math.sin(math.pi / half)
        for k in range(half // 2, half):
            cos[2 * k], sin[2 * k] = cos[k], sin[k]
            cos[2 * k + 1], sin[2 * k + 1] = cos[k] * c - sin[k] * s, cos[k] * s + sin[k] * c
        half *= 2
    # The way there leaves the frequencies in the order in which the way back takes them.
    half = n // 2
    while half:
        _stage(real, imag, cos[half : 2 * half], sin[half : 2 * half], True)
        half //= 2
    for t in range(n):
        real[t], imag[t] = (real[t] * real[t] + imag[t] * imag[t]) / n, 0.0
    half = 1
    while half < n:
        _stage(real, imag, cos[half : 2 * half], sin[half : 2 * half], False)
        half *= 2


@inline
def _stage(real: OutFloats, imag: OutFloats, cos: Floats, sin: Floats, forward: bool) -> None:
    half = len(cos)
    for begin in range(0, len(real), 2 * half):
        a, ai, b, bi = real[begin:], imag[begin:], real[begin + half :], imag[begin + half :]
        for k in range(half):
            if forward:
                d, di = a[k] - b[k], ai[k] - bi[k]
                a[k], ai[k], b[k], bi[k] = (
                    a[k] + b[k],
                    ai[k] + bi[k],
                    d * cos[k] + di * sin[k],
                    di * cos[k] - d * sin[k],
                )
            else:
                d, di = b[k] * cos[k] - bi[k] * sin[k], bi[k] * cos[k] + b[k] * sin[k]
                a[k], ai[k], b[k], bi[k] = a[k] + d, ai[k] + di, a[k] - d, ai[k] - di
