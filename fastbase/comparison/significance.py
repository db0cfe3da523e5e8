"""How sure a difference in score is: a t test on the log of the ratio of two scores, with each window one observation.

That is the test of Diebold and Mariano (1995). Series share shocks, so they are not independent evidence.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..engine.scoring.table import ScoreTable
from ..runtime.jit import Floats, Matrix
from ..runtime.sums import Sums, numbered, sums_by

CONFIDENCE = 0.95

LEAST_WINDOWS = 5
"""With fewer, an equal model wins them all over 5% of the time, so the history makes up the rest."""

_MOST_CORRELATED = 0.8
_DRIFT = 0.02
"""How far the skill on a whole real panel moves from one run of windows to the next, however many its series."""
_MOST_UNSEEN = 8
"""Some models are steadily better, so with enough windows spells add at most this many times their variance."""


class Interval(NamedTuple):
    """Of skill, with a two-sided p-value for equal accuracy. NaN is unknown."""

    low: float = math.nan
    high: float = math.nan
    p_value: float = math.nan


@dataclass(frozen=True)
class Luck:
    """Where the scores came from. Each matrix has a row for each model, and holds shares of its score."""

    by_series: Matrix
    by_window: Matrix
    by_date: Matrix
    """These two hold what each stretch of time added beyond each series' own mean. They differ if ends are ragged."""
    windows: float
    """How many of equal weight would tell as much (Kish's effective sample size)."""

    @classmethod
    def of(cls, table: ScoreTable, swings: Sums, horizon: int) -> Luck | None:
        """From the scores by series, and the swings and weights by window and date. None if nothing was scored."""
        if not swings.keys.size:
            return None
        [spec], sums, weights = table.evaluation.specs, table.sums.numerator, swings.values[-1]
        totals = table.sums.denominator.sum(axis=2, keepdims=True)
        by_series, by_cutoff = (
            spec.metric.from_parts(each / totals, (sums / totals)[:, -1].sum(axis=1))
            for each in (sums, swings.values[:-1].reshape(*sums.shape[:2], -1))
        )
        scores = np.where(by_series.any(axis=1), by_series.sum(axis=1), np.inf)[:, None]
        # Cutoffs under a horizon apart share their shocks. The quarter keeps calendar months apart.
        windows, dates = (numbered((4 * (each.max() - each) + horizon) // (4 * horizon)) for each in swings.keys)
        by_window, by_date = (sums_by(at, len(examples), by_cutoff) / scores for at, examples in (windows, dates))
        shares = np.bincount(windows[0], weights / weights.sum())
        return cls(by_series / scores, by_window, by_date, 1 / np.sum(shares**2))

    @property
    def lacking(self) -> int:
        """How many windows the history must make up."""
        return max(round(LEAST_WINDOWS - self.windows), 0)


def prior_variance(earlier: Floats) -> float:
    """Of a log ratio between windows, from one model's scores in successive earlier ones.

    A ratio of two independent scores has twice their variance. That is so where a few shocks make a window's score,
    and its variance is large. Where many errors average out, models share most of what is left.
    They share slow changes too, so it is measured from each window to the next.
    """
    variance = float(np.mean(np.diff(earlier / earlier.mean()) ** 2) / 2)
    return variance * (1 + min(4 * variance, 1))


def interval(luck: Luck, earlier: Floats, model: int, baseline: int, ratio: float, rows: int, bias: float) -> Interval:
    """A moderated t test (Smyth, 2004) of the ``ratio`` of two scores.

    ``bias`` is for a baseline whose ways are unknown: the sum of its errors over that of their sizes. That may be one
    bad guess for all series, so the part of its score that it makes counts as two standard errors of one window.
    """
    from scipy.special import stdtr, stdtrit

    n, borrowed = luck.windows, min(luck.lacking, len(earlier) - 1) if earlier.any() else 0
    if (freedom := n - 1 + borrowed) < 0.5 or not ratio < math.inf:
        return Interval()
    prior = prior_variance(earlier) + (1 - math.sqrt(max(1 - bias**2, 0))) ** 2 / 4 if borrowed else 0.0
    squares = max(_long_run_squares(each[model] - each[baseline], n) for each in (luck.by_window, luck.by_date))
    over_time = (n * squares + borrowed * prior / n) / freedom
    # A spell that outlasts all the windows shows only as a difference between series, or not at all.
    unseen = float(np.sum((luck.by_series[model] - luck.by_series[baseline]) ** 2)) + _DRIFT**2
    error = max(math.sqrt(over_time + (unseen if luck.lacking else min(unseen, _MOST_UNSEEN * over_time))), 1e-12)
    # A few rows can be hit by chance, and the log of that is no evidence.
    cautious = max(ratio, 1 / rows)
    factor = math.exp(min(stdtrit(freedom, 0.5 + CONFIDENCE / 2) * error, 100))
    low, high = (round(1 - each, 10) + 0.0 for each in (cautious * factor, ratio / factor))
    return Interval(low, high, 2 * float(stdtr(freedom, -abs(round(math.log(cautious), 10)) / error)))


def _long_run_squares(swings: Floats, n: float) -> float:
    """Their sum of squares, raised as for an AR(1) process if good and bad spells outlast a window."""
    if not (squares := float(np.sum(swings**2))):
        return 0.0
    # Taking out the mean lowers a sample's autocorrelation by about 1/n.
    correlation = min(max(float(np.sum(swings[1:] * swings[:-1])) / squares + 1 / n, 0), _MOST_CORRELATED)
    return squares * (1 + correlation) / (1 - correlation)
