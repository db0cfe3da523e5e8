"""How sure a difference in score is: the test of Diebold and Mariano (1995), over time.

Series share shocks, so they are not independent evidence. Each window is one observation, whatever the
number of series, and cutoffs whose horizons overlap count for less.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..runtime.jit import Floats, Ints
from ..runtime.sums import numbered, sums_by

LEAST_WINDOWS = 5
"""With fewer, a model that is no better still wins every window by luck over 5% of the time."""

CONFIDENCE = 0.95
_ROUNDING = 1e-12
THIN = 0.25
"""A window with at most this share of the fullest one's weight is no observation of its own."""
_DRIFT = 0.02
"""How far the skill on a whole real panel moves from one run of five windows to the next, however many its series.

It is a share of the geometric mean of the two scores."""
_MOST_UNSEEN = 8
"""Some models are steadily better, so lasting spells add at most this many times the variance over time."""
_SHARED = 1.4
"""How much more the sum of a date's gains must vary than independent ones would, to show shared shocks."""


class Interval(NamedTuple):
    """Of skill, with a two-sided p-value for equal accuracy. NaN is unknown."""

    low: float = math.nan
    high: float = math.nan
    p_value: float = math.nan

    @classmethod
    def of_ratio(cls, low: float, high: float, size: float, freedom: int) -> Interval:
        """From bounds on the ratio of scores, and its distance from 1 in standard errors."""
        from scipy.special import stdtr

        return cls(round(1 - high, 10) + 0.0, round(1 - max(low, 0.0), 10) + 0.0, 2 * float(stdtr(freedom, -size)))

    @classmethod
    def around(cls, ratio: float, error: float, freedom: int) -> Interval:
        half = _critical(freedom) * error
        return cls.of_ratio(ratio - half, ratio + half, _in_errors(1 - ratio, error), freedom)

    def widened(self, other: Interval) -> Interval:
        return self if math.isnan(other.low) else Interval(min(self.low, other.low), *map(max, self[1:], other[1:]))


