"""The upright view of a series: turned over if it is mostly negative, and without the zeros before its launch.

The automatic models see only this view. So the forecast of costs that are booked as negatives is minus that of the
same costs as positives, and a product's forecast does not depend on whether its rows begin before it was on sale.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..runtime.caching import shared
from ..runtime.jit import Floats, Ints, OutMatrix, inline
from ..runtime.sums import offsets_of, ranges, run_starts
from . import history
from .batch import Batch
from .walks import walk

CHANCE = 1e-4
"""A run of zeros at either end of a series is no part of its life if its other zeros would make one less often."""

LEAST_SALES = 4
"""Fewer say too little of how often a series sells."""


class Upright(NamedTuple):
    batch: Batch
    is_turned: np.ndarray
    """By origin."""

    def turn(self, values: np.ndarray) -> np.ndarray:
        """Bring values by origin and step into this view, or back from it."""
        if not self.is_turned.any():
            return values
        return np.where(self.is_turned[:, None], 0.0 - values, values)


def upright(batch: Batch, drops_zeros: bool = True, turns: bool = True) -> Upright:
    """Each origin decides from its own history. With as many values above zero as below, the first of them does."""
    changed = _changed(batch, drops_zeros, turns)
    return changed or Upright(batch, np.zeros(len(batch), dtype=bool))


@shared
def _changed(batch: Batch, drops_zeros: bool, turns: bool) -> Upright | None:
    """None for a batch that is upright already. Kept on itself, it would be freed only by the garbage collector."""
    first_sales, launches = _beginnings(batch, np.empty((len(batch), 2))).T
    totals = history.totals(batch)
    positives = totals.observed - totals.zeros - totals.negatives
    is_tie = totals.negatives == positives
    is_turned = np.where(is_tie, first_sales < 0, totals.negatives > positives) & turns
    skipped = launches.astype(np.int64) * drops_zeros
    if not (is_turned.any() or skipped.any()):
        return None

    # Neighbouring origins that see a series alike go on sharing it.
    firsts = run_starts(batch.series, is_turned, skipped)
    series = batch.series[firsts]
    values, starts, lengths = batch.values, batch.starts, batch.ends - batch.starts
    if is_turned.any():
        packed = values[ranges(starts, lengths)]
        values = np.concatenate([packed, 0.0 - packed])
        starts = offsets_of(lengths)[:-1]
    begins = starts[series] + np.where(is_turned[firsts], len(values) // 2, 0)
    viewed = replace(
        batch,
        values=values,
        starts=begins + skipped[firsts],
        ends=begins + lengths[series],
        offsets=np.append(firsts, len(batch)),
        stops=batch.stops - skipped,
    )
    return Upright(viewed, is_turned)


@walk
def _beginnings(y: Floats, stops: Ints, out: OutMatrix) -> None:
    """By origin: the first value other than zero, and its period if that was a launch."""
    first = leading_zeros = 0
    while first < len(y) and not abs(y[first]) > 0:
        leading_zeros += y[first] == 0
        first += 1
    life = Life(0, 0, 0, 0)
    done = first
    for o in range(len(stops)):
        stop = min(stops[o], len(y))
        out[o, 0] = y[first] if first < stop else 0.0
        out[o, 1] = 0
        if leading_zeros and first < stop:
            life = extended(life, y[done:stop])
            done = stop
            out[o, 1] = first if lies_outside(leading_zeros, life) else 0


class Life(NamedTuple):
    """Counts over the periods in which a series was on sale."""

    sales: int
    zeros: int
    last_run: int
    longest_run: int
    """These two are of zeros in a row."""


@inline
def extended(life: Life, y: Floats) -> Life:
    sales, zeros, run, longest = life
    for t in range(len(y)):
        is_sale = abs(y[t]) > 0
        sales += is_sale
        zeros += y[t] == 0
        run = 0 if is_sale else run + (y[t] == 0)
        longest = max(longest, run)
    return Life(sales, zeros, run, longest)


@inline
def lies_outside(run: int, life: Life) -> bool:
    """Whether so many zeros in a row are too many for chance, and for an off-season."""
    share_of_zeros = (life.zeros + 1) / (life.sales + life.zeros + 2)
    is_unlikely = run * math.log(share_of_zeros) < math.log(CHANCE)
    return life.sales >= LEAST_SALES and is_unlikely and run > 1.5 * life.longest_run


def has_ended(batch: Batch, least_run: int) -> np.ndarray:
    """By origin: whether the history ends in at least so many zeros, which by the same test lie outside its life."""
    return _has_ended(batch, np.empty((len(batch), 1)), least_run).ravel() > 0


@walk
def _has_ended(y: Floats, stops: Ints, out: OutMatrix, least_run: int) -> None:
    life = Life(0, 0, 0, 0)
    counted = 0
    for o in range(len(stops)):
        end = min(stops[o], len(y))
        run = 0
        while end > counted and not abs(y[end - 1]) > 0:
            run += y[end - 1] == 0
            end -= 1
        out[o, 0] = False
        if run >= least_run:
            life = extended(life, y[counted:end])
            counted = end
            out[o, 0] = lies_outside(run, life)
