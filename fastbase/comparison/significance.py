"""How sure a difference in score is: a Diebold-Mariano test over time.

Series share shocks, so they are not independent evidence. Each cutoff is one observation, whatever the
number of series, and cutoffs whose horizons overlap count for less.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from ..jit import Floats, Ints

LEAST_WINDOWS = 5
"""With fewer, a model that is no better still wins every window by luck over 5% of the time."""

CONFIDENCE = 0.95


@dataclass(frozen=True)
class Evidence:
    """The cutoffs of a comparison, as evenly spaced observations."""

    bins: Ints
    """The observation that each cutoff belongs to."""
    cutoffs: int
    """How many there are in effect. Cutoffs that few series have count for little."""
    overlap: int
    """How many successive cutoffs forecast the same period."""

    @classmethod
    def of(cls, periods: Floats, weights: Floats, spacing: int, horizon: int, most_cutoffs: int) -> Evidence:
        """From each cutoff's period and share of the rows. Ragged series' cutoffs join the nearest bin."""
        nearest = np.rint((periods - periods[weights.argmax()]) / spacing) if len(periods) else periods
        used = np.unique(nearest[weights > 0])
        bins = np.minimum(np.searchsorted(used, nearest), max(len(used) - 1, 0))
        totals = np.bincount(bins, weights)
        effective = round(totals.sum() ** 2 / (totals**2).sum()) if len(used) else 0
        return cls(bins, min(effective, most_cutoffs), math.ceil(horizon / spacing))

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
        if mine.sum() <= 0:
            return 1.0, 1.0, 2.0 ** (1 - np.count_nonzero(theirs) / self.overlap)
        from scipy.special import stdtr, stdtrit

        # The log ratio treats the two alike, and leaving out each cutoff in turn shows when one decides it.
        log_ratio = math.log(mine.sum() / theirs.sum())
        floor = 1e-12 * max(mine.sum(), theirs.sum())
        without = np.log(np.maximum(mine.sum() - mine, floor) / np.maximum(theirs.sum() - theirs, floor))
        # Few slow waves rather than many, so that a model's good and bad spells are allowed for too.
        freedom = min((self.cutoffs - 1) // self.overlap, max(LEAST_WINDOWS - 1, round(self.cutoffs ** (2 / 3))))
        error = (len(without) - 1) * math.sqrt(_variance_of_mean(without, freedom, self.overlap))
        margin = float(stdtrit(freedom, 0.5 + CONFIDENCE / 2)) * error
        if abs(log_ratio) < 1e-12:  # Equal but for rounding.
            log_ratio, p_value = 0.0, 1.0
        else:
            p_value = 2 * float(stdtr(freedom, -abs(log_ratio) / error)) if error else 0.0
        return 1 - math.exp(min(log_ratio + margin, 700)), 1 - math.exp(log_ratio - margin), p_value


def _variance_of_mean(values: Floats, waves: int, overlap: int) -> float:
    """From the slowest cosine waves in the values, which gives a t statistic with that many degrees of freedom.

    Windows that share periods damp each wave by a known factor, which is divided out.
    """
    n = len(values)
    angles = np.pi * np.arange(1, waves + 1) / n
    strengths = np.cos(np.outer(angles, np.arange(n) + 0.5)) @ (values - values.mean())
    damping = np.sin(overlap * angles / 2) / (overlap * np.sin(angles / 2))
    return float(np.mean(2 / n * (strengths / damping) ** 2)) / n
