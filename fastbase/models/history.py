"""Walks that measure a series at each origin, rather than forecast it."""

import math
from typing import NamedTuple

import numpy as np

from ..runtime.caching import shared
from ..runtime.jit import Floats, Ints, OutMatrix, inline
from .batch import Batch
from .walks import walk

_SAFE_POWER = 300
_SAFE = 2.0 ** (_SAFE_POWER - 1)
DOUBLE_NOISE, _SINGLE_NOISE = 2.0**-42, 2.0**-22
"""Changes up to this share of a series' size are rounding noise, in numbers of 64 and of 32 bits."""


def actuals(batch: Batch, cumulative: bool = False) -> OutMatrix:
    """What happened in the periods that each origin forecasts, or its running totals. NaN where that is unknown."""
    found = _actuals(batch, np.empty((len(batch), batch.h)), batch.lead)
    return found.cumsum(axis=1, out=found) if cumulative else found


def scales(batch: Batch, m: int, power: int) -> Floats:
    """The mean of ``|y[t] - y[t-m]| ** power`` up to each origin, for a power of 1 or 2.

    It is NaN if unknown, and 0 if all the changes are rounding noise. Squares start at the first value that is not
    zero, as in the M5 competition.
    """
    return _scales(batch, np.empty((len(batch), 1)), m, power == 2).ravel()


def excess_powers(batch: Batch) -> np.ndarray:
    """By origin: the power of two by which the history lies beyond the sizes whose squares are safe, or else 0."""
    powers = np.frexp(_largest(batch, np.empty((len(batch), 1))).ravel())[1]
    return np.where(np.abs(powers) > _SAFE_POWER, powers - np.sign(powers) * _SAFE_POWER // 2, 0)


class Totals(NamedTuple):
    """Counts of a series' history up to each origin."""

    observed: Floats
    zeros: Floats
    negatives: Floats
    volume: Floats
    """The sum of ``|y|``."""
    age: Floats
    """Periods since the last observation: 0 if the period before the origin has one."""


@shared
def totals(batch: Batch) -> Totals:
    return Totals(*_totals(batch, np.empty((len(batch), len(Totals._fields)))).T)


@walk
def _actuals(y: Floats, stops: Ints, out: OutMatrix, lead: int) -> None:
    for o in range(len(stops)):
        row = out[o]
        known = y[stops[o] + lead :][: len(row)]
        for j in range(len(known)):
            row[j] = known[j]
        for j in range(len(known), len(row)):
            row[j] = math.nan


@walk
def _largest(y: Floats, stops: Ints, out: OutMatrix) -> None:
    done, largest = 0, 0.0
    for o in range(len(stops)):
        fresh, larger = y[done : stops[o]], 0
        for t in range(len(fresh)):  # A count vectorises, and a maximum does not. Most series need only the count.
            larger += abs(fresh[t]) > _SAFE
        for t in range(len(fresh)):
            if not larger and largest >= 1 / _SAFE:
                break
            largest = abs(fresh[t]) if abs(fresh[t]) > largest else largest
        done, out[o, 0] = stops[o], largest


@inline
def write_scales(y: Floats, stops: Ints, out: OutMatrix, m: int, squared: bool) -> None:
    """The walk behind ``scales``."""
    first = 0
    while squared and first < len(y) and not abs(y[first]) > 0:
        first += 1
    done, n, total, size, varies = first, 0, 0.0, 0.0, False
    for o in range(len(stops)):
        stop = min(max(stops[o], first), len(y))
        count, added = sum_changes(y, max(done, first + m), stop, m, squared)
        while done < stop and not varies:
            size = abs(y[done]) if abs(y[done]) > size else size
            varies = done >= first + m and _differ(y[done], y[done - m], size)
            done += 1
        done, n, total = stop, n + count, total + added
        out[o, 0] = math.nan if not n else total / n if varies else 0.0


_scales = walk(write_scales)


@inline
def _differ(a: float, b: float, size: float) -> bool:
    """By more than rounding noise, of which whole numbers have none."""
    if a % 1 == 0 and b % 1 == 0:
        return a != b
    single = a == np.float32(a) and b == np.float32(b)
    return abs(a - b) > size * (_SINGLE_NOISE if single else DOUBLE_NOISE)


@inline
def extremes(y: Floats, low: float, high: float) -> tuple[float, float]:
    """These two, widened to take in every observation."""
    other_low, other_high, half = low, high, len(y) // 2
    # From both halves at once, since a comparison that honours NaN does not vectorise, and waits on the one before.
    front, back = y[: len(y) - half], y[half:]
    for t in range(len(front)):
        a, b = front[t], back[t]
        low, high = a if a < low else low, a if a > high else high
        other_low, other_high = b if b < other_low else other_low, b if b > other_high else other_high
    return min(low, other_low), max(high, other_high)


@inline
def sum_changes(y: Floats, begin: int, end: int, lag: int, squared: bool) -> tuple[int, float]:
    """How many ``y[t] - y[t-lag]`` are known for t from ``begin`` to ``end``, and their absolute or squared sum."""
    now, before = y[max(begin, lag) : end], y[max(begin, lag) - lag :]
    n, total = 0, 0.0
    for t in range(len(now)):
        change = abs(now[t] - before[t])
        ok = change == change
        n, total = n + ok, total + ((change * change if squared else change) if ok else 0.0)
    return n, total


@walk
def _totals(y: Floats, stops: Ints, out: OutMatrix) -> None:
    done = n = zeros = negatives = known = 0
    volume = 0.0
    for o in range(len(stops)):
        fresh = y[done : stops[o]]
        for t in range(len(fresh)):
            ok = fresh[t] == fresh[t]
            n, zeros, negatives = n + ok, zeros + (fresh[t] == 0), negatives + (fresh[t] < 0)
            volume += abs(fresh[t]) if ok else 0.0
            known = max(known, done + t + 1 if ok else 0)
        done = stops[o]
        out[o, 0], out[o, 1], out[o, 2], out[o, 3], out[o, 4] = n, zeros, negatives, volume, done - known
