"""Models for demand that is often zero.

A demand is any observation other than zero. Missing periods are passed over: they do not lengthen the
interval between demands. A history without a demand forecasts zero.
"""

import math
from dataclasses import dataclass

import numpy as np

from ..runtime.arguments import choice, fraction
from ..runtime.jit import Floats, Ints, OutFloats, OutMatrix, inline
from .base import Model
from .batch import Batch
from .smoothing import alpha_scratch, best_level, smoothed
from .walks import fill, pack_observed, walk

CROSTON_ALPHA = 0.1
LEAST_ALPHA, MOST_ALPHA = 0.1, 0.3


@dataclass(frozen=True)
class Croston(Model):
    """Croston's method (1972): the smoothed size of demands over the smoothed interval between them.

    ``variant`` is ``"classic"`` (alpha 0.1), ``"optimized"`` (each alpha fitted from 0.1 to 0.3), or
    ``"sba"`` (classic times 0.95, the bias correction of Syntetos and Boylan, 2005).

    Examples
    --------
    >>> Croston().forecast([[0.0, 4.0, 0.0, 4.0]], h=2)
    array([[2., 2.]])
    """

    variant: str = "classic"

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.variant == "optimised":
            object.__setattr__(self, "variant", "optimized")
        choice("variant", self.variant, ("classic", "optimized", "sba"))

    @property
    def refits(self) -> bool:
        return self.variant == "optimized"

    def write_points(self, batch: Batch, out: OutMatrix) -> None:
        if self.variant == "optimized":
            fitted_croston(batch, out, np.empty(2 * batch.longest), alpha_scratch(batch.longest))
        else:
            factor = 1 - CROSTON_ALPHA / 2 if self.variant == "sba" else 1.0
            croston(batch, out, factor, np.empty(2 * batch.longest))


@dataclass(frozen=True)
class TSB(Model):
    """Smoothed demand size times smoothed chance of a demand (Teunter, Syntetos and Babai, 2011).

    Unlike Croston's, its forecast decays while nothing sells.

    Examples
    --------
    >>> TSB(alpha_d=0.5, alpha_p=0.5).forecast([[4.0, 0.0, 0.0]], h=1)
    array([[1.]])
    """

    alpha_d: float = 0.1
    alpha_p: float = 0.1

    def __post_init__(self) -> None:
        super().__post_init__()
        fraction("alpha_d", self.alpha_d)
        fraction("alpha_p", self.alpha_p)

    def write_points(self, batch: Batch, out: OutMatrix) -> None:
        tsb(batch, out, float(self.alpha_d), float(self.alpha_p), np.empty(batch.longest))


@dataclass(frozen=True)
class ADIDA(Model):
    """Smooth the totals of buckets as long as the mean interval between demands, then spread them out.

    Buckets end at the origin, and alpha is fitted from 0.1 to 0.3 (Nikolopoulos and others, 2011).

    Examples
    --------
    >>> ADIDA().forecast([[0.0, 4.0, 0.0, 4.0]], h=2)
    array([[2., 2.]])
    """

    refits = True

    def write_points(self, batch: Batch, out: OutMatrix) -> None:
        aggregated(batch, out, False, np.empty(3 * batch.longest + 1), alpha_scratch(batch.longest))


@dataclass(frozen=True)
class IMAPA(Model):
    """The mean of ``ADIDA`` over every bucket length up to the mean interval between demands.

    This is the multiple aggregation of Petropoulos and Kourentzes (2015).

    Examples
    --------
    >>> IMAPA().forecast([[0.0, 4.0, 0.0, 4.0]], h=1).round(2)
    array([[1.89]])
    """

    refits = True

    def write_points(self, batch: Batch, out: OutMatrix) -> None:
        aggregated(batch, out, True, np.empty(3 * batch.longest + 1), alpha_scratch(batch.longest))


