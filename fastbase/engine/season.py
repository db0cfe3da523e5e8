"""A plain season in data whose times imply none, so that the models that choose for themselves can use it."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..frames.keys import Keys, drawn_series
from ..models.adjusted import line
from ..models.batch import Batch
from ..models.history import sum_changes
from ..models.walks import walk
from ..runtime.jit import Floats, Ints, Matrix, OutFloats, OutMatrix
from .backends.base import Backend, Partition
from .sample import FEW_SERIES
from .schedule import Schedule

LONGEST = 366
"""The longest season that is looked for."""
_LAGS = (LONGEST + 1) * 3 // 2 + 1
_CYCLES = 2
"""A series says something about the lags that fit into its history this often."""
_DIP = 0.95
_AS_GOOD = 0.7
"""A lag is a season of its own, and no part of a longer one, if its dip is this share of the deepest, in logs."""


class Seasons(NamedTuple):
    length: int | None = None
    long: int | None = None
    """A multiple at which values differ less still."""


def seasons_in(batch: Batch) -> Seasons:
    """Those of the histories at a batch's origins."""
    return _seasons(_dips(batch))


def plain_seasons(backend: Backend, plan: Callable[[Partition], tuple[Keys, Schedule]], series: int) -> Seasons:
    """Those of the histories at each series' last origin. ``series`` is the number in the plan."""

    def of_partition(partition: Partition) -> Matrix:
        keys, schedule = plan(partition)
        last = schedule.last_origins()
        return _dips(last.only(np.flatnonzero(drawn_series(keys, FEW_SERIES / max(series, 1))[last.series])))

    return _seasons(np.sum(backend.map(of_partition), axis=0))


def _seasons(dips: Matrix) -> Seasons:
    """The shortest lag at which values differ clearly less than at the lags around it, and about as much so as at any.

    Without a season, values differ more the further apart they are.
    """
    own, around, pairs, count = dips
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


def _dips(batch: Batch) -> Matrix:
    """By lag, summed over origins: the squared changes, what the lags within half of it suggest, the pairs, and one.

    Each series is set against itself, since the shorter ones drop out at long lags.
    """
    batch = batch.sliding((_CYCLES + 1) * LONGEST)
    squares, pairs = variogram(batch, lags := min(_LAGS, batch.longest * 3 // (2 * _CYCLES) + 4))
    at, known = np.arange(min((2 * lags - 1) // 3, LONGEST + 2)), pairs > 0
    gaps = np.where(known, squares / np.maximum(pairs, 1), 0.0)
    totals, counts = (np.cumsum(np.pad(each, ((0, 0), (1, 0))), axis=1) for each in (gaps, known))
    low, high = at - at // 2, at + at // 2 + 1
    around = (totals[:, high] - totals[:, low]) / np.maximum(counts[:, high] - counts[:, low], 1)
    weights = pairs[:, at] * (_CYCLES * (at - 1) <= pairs[:, :1]) * (at > 1)
    sums = np.sum([weights * gaps[:, at], weights * around, weights, weights > 0], axis=1)
    return np.pad(sums, ((0, 0), (0, LONGEST + 2 - sums.shape[1])))


def variogram(batch: Batch, lags: int) -> tuple[Matrix, Matrix]:
    """By origin and lag: the sum of squared changes of the standardised detrended series, and their number."""
    found = _variogram(batch, np.zeros((len(batch), 2 * lags)), np.empty(batch.longest))
    return found[:, :lags], found[:, lags:]


@walk
def _variogram(y: Floats, stops: Ints, out: OutMatrix, work: OutFloats) -> None:
    lags = out.shape[1] // 2
    for o in range(len(stops)):
        past = y[: stops[o]]
        rest, (middle, centre, slope) = work[: len(past)], line(past)
        n, squares, size = 0, 0.0, 0.0
        for t in range(len(past)):
            rest[t] = past[t] - centre - slope * (t - middle)
            if rest[t] == rest[t]:
                n, squares, size = n + 1, squares + rest[t] * rest[t], size + past[t] * past[t]
        for lag in range(min(lags, len(past)) if squares > 1e-20 * size else 0):
            pairs, total = sum_changes(rest, 0, len(past), lag, True)
            out[o, lag], out[o, lags + lag] = total / squares * n, pairs
