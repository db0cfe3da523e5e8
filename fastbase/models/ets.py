"""Exponential smoothing with a trend and a season.

The recursion cannot be vectorised over time, but it can over parameters: each state is a row of lanes, and one
observation advances them all. Three trends get 16 lanes each, and every round of the search moves their parameters
into a smaller box around the best so far.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from ..runtime.arguments import flag
from ..runtime.jit import Floats, Ints, Matrix, OutFloats, OutMatrix, inline
from .base import Model, SeasonalModel
from .batch import Batch
from .seasonality import ADDED, MULTIPLIED, classical_indices, scratch_size, with_season, without_season
from .walks import end_of_observations, fill, first_observed, walk

NO_TREND, LINEAR, DAMPED = range(3)
ANY_TREND = -1

POINTS, ROUNDS, SHRINK = 16, 5, 0.55

TEMPERATURE = 12.0
"""A form's weight is ``exp(-(AICc - the lowest) / TEMPERATURE)``."""

MOST_BETA = 0.2
"""In ``ETS``, beta is at most this share of alpha: a trend that follows every turn fits well and forecasts badly."""

FIRST_CYCLES, FIRST_PERIODS = 6, 10
"""How much of the history the initial season comes from, and the least that the initial line does."""

_PASSES = 1500
_LANES = 3 * POINTS
_ALPHA, _BETA, _GAMMA, _PHI, _LEVEL, _TREND, _SQUARES = range(0, 7 * _LANES, _LANES)
_UNIT = 7 * _LANES
"""Where each lane's four parameters lie in the unit cube."""
_STATES = _UNIT + 4 * _LANES

# Roberts' low-discrepancy sequence in four dimensions, from -1 to 1.
DESIGN = 2 * ((0.5 + np.arange(ROUNDS * POINTS)[:, None] / 1.1673039782614187 ** np.arange(1, 5)) % 1) - 1


@dataclass(frozen=True)
class Holt(Model):
    """Holt's linear trend method (1957) or, if ``damped``, that of Gardner and McKenzie (1985).

    The weights of level and trend, and the damping, minimise the squared one-step error.

    Examples
    --------
    >>> Holt().forecast([[2.0, 4.0, 6.0, 8.0]], h=2).round(1)
    array([[10., 12.]])
    """

    damped: bool = False

    refits, passes = True, _PASSES

    def __post_init__(self) -> None:
        super().__post_init__()
        flag("damped", self.damped)

    def predict(self, batch: Batch, out: OutMatrix) -> None:
        _smooth(batch, out, 1, DAMPED if self.damped else LINEAR)


@dataclass(frozen=True)
class ETS(SeasonalModel):
    """Automatic exponential smoothing: an average of up to nine forms, weighted by how well each fits.

    The forms have no, a linear or a damped trend, and no, an additive or a multiplicative season (Hyndman, Koehler,
    Ord and Snyder, 2008). Any series with one observation gets an answer.

    Examples
    --------
    >>> ETS(2).forecast([[1.0, 3.0] * 6], h=3).round(2)
    array([[1., 3., 1.]])
    """

    refits, passes = True, _PASSES

    def for_season(self, season_length: int | None, long_season: int | None = None) -> Self:
        return super().for_season(season_length or 1)

    def predict(self, batch: Batch, out: OutMatrix) -> None:
        _smooth(batch, out, self.m, ANY_TREND)


def _smooth(batch: Batch, out: OutMatrix, m: int, trend: int) -> None:
    scratch = (
        np.empty(_STATES),
        np.empty((min(m, batch.longest + 1), _LANES)),
        np.empty(batch.longest),
        np.empty(scratch_size(batch.longest)),
    )
    average_of_forms(batch, out, batch.lead, m, trend, *scratch)


