"""The rolling mean."""

import math
from typing import Any

import numpy as np

from ..runtime import threads
from ..runtime.arguments import matrix, whole
from ..runtime.errors import Argument, ArgumentError, Text
from ..runtime.jit import Floats, Matrix, OutFloats, OutMatrix, inline, kernel


def rolling_mean(array: Any, window: int, min_count: int | None = None) -> np.ndarray:
    """The mean of each value and the ``window - 1`` before it, along the rows of a (series, time) array.

    It follows pandas' ``rolling(window, min_periods=min_count).mean()``: the result is NaN where the window
    holds fewer than ``min_count`` finite values (default: ``window``).

    Examples
    --------
    >>> rolling_mean([[1.0, 3.0, 5.0, 9.0]], window=2)
    array([[nan,  2.,  4.,  7.]])
    """
    window = whole("window", window)
    least = window if min_count is None else whole("min_count", min_count, least=0)
    if least > window:
        raise ArgumentError(Text(Argument("min_count", least), " is larger than ", Argument("window", window), "."))
    values, single = matrix("array", array)
    length = values.shape[1]
    window = max(min(window, length), 1)
    out = np.empty(values.shape)

    def roll_rows(rows: slice) -> None:
        _roll_rows(values[rows], window, max(least, 1), out[rows], np.empty(3 * window))

    threads.run(roll_rows, threads.slices(len(values), max(threads.PIECE // max(length, 1), 1)))
    return out[0] if single else out


@kernel
def _roll_rows(values: Matrix, window: int, least: int, out: OutMatrix, work: OutFloats) -> None:
    for s in range(len(values)):
        roll(values[s], window, least, out[s], work)


@inline
def roll(y: Floats, window: int, least: int, out: OutFloats, work: OutFloats) -> None:
    """Trailing means of at least ``least`` values. ``work`` holds ``3 * window``.

    With the series cut into blocks of one window, each window is the end of one block plus the start of
    the next. Nothing is subtracted, so a spike leaves no residue.
    """
    sums, spare, counts = work[:window], work[window : 2 * window], work[2 * window : 3 * window]
    for i in range(window):
        sums[i] = counts[i] = 0.0
    complete = False
    for start in range(0, len(y), window):
        block, means = y[start : start + window], out[start : start + window]
        if complete and len(block) == window and _complete_block(block, sums, means, spare):
            sums, spare = spare, sums
        else:
            complete = _any_block(block, least, sums, counts, means) == window and least <= window


@inline
def _complete_block(block: Floats, sums: Floats, means: OutFloats, new_sums: OutFloats) -> bool:
    """Both sums in one loop, in the hope that no value is missing. Says whether none was."""
    forward = backward = 0.0
    for i in range(len(block)):
        back = np.uint64(len(block) - 1 - i)  # Unsigned, which spares a check for a negative index.
        new_sums[back] = backward
        forward, backward = forward + block[i], backward + block[back]
        means[i] = (forward + sums[i]) / len(block)
    return abs(forward) < math.inf


@inline
def _any_block(block: Floats, least: int, sums: OutFloats, counts: OutFloats, means: OutFloats) -> float:
    """Write the block's means, then the sums and counts after each value. Returns its number of values."""
    total = n = 0.0
    for i in range(len(block)):
        ok = abs(block[i]) < math.inf
        total, n = total + (block[i] if ok else 0.0), n + (1.0 if ok else 0.0)
        means[i] = (total + sums[i]) / (n + counts[i]) if n + counts[i] >= least else math.nan
    total = n = 0.0
    for i in range(len(block)):
        back = np.uint64(len(block) - 1 - i)
        sums[back], counts[back] = total, n
        ok = abs(block[back]) < math.inf
        total, n = total + (block[back] if ok else 0.0), n + (1.0 if ok else 0.0)
    return n
