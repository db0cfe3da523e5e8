"""The two lines of the Theta method, without its seasonal adjustment."""

from dataclasses import dataclass

import numpy as np

from ..runtime.jit import Floats, Ints, OutFloats, OutMatrix, inline
from .alpha import alpha_scratch
from .base import Model
from .batch import Batch
from .smoothing import levels_of_one_fit
from .walks import walk


@dataclass(frozen=True)
class ThetaLines(Model):
    """The mean of the least-squares line, and of ``SES`` on the series with its distances from that line doubled."""

    refits = True

    def predict(self, batch: Batch, out: OutMatrix) -> None:
        theta_lines(batch, out, batch.lead, batch.fit_once, np.empty(batch.longest), alpha_scratch(batch.longest))


@walk
def theta_lines(
    y: Floats, stops: Ints, mean: OutMatrix, lead: int, fit_once: bool, doubled: OutFloats, work: OutFloats
) -> None:
    size = len(stops) if fit_once else 1
    for first in range(0, len(stops), size):
        own, rows = stops[first : first + size], mean[first : first + size]
        past = y[: own[size - 1]]
        middle, centre, slope = _line(past)
        for t in range(len(past)):
            doubled[t] = 2 * past[t] - (centre + slope * (t - middle))
        levels_of_one_fit(doubled[: len(past)], own, rows, doubled, work)
        for o in range(size):
            row = rows[o]
            for j in range(len(row)):
                row[j] = (row[j] + centre + slope * (own[o] + lead + j - middle)) / 2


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
