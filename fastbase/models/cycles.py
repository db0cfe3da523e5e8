"""Far steps follow the means of whole cycles. A cycle is one run through the season, such as a day of hours.

``ETS`` and ``ARIMA`` are fitted one step ahead. In hourly data they take a quiet evening for a trend, and carry it on
for weeks. So the same formula also forecasts the daily means, without a season, and those are spread over the day by
its usual shape. The further ahead a step is, the more it counts that second forecast. This is temporal aggregation,
as in Kourentzes, Petropoulos and Trapero (2014).
"""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ..runtime.jit import Floats, Ints, Matrix, OutMatrix, kernel
from .average import sum_observed
from .batch import Batch
from .walks import fill, walk

SHORTEST_CYCLE = 13
"""Shorter cycles, such as weeks of days, are not forecast for enough steps to gain."""

CYCLES, SHAPE_CYCLES = 100, 7
"""So many means are forecast from, and so many cycles give the shape. A shorter history keeps its first forecast."""

HALFWAY = 48
"""The step at which both forecasts count alike."""


def periods_read(m: int) -> int:
    return CYCLES * m if m >= SHORTEST_CYCLE else 0


def follow_cycle_means(
    without_season: Callable[[Batch, OutMatrix], None], batch: Batch, m: int, out: OutMatrix
) -> None:
    """``out`` holds a formula's forecasts with the season ``m``, and ``without_season`` is that formula with none."""
    if m < SHORTEST_CYCLE or batch.stops.max(initial=0) < SHAPE_CYCLES * m:
        return
    means = _cycle_means(batch, np.empty((len(batch), CYCLES)), m)
    shapes = _shapes(batch, np.empty((len(batch), m)))
    cycles_ahead = -(-(batch.lead + batch.h) // m)
    forecasts = np.empty((len(batch), cycles_ahead))
    without_season(replace(Batch.of_rows(means), h=cycles_ahead, signed=batch.signed), forecasts)
    _blend(forecasts, shapes, batch.lead, out)


@walk
def _cycle_means(y: Floats, stops: Ints, out: OutMatrix, m: int) -> None:
    """The last cycle ends at the origin. One with under three quarters of its values has no mean."""
    for o in range(len(stops)):
        for k in range(CYCLES):
            start = stops[o] - (CYCLES - k) * m
            observed, total = sum_observed(y[max(start, 0) : max(start + m, 0)])
            out[o, k] = total / observed if 4 * observed >= 3 * m else math.nan


@walk
def _shapes(y: Floats, stops: Ints, out: OutMatrix) -> None:
    """The mean of each position in the last cycles, from the origin's on."""
    m = out.shape[1]
    for o in range(len(stops)):
        start = stops[o] - SHAPE_CYCLES * m
        fill(out[o], math.nan)
        if start >= 0:
            for position in range(m):
                observed, total = sum_observed(y[start + position : stops[o] : m])
                out[o, position] = total / observed


@kernel
def _blend(means: Matrix, shapes: Matrix, lead: int, out: OutMatrix) -> None:
    """A shape that is never negative is scaled to the mean of its cycle, and any other is shifted."""
    m = shapes.shape[1]
    for o in range(len(out)):
        shape = shapes[o]
        positions, total = sum_observed(shape)
        usual = total / positions
        negatives = 0
        for position in range(m):
            negatives += shape[position] < 0
        for j in range(out.shape[1]):
            cycle, position = divmod(lead + j, m)
            if usual > 0 and not negatives:
                far = shape[position] * (means[o, cycle] / usual)
            else:
                far = shape[position] + (means[o, cycle] - usual)
            step = lead + j + 1.0
            if not math.isnan(far):
                out[o, j] += (far - out[o, j]) * step**2 / (step**2 + HALFWAY**2)
