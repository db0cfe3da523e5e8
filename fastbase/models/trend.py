"""Least squares on time, on the season, or on both."""

import math
from dataclasses import dataclass

import numpy as np

from ..runtime.jit import Floats, Ints, OutFloats, OutMatrix
from .average import mean_error
from .base import SeasonalModel, TextbookModel
from .batch import Batch
from .walks import NO_SPREAD, Spread, fill, first_observed, textbook_walk


@dataclass(frozen=True)
class LinearTrend(TextbookModel):
    """The least-squares line through the history. Needs two observations.

    Examples
    --------
    >>> LinearTrend().forecast([[3.0, 5.0, 7.0]], h=2)
    array([[ 9., 11.]])
    """

    def write_points(self, batch: Batch, out: OutMatrix, spread: Spread = NO_SPREAD) -> None:
        regress(batch, out, spread, 1, trend=True)


@dataclass(frozen=True)
class SeasonalTrend(SeasonalModel, TextbookModel):
    """Least squares on time, with an intercept for each season. Needs one season observed twice.

    Examples
    --------
    >>> SeasonalTrend(2).forecast([[1.0, 5.0, 3.0, 7.0]], h=3)
    array([[5., 9., 7.]])
    """

    def write_points(self, batch: Batch, out: OutMatrix, spread: Spread = NO_SPREAD) -> None:
        regress(batch, out, spread, self.m, trend=True)


def regress(batch: Batch, out: OutMatrix, spread: Spread, m: int, trend: bool) -> None:
    least_squares(batch, out, spread, batch.lead, m, trend, np.empty(3 * min(m, batch.longest)))


@textbook_walk
def least_squares(
    y: Floats, stops: Ints, mean: OutMatrix, se: OutMatrix, df: OutFloats,
    lead: int, m: int, trend: bool, work: OutFloats,
) -> None:  # fmt: skip
    # Each observation adds its own recursive residual to `squares`. The closed form Syy - Sxy²/Sxx
    # cancels to noise on a steep trend with little scatter.
    k = min(m, len(y))
    counts, time_sums, value_sums = work[:k], work[k : 2 * k], work[2 * k : 3 * k]
    fill(work[: 3 * k], 0.0)
    head = first_observed(y)
    centre = y[head] if head < len(y) else 0.0
    done = season = repeats = 0
    slope = time_squares = squares = 0.0
    for o in range(len(stops)):
        for t in range(done, min(stops[o], len(y))):
            if y[t] == y[t]:
                n, value = counts[season], y[t] - centre
                if n:
                    weight = n / (n + 1)
                    dt = t - time_sums[season] / n
                    residual = value - value_sums[season] / n - slope * dt
                    before, time_squares = time_squares, time_squares + weight * dt * dt
                    if trend:
                        slope += weight * dt * residual / time_squares
                        weight *= before / time_squares
                    squares += weight * residual * residual
                    repeats += 1
                counts[season] = n + 1
                time_sums[season] += t
                value_sums[season] += value
            season = season + 1 if season + 1 < m else 0
        done = stops[o]

        freedom = repeats - trend
        for j in range(mean.shape[1]):
            t = stops[o] + lead + j
            at = t % m
            n = counts[at] if at < k and freedom >= 0 else 0.0
            dt = t - time_sums[at] / n if n else 0.0
            mean[o, j] = centre + value_sums[at] / n + slope * dt if n else math.nan
            if len(se):
                se[o, j] = mean_error(squares, freedom, n, dt * dt / time_squares if trend and n else 0.0)
                df[o] = freedom
