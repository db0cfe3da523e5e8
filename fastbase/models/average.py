"""Constant forecasts from the whole history."""

import math
from dataclasses import dataclass

import numpy as np

from ..runtime.caching import shared
from ..runtime.jit import Floats, Ints, OutFloats, OutMatrix, inline
from .base import Model, TextbookModel
from .batch import Batch
from .walks import NO_SPREAD, Spread, fill, first_observed, textbook_walk


@dataclass(frozen=True)
class HistoricAverage(TextbookModel):
    """The mean of all observations.

    Examples
    --------
    >>> HistoricAverage().forecast([[1.0, 5.0, 3.0]], h=2)
    array([[3., 3.]])
    """

    def write_points(self, batch: Batch, out: OutMatrix, spread: Spread = NO_SPREAD) -> None:
        if len(spread.se):
            running_mean(batch, out, spread)
        else:
            out[:] = means(batch)


@dataclass(frozen=True)
class Zero(Model):
    """Forecast nothing. On series that are mostly zero it is hard to beat on absolute error.

    Examples
    --------
    >>> Zero().forecast([[0.0, 4.0, 0.0]], h=2)
    array([[0., 0.]])
    """

    def write_points(self, batch: Batch, out: OutMatrix) -> None:
        out[:] = 0.0


@shared
def means(batch: Batch) -> OutMatrix:
    """A column with the mean of the history at each origin. It is not finite if any value is infinite."""
    running_mean(batch, out := np.empty((len(batch), 1)), NO_SPREAD)
    return out


@textbook_walk
def running_mean(y: Floats, stops: Ints, mean: OutMatrix, se: OutMatrix, df: OutFloats) -> None:
    head = first_observed(y)
    centre = y[head] if head < len(y) else 0.0
    done = n = 0
    total = centred = squares = 0.0
    for o in range(len(stops)):
        fresh = y[done : stops[o]]
        done = stops[o]
        count, added = sum_observed(fresh)
        n, total = n + count, total + added
        fill(mean[o], total / n if n else math.nan)
        if len(se):
            for t in range(len(fresh)):
                deviation = (fresh[t] if fresh[t] == fresh[t] else centre) - centre
                centred, squares = centred + deviation, squares + deviation * deviation
            spread = max(squares - centred * centred / max(n, 1), 0.0)
            fill(se[o], mean_error(spread, n - 1, n))
            df[o] = n - 1


@inline
def sum_observed(y: Floats) -> tuple[int, float]:
    n, total = 0, 0.0
    for t in range(len(y)):
        ok = y[t] == y[t]  # A select vectorises; an `if` does not.
        n, total = n + ok, total + (y[t] if ok else 0.0)
    return n, total


@inline
def mean_error(squares: float, df: float, n: float, leverage: float = 0.0) -> float:
    """Standard error of a new value about a mean of ``n``, given the residual sum of squares."""
    return math.sqrt(squares / df * (1 + 1 / n + leverage)) if df > 0 and n > 0 else math.nan
