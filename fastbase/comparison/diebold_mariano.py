"""How sure a difference in score is: the test of Diebold and Mariano (1995), over time.

Series share shocks, so they are not independent evidence. Each cutoff is one observation, whatever the
number of series, and cutoffs whose horizons overlap count for less.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from ..runtime.jit import Floats, Ints

LEAST_WINDOWS = 5
"""With fewer, a model that is no better still wins every window by luck over 5% of the time."""

CONFIDENCE = 0.95
_ROUNDING = 1e-12
_THIN = 0.25
"""A cutoff with at most this share of the fullest one's weight adds nothing to the count."""


@dataclass(frozen=True)
class DieboldMariano:
    """The test for one comparison, whose cutoffs it treats as evenly spaced observations."""

    bins: Ints
    """The observation that each cutoff belongs to."""
    cutoffs: int
    """How many count. Those that few series have do not."""
    overlap: int
    """How many successive cutoffs forecast the same period."""

    @classmethod
    def of(cls, periods: Floats, weights: Floats, spacing: int, horizon: int, most_cutoffs: int) -> DieboldMariano:
        """From each cutoff's period and share of the rows. Ragged series' cutoffs join the nearest bin."""
        nearest = np.rint((periods - periods[weights.argmax()]) / spacing) if len(periods) else periods
        used = np.unique(nearest[weights > 0])
        bins = np.minimum(np.searchsorted(used, nearest), max(len(used) - 1, 0))
        totals = np.bincount(bins, weights)
        full = int(np.count_nonzero(totals > _THIN * totals.max(initial=0)))
        return cls(bins, min(full, most_cutoffs), math.ceil(horizon / spacing))

    @property
    def needed(self) -> int:
        """The fewest cutoffs that hold ``LEAST_WINDOWS`` windows without overlap."""
        return (LEAST_WINDOWS - 1) * self.overlap + 1

    @property
    def conclusive(self) -> bool:
        return self.cutoffs >= self.needed

    def test(self, model: Floats, baseline: Floats) -> tuple[float, float, float]:
        """The interval of skill and a two-sided p-value, from each cutoff's share of the two scores."""
        mine, theirs = np.bincount(self.bins, model), np.bincount(self.bins, baseline)
        if not (self.conclusive and theirs.sum() > 0 and math.isfinite(mine.sum())):
            return math.nan, math.nan, math.nan
        from scipy.special import stdtr, stdtrit

        # Few cosines rather than many, so that a model's good and bad spells are allowed for too.
        freedom = min((self.cutoffs - 1) // self.overlap, max(LEAST_WINDOWS - 1, round(self.cutoffs ** (2 / 3))))
        t, n = float(stdtrit(freedom, 0.5 + CONFIDENCE / 2)), len(mine)
        mine, theirs = mine / theirs.sum(), theirs / theirs.sum()
        ratio = float(mine.sum())

        # The more cautious of two tests counts. The first, on differences, holds up under heavy tails.
        of_mine, of_theirs, of_gains = (
            n * n * _variance_of_mean(each, freedom, self.overlap) for each in (mine, theirs, theirs - mine)
        )
        error = math.sqrt(of_gains)
        low, high, size = max(ratio - t * error, 0.0), ratio + t * error, _in_errors(1 - ratio, error)
        if (sure := 1 - t * t * of_theirs) > 0:
            # Fieller's (1954) interval: the ratios at which that test would not reject. It is exact where bounded.
            centre = ratio - t * t * (of_mine + of_theirs - of_gains) / 2
            half = math.sqrt(max(centre * centre - sure * (ratio * ratio - t * t * of_mine), 0.0))
            low, high = min(max(low, (centre - half) / sure), ratio), max(min(high, (centre + half) / sure), ratio)
        if ratio > 0:
            # The second, a jackknife of the log ratio, allows for the baseline's own luck.
            without = np.log(np.maximum(ratio - mine, _ROUNDING * ratio) / np.maximum(1 - theirs, _ROUNDING))
            error = (n - 1) * math.sqrt(_variance_of_mean(without, freedom, self.overlap))
            factor = math.exp(min(t * error, 100))
            low, high = min(low, ratio / factor), max(high, ratio * factor)
            size = min(size, _in_errors(math.log(ratio), error))
        return round(1 - high, 10) + 0.0, round(1 - low, 10) + 0.0, 2 * float(stdtr(freedom, -size))


def _in_errors(difference: float, error: float) -> float:
    return 0.0 if abs(difference) < _ROUNDING else abs(difference) / max(error, _ROUNDING)


def _variance_of_mean(values: Floats, cosines: int, overlap: int) -> float:
    """The equal-weighted cosine (EWC) estimator of Lazarus, Lewis, Stock and Watson (2018).

    It gives a t statistic with as many degrees of freedom as there are cosines. Windows that share periods damp each
    cosine by a known factor, which is divided out.
    """
    n = len(values)
    angles = np.pi * np.arange(1, cosines + 1) / n
    strengths = np.cos(np.outer(angles, np.arange(n) + 0.5)) @ (values - values.mean())
    damping = np.sin(overlap * angles / 2) / (overlap * np.sin(angles / 2))
    return float(np.mean(2 / n * (strengths / damping) ** 2)) / n