@walk
def average_of_forms(
    y: Floats, stops: Ints, mean: OutMatrix, lead: int, season_length: int, only: int,
    lanes: OutFloats, seasons: OutMatrix, weights: OutFloats, indices: OutFloats,
) -> None:  # fmt: skip
    for o in range(len(stops)):
        end = end_of_observations(y, 0, min(stops[o], len(y)))
        head = first_observed(y[:end])
        past, row = y[head:end], mean[o]
        n, positive, size = _describe(past)
        fill(row, 0.0 if n else math.nan)
        _error_weights(past, season_length, positive and only == ANY_TREND, weights)
        total, lowest = 0.0, math.inf
        for kind in range(3 if n else 0):
            m = season_length if kind else 1
            if kind and not (m > 1 and n >= 2 * m and (positive or kind == ADDED)):
                continue
            if kind and not classical_indices(past[: FIRST_CYCLES * m], m, kind, (3 * m + 3) // 4, indices):
                continue
            _search(past, kind, MOST_BETA if only == ANY_TREND else 1.0, weights, indices[:m], lanes, seasons[:m])
            for trend in range(3):
                lane = _best(lanes, trend)
                k = 3 + trend + (trend > 0) + (m if kind else 0)
                if only != trend and (only != ANY_TREND or (n <= k + 1 and (kind or trend))):
                    continue
                aicc = n * math.log(lanes[_SQUARES + lane] / n + (1e-10 * size) ** 2 + 1e-300) + 2 * k * n / max(
                    n - k - 1, 1
                )
                if not aicc < math.inf:
                    continue
                # The weights so far are scaled down whenever a better form turns up, so that none overflows.
                fade, weight = (
                    math.exp(min(aicc - lowest, 0) / TEMPERATURE),
                    math.exp(min(lowest - aicc, 0) / TEMPERATURE),
                )
                total, lowest = total * fade + weight, min(lowest, aicc)
                _add_forecast(lanes, seasons[:m], lane, kind, len(past), stops[o] + lead - head, fade, weight, row)
        for j in range(len(row)):
            row[j] /= total


@inline
def _describe(y: Floats) -> tuple[int, bool, float]:
    """The number of observations, whether all are positive, and their mean size."""
    n, others, total = 0, 0, 0.0
    for t in range(len(y)):
        n, others, total = n + (y[t] == y[t]), others + (y[t] <= 0), total + (abs(y[t]) if y[t] == y[t] else 0.0)
    return n, others == 0, total / max(n, 1)


@inline
def _error_weights(y: Floats, m: int, relative: bool, weights: OutFloats) -> None:
    """Errors of a positive series tend to grow with its level, so those at a high level count for less."""
    level, rate = (y[0] if len(y) else 1.0), 1 / max(m, 4)
    for t in range(len(y)):
        level += max(rate, 1 / (t + 1)) * (y[t] - level) if y[t] == y[t] else 0.0
        weights[t] = y[0] / level if relative else 1.0


@inline
def _search(
    y: Floats, kind: int, most_beta: float, weights: Floats, indices: Floats, lanes: OutFloats, seasons: OutMatrix
) -> None:
    """Leave in the lanes the last round's parameters, final states and squared errors."""
    flat, level, slope = _first_line(y, kind, indices)
    radius = 0.5
    for turn in range(ROUNDS):
        for trend in range(3):
            first, best = trend * POINTS, _best(lanes, trend)
            for d in range(4):
                unit = lanes[_UNIT + d * _LANES :]
                centre = unit[best] if turn else 0.5
                # The best so far keeps the first lane, so that no round can lose it.
                unit[first] = centre
                for i in range(1, POINTS):
                    unit[first + i] = min(max(centre + radius * DESIGN[turn * POINTS + i, d], 0.0), 1.0)
        for i in range(_LANES):
            trend = i // POINTS
            alpha = lanes[_ALPHA + i] = 1e-4 + 0.9998 * lanes[_UNIT + i]
            lanes[_BETA + i] = most_beta * alpha * lanes[_UNIT + _LANES + i] ** 2 if trend else 0.0
            lanes[_GAMMA + i] = (1 - alpha) * lanes[_UNIT + 2 * _LANES + i] ** 2 if kind else 0.0
            lanes[_PHI + i] = 0.8 + 0.18 * lanes[_UNIT + 3 * _LANES + i] if trend == DAMPED else 1.0
            lanes[_LEVEL + i], lanes[_TREND + i], lanes[_SQUARES + i] = (
                level if trend else flat,
                slope if trend else 0.0,
                0.0,
            )
        for j in range(len(seasons)):
            fill(seasons[j], indices[j] if kind else 0.0)
        _advance(y, kind == MULTIPLIED, weights, lanes, seasons)
        radius *= SHRINK


@inline
def _advance(y: Floats, multiplied: bool, weights: Floats, lanes: OutFloats, seasons: OutMatrix) -> None:
    """Run every lane through the series. A missing value moves the level along its trend, and nothing else."""
    position = 0
    for t in range(len(y)):
        value, weight, season = y[t], weights[t], seasons[position]
        position = position + 1 if position + 1 < len(seasons) else 0
        if value != value:
            for i in range(_LANES):
                lanes[_TREND + i] *= lanes[_PHI + i]
                lanes[_LEVEL + i] += lanes[_TREND + i]
        elif multiplied:
            for i in range(_LANES):
                trend = lanes[_PHI + i] * lanes[_TREND + i]
                level = lanes[_LEVEL + i] + trend
                error = value - level * season[i]
                share = error / (level * season[i])
                lanes[_LEVEL + i] = level + lanes[_ALPHA + i] * level * share
                lanes[_TREND + i] = trend + lanes[_BETA + i] * level * share
                lanes[_SQUARES + i] += weight * error * error
                season[i] += lanes[_GAMMA + i] * season[i] * share
        else:
            for i in range(_LANES):
                trend = lanes[_PHI + i] * lanes[_TREND + i]
                level = lanes[_LEVEL + i] + trend
                error = value - level - season[i]
                lanes[_LEVEL + i] = level + lanes[_ALPHA + i] * error
                lanes[_TREND + i] = trend + lanes[_BETA + i] * error
                lanes[_SQUARES + i] += weight * error * error
                season[i] += lanes[_GAMMA + i] * error


@inline
def _best(lanes: Floats, trend: int) -> int:
    """The lane of this trend with the least error. An earlier one keeps its place against rounding error."""
    best = trend * POINTS
    for i in range(best + 1, best + POINTS):
        error, least = lanes[_SQUARES + i], lanes[_SQUARES + best]
        best = i if error < least * (1 - 1e-9) or (least != least and error == error) else best
    return best


@inline
def _first_line(y: Floats, kind: int, indices: Floats) -> tuple[float, float, float]:
    """The line through the first adjusted observations: its value at the first period and before it, and its slope."""
    m, n = len(indices), 0
    times = values = squares = products = 0.0
    first = without_season(y[0], indices[0], kind)
    for t in range(len(y)):
        if n < max(FIRST_PERIODS, 2 * m) and y[t] == y[t]:
            value = without_season(y[t], indices[t % m], kind) - first
            n, times, values, squares, products = (
                n + 1,
                times + t,
                values + value,
                squares + t * t,
                products + t * value,
            )
    slope = (products - times * values / n) / (squares - times * times / n) if n > 1 else 0.0
    at_zero = first + (values - slope * times) / n
    return at_zero, at_zero - slope, slope


@inline
def _add_forecast(
    lanes: Floats, seasons: Matrix, lane: int, kind: int, length: int, target: int, fade: float, weight: float,
    row: OutFloats,
) -> None:  # fmt: skip
    phi, level, trend = lanes[_PHI + lane], lanes[_LEVEL + lane], lanes[_TREND + lane]
    skipped = target - length
    level += trend * (skipped if phi == 1 else phi * (1 - phi**skipped) / (1 - phi))
    trend *= phi**skipped
    for j in range(len(row)):
        trend *= phi
        level += trend
        row[j] = fade * row[j] + weight * with_season(level, seasons[(target + j) % len(seasons), lane], kind)