@inline
def _pack_demands(y: Floats, sizes: OutFloats, intervals: OutFloats, n: int, waited: int) -> tuple[int, int]:
    """Append each demand and the periods waited for it. Returns their number and the wait since."""
    for t in range(len(y)):
        # Always written, and kept only for a demand: a branch here would be mispredicted half the time.
        waited += y[t] == y[t]
        sizes[n], intervals[n] = y[t], waited
        demand = abs(y[t]) > 0
        n, waited = n + demand, 0 if demand else waited
    return n, waited


@walk
def croston(y: Floats, stops: Ints, mean: OutMatrix, factor: float, work: OutFloats) -> None:
    sizes, intervals = work[: len(y)], work[len(y) :]
    size = interval = math.nan
    done = waited = 0
    for o in range(len(stops)):
        n, waited = _pack_demands(y[done : stops[o]], sizes, intervals, 0, waited)
        done = stops[o]
        for i in range(n):
            size = smoothed(size, sizes[i], CROSTON_ALPHA)
            interval = smoothed(interval, intervals[i], CROSTON_ALPHA)
        fill(mean[o], factor * size / interval if size == size else 0.0 if waited else math.nan)


@walk
def fitted_croston(y: Floats, stops: Ints, mean: OutMatrix, work: OutFloats, search: OutFloats) -> None:
    sizes, intervals = work[: len(y)], work[len(y) :]
    done = n = waited = 0
    for o in range(len(stops)):
        n, waited = _pack_demands(y[done : stops[o]], sizes, intervals, n, waited)
        done = stops[o]
        size = best_level(sizes[:n], LEAST_ALPHA, MOST_ALPHA, search)[0]
        interval = best_level(intervals[:n], LEAST_ALPHA, MOST_ALPHA, search)[0]
        fill(mean[o], size / interval if n else 0.0 if waited else math.nan)


@walk
def tsb(y: Floats, stops: Ints, mean: OutMatrix, alpha_d: float, alpha_p: float, work: OutFloats) -> None:
    size = chance = math.nan
    done = 0
    for o in range(len(stops)):
        fresh, n = y[done : stops[o]], 0
        done = stops[o]
        for t in range(len(fresh)):
            if fresh[t] == fresh[t]:
                demand = fresh[t] != 0
                chance = smoothed(chance, 1.0 * demand, alpha_p)
                work[n] = fresh[t]
                n += demand
        for i in range(n):
            size = smoothed(size, work[i], alpha_d)
        fill(mean[o], chance * size if size == size else chance)


@walk
def aggregated(y: Floats, stops: Ints, mean: OutMatrix, every_length: bool, work: OutFloats, search: OutFloats) -> None:
    observed, totals, so_far = work[: len(y)], work[len(y) : 2 * len(y)], work[2 * len(y) :]
    done = n = demands = last_demand = 0
    for o in range(len(stops)):
        before, n = n, pack_observed(y[done : stops[o]], observed, n)
        done = stops[o]
        for i in range(before, n):
            demands += observed[i] != 0
            last_demand = i + 1 if observed[i] != 0 else last_demand
        if not demands:
            fill(mean[o], 0.0 if n else math.nan)
            continue
        longest = round(last_demand / demands)
        shortest = 1 if every_length else longest
        # Running totals from the origin backwards give any bucket at once, and the recent ones most exactly.
        rate = so_far[0] = total = 0.0
        for back in range(n):
            total += observed[np.uint64(n - 1 - back)]
            so_far[back + 1] = total
        for length in range(shortest, longest + 1):
            rate += _bucket_rate(so_far[: n + 1], length, totals, search)
        fill(mean[o], rate / (longest - shortest + 1))


@inline
def _bucket_rate(so_far: Floats, length: int, totals: OutFloats, search: OutFloats) -> float:
    buckets = (len(so_far) - 1) // length
    for b in range(buckets):
        back = np.uint64((buckets - 1 - b) * length)
        totals[b] = so_far[back + np.uint64(length)] - so_far[back]
    return best_level(totals[:buckets], LEAST_ALPHA, MOST_ALPHA, search)[0] / length
