"""Positions in the season on which a series plainly never sells, such as the Sundays of a shop."""

import math

import numpy as np

from ..runtime.caching import shared
from ..runtime.jit import Flags, Floats, Ints, Matrix, OutMatrix, kernel
from .batch import Batch
from .walks import walk

LEAST_CYCLES = 4

CHANCE = 0.01
"""A position is closed if so long a run of zeros would come about less often than this, among all positions."""


@shared
def closed_steps(batch: Batch, m: int, long_season: int | None) -> Matrix:
    """By origin, and by step over one cycle: 1 where the series is closed. It has no columns if nothing is.

    In hourly data the cycle is the week, so that a weekday can be closed as well as an hour.
    """
    cycle = 7 * m if long_season == 7 * m else m
    if m == 1 or batch.longest <= m or not _idle_periods(batch, np.zeros((len(batch), 1)), cycle).any():
        return np.empty((len(batch), 0))
    closed = closed_positions(batch, m)
    if cycle > m:
        closed = np.maximum(closed_positions(batch, cycle, stride=m), np.tile(closed, 7))
    return closed if closed.any() else closed[:, :0]


def is_closed(batch: Batch, m: int, long_season: int | None) -> np.ndarray | None:
    """The same by origin and step, or None if nothing is closed."""
    closed = closed_steps(batch, m, long_season)
    return closed[:, np.arange(batch.h) % closed.shape[1]] > 0 if closed.size else None


@walk
def _idle_periods(y: Floats, stops: Ints, out: OutMatrix, cycle: int) -> None:
    """How many periods of the last cycle are zero or missing. Without one, no position can be closed."""
    for o in range(len(stops)):
        recent = y[: stops[o]][-cycle:]
        idle = 0
        for t in range(len(recent)):
            idle += not abs(recent[t]) > 0
        out[o, 0] = idle


def closed_positions(batch: Batch, m: int, stride: int = 1) -> OutMatrix:
    """By origin, and by step over one season: 1 where the series is closed, and 0 elsewhere.

    A position is judged against those a multiple of ``stride`` away, such as the same hour on other days.
    """
    return _closed(batch, np.zeros((len(batch), m)), batch.lead, stride, np.empty((2, batch.longest)))


@walk
def _closed(y: Floats, stops: Ints, out: OutMatrix, lead: int, stride: int, work: OutMatrix) -> None:
    m, done, observed, sales = out.shape[1], 0, work[0], work[1]
    for o in range(len(stops)):
        end = min(stops[o], len(y))
        for last in range(max(end - m, 0), end):
            t, zeros, begin = last, 0, last
            while t >= 0 and not abs(y[t]) > 0:
                zeros, begin, t = zeros + (y[t] == 0), t if y[t] == 0 else begin, t - m
            if zeros < LEAST_CYCLES:
                continue
            for t in range(done, end):  # Running counts, which only a series with such a run needs.
                observed[t] = (y[t] == y[t]) + (observed[t - stride] if t >= stride else 0.0)
                sales[t] = (abs(y[t]) > 0) + (sales[t - stride] if t >= stride else 0.0)
            done, latest = end, end - 1 - (end - 1 - begin) % stride
            share = (sales[latest] - sales[begin]) / (observed[latest] - observed[begin] + 1)
            out[o, (last - stops[o] - lead) % m] = m * (1 - share) ** zeros < CHANCE


@kernel
def keep_closed(closed: Matrix, origins: Ints, earlier: Ints, passes_on: Flags, points: OutMatrix) -> None:
    """Make a forecast zero on closed positions. Where an origin ``passes_on`` what it had there, its total stays.

    Row ``i`` of ``points`` starts ``earlier[i]`` periods before the forecast of ``origins[i]``, and spans a season.
    """
    m = closed.shape[1]
    for i in range(len(points)):
        is_closed = closed[origins[i]]
        row = points[i]
        first = -earlier[i] % m
        lost = count = 0.0
        for j in range(m):
            if is_closed[(first + j) % m]:
                lost += row[j]
                count += 1
        if not count:
            continue
        extra = lost / (m - count) if passes_on[origins[i]] and not math.isnan(lost) else 0.0
        for j in range(len(row)):
            row[j] = 0.0 if is_closed[(first + j) % m] else row[j] + extra