@dataclass(frozen=True)
class DieboldMariano:
    """The test for one comparison, whose windows it treats as evenly spaced observations."""

    bins: Ints
    """The observation that each cutoff belongs to."""
    weights: Floats
    """Each observation's share of the rows."""
    cutoffs: int
    """How many count. Those that few series have do not."""
    overlap: int
    """How many successive cutoffs forecast the same period."""

    @classmethod
    def of(cls, periods: Floats, weights: Floats, spacing: int, horizon: int, most_cutoffs: int) -> DieboldMariano:
        """From each cutoff's period and weight. Those that few series have join the nearest that many have."""
        nearest = np.rint((periods - periods[weights.argmax()]) / spacing) if len(periods) else periods
        used, places = np.unique(nearest, return_inverse=True)
        totals = np.bincount(places, weights)
        full = used[totals > THIN * totals.max(initial=0)]
        bins = np.searchsorted((full[1:] + full[:-1]) / 2, nearest)
        shares = np.bincount(bins, weights) / (weights.sum() or 1)
        return cls(bins, shares, min(len(full), most_cutoffs), math.ceil(horizon / spacing))

    @property
    def windows(self) -> float:
        """How many would cover the same periods without overlap."""
        return 1 + max(self.cutoffs - 1, 0) / self.overlap

    @property
    def needed(self) -> int:
        """The fewest cutoffs that hold ``LEAST_WINDOWS`` windows without overlap."""
        return (LEAST_WINDOWS - 1) * self.overlap + 1

    @property
    def conclusive(self) -> bool:
        return self.cutoffs >= self.needed

    def variance(self, model: Floats, baseline: Floats) -> float:
        """Of the ratio of scores, between windows. It is 0 if there is only one."""
        gains = np.bincount(self.bins, _beyond_ratio(model, baseline)) * len(self.weights)
        return float(gains.var(ddof=1)) if len(gains) > 1 else 0.0

    def test(self, model: Floats, baseline: Floats, between_series: float = 0.0) -> Interval:
        """From each cutoff's share of the two scores, and the variance of their ratio between series."""
        mine, theirs = np.bincount(self.bins, model), np.bincount(self.bins, baseline)
        if not (self.conclusive and theirs.sum() > 0 and math.isfinite(mine.sum())):
            return Interval()
        # A window's share is smaller if it has fewer rows, and that is no variance.
        mine, theirs = (each + (1 / len(each) - self.weights) * each.sum() for each in (mine, theirs))
        # Few cosines rather than many, so that a model's good and bad spells are allowed for too.
        freedom = min((self.cutoffs - 1) // self.overlap, max(LEAST_WINDOWS - 1, round(self.cutoffs ** (2 / 3))))
        mine, theirs = mine / theirs.sum(), theirs / theirs.sum()
        ratio, n = float(mine.sum()), len(mine)
        # A spell that outlasts all the windows shows only as a difference between series, or not at all.
        over_time = n * n * _variance_of_mean(mine - ratio * theirs, freedom, self.overlap)
        unseen = (between_series + _DRIFT**2 * ratio) * LEAST_WINDOWS / self.windows
        caution = math.sqrt(1 + min(unseen / max(over_time, _ROUNDING**2), _MOST_UNSEEN))
        t = _critical(freedom) * caution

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
            # The second, a jackknife of the log ratio, allows for the baseline's own luck. The floor keeps a model
            # that errs in one window alone from seeming infinitely unsure.
            without = np.log(np.maximum(ratio - mine, ratio / 2) / np.maximum(1 - theirs, _ROUNDING))
            error = (n - 1) * math.sqrt(_variance_of_mean(without, freedom, self.overlap))
            factor = math.exp(min(t * error, 100))
            low, high = min(low, ratio / factor), max(high, ratio * factor)
            size = min(size, _in_errors(math.log(ratio), error))
        return Interval.of_ratio(low, high, size / caution, freedom)


def variance_between(model: Floats, baseline: Floats) -> float:
    """Of the ratio of two scores, if these shares of them are independent."""
    return float(np.nansum(_beyond_ratio(model, baseline) ** 2))


def shares_shocks(dates: Ints, model: Floats, baseline: Floats) -> bool:
    """Whether the different windows of ragged series have the same luck on the same dates."""
    places, examples = numbered(dates)
    by_date = variance_between(*sums_by(places, len(examples), np.array([model, baseline])))
    return by_date > _SHARED * variance_between(model, baseline)


def _beyond_ratio(model: Floats, baseline: Floats) -> Floats:
    """What each part adds to the ratio of two sums, beyond its due."""
    with np.errstate(all="ignore"):
        return (model - baseline * np.nansum(model) / np.nansum(baseline)) / np.nansum(baseline)


def _critical(freedom: int) -> float:
    from scipy.special import stdtrit

    return float(stdtrit(freedom, 0.5 + CONFIDENCE / 2))


def _in_errors(difference: float, error: float) -> float:
    return 0.0 if abs(difference) < _ROUNDING else abs(difference) / max(error, _ROUNDING)


def _variance_of_mean(values: Floats, cosines: int, overlap: int) -> float:
    """The equal-weighted cosine (EWC) estimator of Lazarus, Lewis, Stock and Watson (2018).

    It gives a t statistic with as many degrees of freedom as there are cosines. Windows that share periods damp each
    cosine by a known factor, which is divided out.
    """
    from scipy.fft import dct

    n = len(values)
    angles = np.pi * np.arange(1, cosines + 1) / n
    strengths = dct(values - values.mean())[1 : cosines + 1] / 2
    damping = np.sin(overlap * angles / 2) / (overlap * np.sin(angles / 2))
    return float(np.mean(2 / n * (strengths / damping) ** 2)) / n
