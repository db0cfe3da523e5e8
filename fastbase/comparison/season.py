"""A plain season in data whose times imply none, so that the baselines do not overlook it."""

from __future__ import annotations

from functools import partial

import numpy as np

from ..backends.base import Backend, Partition
from ..backtesting.pooling import Plan
from ..panel.keys import drawn_series
from ..runtime.jit import Floats, Matrix

LONGEST = 367
"""The longest lag that is looked at. A season is shorter."""
_CYCLES = 2
"""A series says something about the lags that fit into its history this often."""
_SERIES = 200
"""About how many are looked at."""
_DIP = 0.8
_AS_GOOD = 1.15
"""A multiple of the season may do this much better by chance."""


def plain_season(backend: Backend, plan: Plan, series: int) -> int | None:
    """The shortest lag at which values differ clearly less than at some shorter one, and about as little as at any.

    Without a season, values differ more the further apart they are. ``series`` is the number that were forecast.
    """
    share = _SERIES / series
    squares, pairs = np.sum(backend.map(partial(_of_partition, plan, share)), axis=0)
    known = pairs > 0.5
    gaps = np.where(known, squares / np.maximum(pairs, 1), np.nan)[1:]
    dips = np.fmax.accumulate(gaps) * (_DIP - 2 / np.sqrt(np.maximum(pairs[1:], 1))) > gaps
    dips &= (np.append(gaps[1:], np.nan) >= gaps) & (np.append(np.nan, gaps[:-1]) >= gaps)
    if not dips.any():
        return None
    return 1 + int((dips & (gaps <= _AS_GOOD * gaps[dips].min() + 1e-9)).argmax())


def _of_partition(plan: Plan, share: float, partition: Partition) -> Matrix:
    last = plan(partition).last_origins()
    drawn = drawn_series(partition.predictions.groups.keys, share)[last.series]
    starts, ends = last.starts[last.series[drawn]], last.ends[last.series[drawn]]
    at = np.minimum(starts + last.stops[drawn], ends)[:, None] - np.arange((_CYCLES + 1) * LONGEST)
    inside = at > starts[:, None]
    values = np.full(at.shape, np.nan)
    values[inside] = last.values[at[inside] - 1]
    return variogram(values)


def variogram(values: Matrix) -> Matrix:
    """By lag: the sum of squared changes in the rows, each without its trend and in its own units, and their number."""
    known = np.isfinite(values)
    counts = np.maximum(known.sum(axis=1, keepdims=True), 1)

    def centred(x: Matrix) -> Matrix:
        return np.where(known, x - np.sum(x, axis=1, keepdims=True, where=known) / counts, 0.0)

    def products(a: Matrix, b: Matrix) -> Floats:
        return (a * b).sum(axis=1, keepdims=True)

    def lagged(a: Matrix, b: Matrix) -> Matrix:
        size = 2 * max(values.shape[1], LONGEST)
        return np.fft.irfft(np.fft.rfft(a, size) * np.fft.rfft(b, size).conj())[:, : LONGEST + 1]

    y, t = centred(values), centred(np.arange(values.shape[1]) + 0 * values)
    with np.errstate(all="ignore"):
        rest = y - t * products(t, y) / products(t, t)
        varies = products(rest, rest) > 1e-20 * products(*2 * [np.nan_to_num(values)])
        y = np.where(varies, rest / np.sqrt(products(rest, rest) / counts), 0.0)
    squares = lagged(y * y, known) + lagged(known, y * y) - 2 * lagged(y, y)
    usable = varies & (_CYCLES * (np.arange(LONGEST + 1) - 1) <= counts)
    return np.array([np.sum(each, axis=0, where=usable) for each in (squares, lagged(known, known))])
