"""Models of the seasonally adjusted series: the benchmarks of the M competitions."""

import math
from dataclasses import dataclass

import numpy as np

from ..runtime.jit import Floats, Ints, OutFloats, OutMatrix, inline
from .base import SeasonalModel
from .batch import Batch
from .seasonality import scratch_size, seasonal_indices, with_season, without_season
from .smoothing import LEAST_ALPHA, MOST_ALPHA, best_level
from .walks import walk


@dataclass(frozen=True)
class Naive2(SeasonalModel):
    """The M4 benchmark: naive on the seasonally adjusted series, with the season put back.

    Only a series with three cycles and a significant autocorrelation at lag m is adjusted: by ratios to
    a centred moving average, or by differences if any value is at or below zero.

    Examples
    --------
    >>> Naive2(2).forecast([[1.0, 3.0] * 6], h=3)
    array([[1., 3., 1.]])
    """

    refits = True

    def predict(self, batch: Batch, out: OutMatrix) -> None:
        adjusted_naive(batch, out, batch.lead, self.m, np.empty(scratch_size(batch.longest) + 1))


@dataclass(frozen=True)
class Theta(SeasonalModel):
    """The Theta method (Assimakopoulos and Nikolopoulos, 2000), adjusted for season as ``Naive2`` is.

    It is the mean of two forecasts: the least-squares line, and ``SES`` on the series with its distances
    from that line doubled.

    Examples
    --------
    >>> Theta(1).forecast([[2.0, 4.0, 6.0, 8.0]], h=2).round(1)
    array([[ 9., 10.]])
    """

    refits = True

    def predict(self, batch: Batch, out: OutMatrix) -> None:
        theta(batch, out, batch.lead, self.m, np.empty(scratch_size(batch.longest) + 1))


@inline
def _reseason(row: OutFloats, target: int, m: int, kind: int, indices: Floats) -> None:
    for j in range(len(row) if kind else 0):
        row[j] = with_season(row[j], indices[(target + j) % m], kind)


@walk
def adjusted_naive(y: Floats, stops: Ints, mean: OutMatrix, lead: int, m: int, work: OutFloats) -> None:
    for o in range(len(stops)):
        past = y[: stops[o]]
        kind = seasonal_indices(past, m, work)
        last = len(past) - 1
        while last >= 0 and past[last] != past[last]:
            last -= 1
        mean[o] = without_season(past[last], work[last % m if kind else 0], kind) if last >= 0 else math.nan
        _reseason(mean[o], stops[o] + lead, m, kind, work)


@walk
def theta(y: Floats, stops: Ints, mean: OutMatrix, lead: int, m: int, work: OutFloats) -> None:
    for o in range(len(stops)):
        past = y[: stops[o]]
        kind = seasonal_indices(past, m, work)
        cycle = m if kind else 1
        adjusted = work[cycle : cycle + len(past)]
        for start in range(0, len(past), m if kind else max(len(past), 1)):
            block, into = past[start : start + m] if kind else past, adjusted[start:]
            for t in range(len(block)):
                into[t] = without_season(block[t], work[t] if kind else 0.0, kind)

        middle, centre, slope = _line(adjusted)
        n = 0
        for t in range(len(adjusted)):
            if adjusted[t] == adjusted[t]:
                adjusted[n] = 2 * adjusted[t] - (centre + slope * (t - middle))
                n += 1
        level = best_level(adjusted[:n], LEAST_ALPHA, MOST_ALPHA)
        for j in range(mean.shape[1]):
            mean[o, j] = (level + centre + slope * (stops[o] + lead + j - middle)) / 2
        _reseason(mean[o], stops[o] + lead, m, kind, work)


@inline
def _line(y: Floats) -> tuple[float, float, float]:
    """Mean time, mean value and slope of the least-squares line. One observation has no slope."""
    n, times, values = 0, 0.0, 0.0
    for t in range(len(y)):
        ok = y[t] == y[t]
        n, times, values = n + ok, times + (t if ok else 0.0), values + (y[t] if ok else 0.0)
    middle, centre = times / max(n, 1), values / max(n, 1)
    squares = products = 0.0
    for t in range(len(y)):
        ok = y[t] == y[t]
        dt = t - middle if ok else 0.0
        squares, products = squares + dt * dt, products + dt * ((y[t] if ok else centre) - centre)
    return middle, centre, products / squares if n > 1 else 0.0
