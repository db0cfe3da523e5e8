"""The linear algebra of least squares, for kernels. BLAS would start threads of its own, and round by their number."""

from __future__ import annotations

import math

import numpy as np

from ..runtime.jit import Floats, Matrix, OutFloats, OutMatrix, inline


@inline
def dot(a: Floats, b: Floats) -> float:
    """Over the length of the first."""
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@inline
def add_dots(x: Floats, rows: Matrix, out: OutFloats) -> None:
    """``out += rows[:, :len(x)] @ x``. Four rows at a time share the reading of ``x``."""
    whole = len(rows) // 4 * 4
    for j in range(0, whole, 4):
        p, q, r, s = rows[j], rows[j + 1], rows[j + 2], rows[j + 3]
        a = b = c = d = 0.0
        for i in range(len(x)):
            a, b, c, d = a + x[i] * p[i], b + x[i] * q[i], c + x[i] * r[i], d + x[i] * s[i]
        at = np.uint64(j)
        out[at], out[j + 1], out[j + 2], out[j + 3] = out[at] + a, out[j + 1] + b, out[j + 2] + c, out[j + 3] + d
    for j in range(whole, len(rows)):
        out[j] += dot(x, rows[j])


@inline
def solve_ridge(sums: Matrix, penalty: float, work: OutMatrix, out: OutMatrix) -> None:
    """Solve ``(X'X + penalty) b = X'y`` by Cholesky's method, for each ``y``, into the rows of ``out``.

    ``sums`` has the lower triangle of ``X'X``, and below it a row for each ``X'y``. The penalty must be positive.
    """
    n = sums.shape[1]
    for i in range(n + len(out)):
        row = work[i] if i < n else out[i - n]
        for j in range(min(i, n)):
            row[j] = (sums[i, j] - dot(row[:j], work[j])) * work[j, j]
        if i < n:  # The diagonal is kept as its reciprocal.
            row[i] = 1 / math.sqrt(max(sums[i, i] - dot(row[:i], row), 0.0) + penalty)
    for row in out:
        for i in range(n - 1, -1, -1):
            row[i] = value = row[i] * work[i, i]
            above = work[i]
            for j in range(i):
                row[j] -= value * above[j]
