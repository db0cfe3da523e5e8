"""A plain season in data whose times imply none, so that the baselines do not overlook it."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from ..frames.keys import Keys, drawn_series
from ..runtime.jit import Floats, Matrix
from .backends.base import Backend, Partition
from .schedule import Schedule

LONGEST = 366
"""The longest season that is looked for."""
_LAGS = (LONGEST + 1) * 3 // 2 + 1
_CYCLES = 2
"""A series says something about the lags that fit into its history this often."""
_SERIES = 200
"""About how many are looked at."""
_DIP = 0.95
_AS_GOOD = 0.7
"""A lag is a season of its own, and no part of a longer one, if its dip is this share of the deepest, in logs."""


class Seasons(NamedTuple):
    length: int | None = None
    long: int | None = None
    """A multiple at which values differ less still."""


def plain_seasons(backend: Backend, plan: Callable[[Partition], tuple[Keys, Schedule]], series: int) -> Seasons:
    """The shortest lag at which values differ clearly less than at the lags around it, and about as much so as at any.

    Without a season, values differ more the further apart they are. ``series`` is the number in the plan.
    """
    own, around, pairs, count = np.sum(backend.map(partial(_of_partition, plan, _SERIES / max(series, 1))), axis=0)
    with np.errstate(all="ignore"):
        ratios = np.maximum(own / around, 1e-6)
        # Luck makes deeper dips in few series, in few pairs and, as series may all wander alike, in few cycles.
        cycles = 1 + pairs / count / np.arange(len(pairs))
        plain = ratios < _DIP - np.sqrt(0.1 / count + 4 / pairs + 8 / cycles**5)
    plain &= ~(np.roll(ratios, 1) < ratios) & ~(np.roll(ratios, -1) < ratios) & (np.arange(len(plain)) <= LONGEST)
    if not plain.any():
        return Seasons()
    depths = -np.log(np.where(plain, ratios, 1))
    length = int((depths >= _AS_GOOD * depths.max()).argmax())
    deepest = length * int(depths[::length].round(1).argmax())
    return Seasons(length, deepest if deepest > length else None)


def _of_partition(plan: Callable[[Partition], tuple[Keys, Schedule]], share: float, partition: Partition) -> Matrix:
    keys, schedule = plan(partition)
    last = schedule.last_origins()
    drawn = drawn_series(keys, share)[last.series]
    starts, ends = last.starts[last.series[drawn]], last.ends[last.series[drawn]]
    ends = np.minimum(starts + last.stops[drawn], ends)
    at = ends[:, None] - np.arange(min((ends - starts).max(initial=1), (_CYCLES + 1) * LONGEST))
    inside = at > starts[:, None]
    values = np.full(at.shape, np.nan)
    values[inside] = last.values[at[inside] - 1]
    with np.errstate(all="ignore"):
        return _dips(values)


def _dips(values: Matrix) -> Matrix:
    """By lag, summed over rows: the squared changes, what the lags within half of it suggest, the pairs and the rows.

    Each row is set against itself, since the shorter ones drop out at long lags.
    """
    squares, pairs = variogram(values)
    lags, known = np.arange(LONGEST + 2), pairs > 0
    gaps = np.where(known, squares / np.maximum(pairs, 1), 0.0)
    totals, counts = (np.cumsum(np.pad(each, ((0, 0), (1, 0))), axis=1) for each in (gaps, known))
    low, high = lags - lags // 2, lags + lags // 2 + 1
    around = (totals[:, high] - totals[:, low]) / np.maximum(counts[:, high] - counts[:, low], 1)
    weights = pairs[:, lags] * (_CYCLES * (lags - 1) <= pairs[:, :1]) * (lags > 1)
    return np.sum([weights * gaps[:, lags], weights * around, weights, weights > 0], axis=1)


def variogram(values: Matrix) -> tuple[Matrix, Matrix]:
    """By row and lag: the sum of squared changes, without the row's trend and in its own units, and their number."""
    known = np.isfinite(values)
    counts = np.maximum(known.sum(axis=1, keepdims=True), 1)

    def centred(x: Matrix) -> Matrix:
        return np.where(known, x - np.sum(x, axis=1, keepdims=True, where=known) / counts, 0.0)

    def products(a: Matrix, b: Matrix) -> Floats:
        return (a * b).sum(axis=1, keepdims=True)

    def lagged(a: Matrix, b: Matrix) -> Matrix:
        width = values.shape[1]
        found = np.fft.irfft(np.fft.rfft(a, 2 * width) * np.fft.rfft(b, 2 * width).conj())[:, : min(width, _LAGS)]
        return np.pad(found, ((0, 0), (0, _LAGS - found.shape[1])))

    y, t = centred(values), centred(np.arange(values.shape[1]) + 0 * values)
    rest = y - t * products(t, y) / products(t, t)
    varies = products(rest, rest) > 1e-20 * products(*2 * [np.nan_to_num(values)])
    y = np.where(varies, rest / np.sqrt(products(rest, rest) / counts), 0.0)
    squares = lagged(y * y, known) + lagged(known, y * y) - 2 * lagged(y, y)
    return squares, np.rint(lagged(known, known)) * varies
