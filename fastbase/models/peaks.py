"""Short peaks and dips that a whole panel shares, such as Christmas, in series too young for a backtest to see them."""

import math

import numpy as np

from ..runtime.jit import Floats, Ints, Matrix, OutFloats, OutMatrix
from .batch import Batch
from .walks import pack_observed, walk
from .window import median

YOUNG = 3
"""With fewer cycles than this, no trial has a peak both behind it and ahead of it."""

FAR, LEAST = 6.0, math.log(1.2)
"""A peak is off by this many times the median position, and by this much, in logs."""

LEAST_SERIES, LEAST_SEASON = 3, 12


def is_young(batch: Batch, m: int) -> np.ndarray:
    """By origin."""
    return (batch.stops >= m) & (batch.stops < YOUNG * m) & (m >= LEAST_SEASON)


def last_cycle(batch: Batch, m: int) -> tuple[Matrix, Floats]:
    """By origin: each value of the last cycle over the median around it, and the median of the latest values.

    Columns are positions in the panel's own season, so that series which end apart still agree.
    """
    found = _ratios(batch, np.empty((len(batch), m + 1)), np.empty(m))
    return np.take_along_axis(found, (np.arange(m) - batch.cutoffs[:, None] - 1) % m, axis=1), found[:, m]


def shared_peaks(ratios: Matrix) -> np.ndarray:
    """By position: whether the median series stands out there."""
    ordered, counts = np.sort(ratios, axis=0), np.isfinite(ratios).sum(axis=0)
    if not (known := counts >= LEAST_SERIES).any():
        return known
    with np.errstate(all="ignore"):
        middle = np.log(np.maximum(np.take_along_axis(ordered, np.array([counts - 1, counts]) // 2, axis=0), 0))
    sizes = np.abs(middle).min(axis=0)
    return known & (sizes > max(FAR * np.median(sizes[known]), LEAST))


def repeat_peaks(batch: Batch, peaks: np.ndarray, out: OutMatrix) -> None:
    """Give young series their own ratio of a season ago, where ``peaks``, by pool and position, says so."""
    m = peaks.shape[1]
    if len(origins := np.flatnonzero(is_young(batch, m) & peaks[batch.pools].any(axis=1))):
        young = batch.only(origins)
        positions = (young.cutoffs[:, None] + batch.lead + 1 + np.arange(batch.h)) % m
        ratios, levels = last_cycle(young, m)
        repeated = np.take_along_axis(ratios, positions, axis=1) * levels[:, None]
        out[origins] = np.where(peaks[young.pools[:, None], positions] & np.isfinite(repeated), repeated, out[origins])


@walk
def _ratios(y: Floats, stops: Ints, out: OutMatrix, work: OutFloats) -> None:
    m = out.shape[1] - 1
    reach = m // 6
    for o in range(len(stops)):
        past = y[: stops[o]]
        for j in range(m):
            t = stops[o] - m + j
            around = median(work[: pack_observed(past[max(t - reach, 0) : max(t + reach + 1, 0)], work, 0)])
            out[o, j] = past[t] / around if 0 <= t < len(past) and around > 0 else math.nan
        out[o, m] = median(work[: pack_observed(past[max(stops[o] - reach - 1, 0) :], work, 0)])
