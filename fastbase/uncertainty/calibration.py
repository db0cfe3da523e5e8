"""Calibrated quantiles: from a model's own out-of-sample errors, standardised per series and pooled over the panel."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ..models import history
from ..models.base import Model
from ..models.batch import Batch
from ..models.forecast import Forecast, Quantiles
from ..models.trials import LATER_SHARE, sample_origins
from ..runtime.caching import shared
from ..runtime.jit import Cube, Floats, Ints, Matrix, OutMatrix, OutStrided, kernel
from ..runtime.sums import offsets_of
from .amounts import IDLE_SHARE, amount_errors, amount_quantiles, random_walk_width
from .counts import CountFit, count_errors, count_quantiles
from .error_quantiles import error_quantiles, logit
from .profile import (
    AMOUNT,
    COUNT,
    DORMANT,
    FLAT,
    IDLE,
    KIND,
    KINDS,
    LEVEL,
    PLAIN_SCALE,
    SEASONAL_SCALE,
    SIGNED,
)

ERRORS = 4000
"""Earlier origins in one pool, and so roughly its errors at each step."""

MOST_PER_SERIES = 200
MOST_VALUES = 4_000_000
"""Origins times steps in one pool. A very long horizon gets fewer origins."""

_FIRST_WIDTH = 1.25
"""Without any errors, those of the first step are taken to be logistic with this scale."""


@dataclass(frozen=True)
class Target:
    """The quantiles that a call asks for, and what they are of."""

    quantiles: Quantiles
    season_length: int
    cumulative: bool
    lower: float | None
    textbook: bool


def pools_at_once(series: int, steps: int) -> int:
    """For how many pools the errors fit in memory."""
    return max(MOST_VALUES // (2 * min(ERRORS, MOST_PER_SERIES * max(series, 1)) * steps), 1)


def scale_of(model: Model) -> int:
    """Which column of a profile is the size of this model's errors."""
    return SEASONAL_SCALE if model.stated_season else PLAIN_SCALE


class PastErrors(NamedTuple):
    """What one model forecast from some earlier origins, and what happened."""

    pools: Ints
    series: Ints
    stops: Ints
    rows: Matrix
    """Their profiles."""
    points: Matrix
    actual: Matrix
    """NaN where it was not known by the pool's date."""
    totals: Matrix
    """What is compared with the forecasts: ``actual`` or its running totals, and NaN where that is too old."""

    def standardised(self, at: Ints, scale: int, fit: CountFit, cumulative: bool, idle: bool) -> Matrix:
        """The errors of these origins, by step, on a scale that all series of their kind share."""
        steps = self.points.shape[1]
        work, out = np.empty((4, steps)), np.empty((len(at), steps))
        _standardise(at, self.rows, scale, *fit, self.stops, self.points, self.totals, cumulative, idle, work, out)
        return out


@shared
def earlier_origins(batch: Batch, steps: int, cumulative: bool) -> tuple[Batch, Matrix, Matrix]:
    """Origins before those of a batch of whole pools, and their ``actual`` and ``totals`` as in ``PastErrors``."""
    series, longest = np.bincount(batch.pools), np.zeros(batch.pools.max(initial=0) + 1, dtype=np.int64)
    np.maximum.at(longest, batch.pools, batch.stops)
    budget = np.minimum(ERRORS, MOST_VALUES / np.clip(longest, 1, batch.h))
    origins, stops = sample_origins(batch, np.minimum(budget[batch.pools] / series[batch.pools], MOST_PER_SERIES))
    order = np.lexsort((stops, batch.series[origins]))
    origins, stops = origins[order], stops[order]
    offsets = offsets_of(np.bincount(batch.series[origins], minlength=len(batch.starts)))
    earlier = replace(batch, offsets=offsets, stops=stops, pools=batch.pools[origins], h=steps, replay=True)
    periods, known = (stops + batch.lead)[:, None] + np.arange(steps), batch.stops[origins, None]
    actual = np.where(periods < known, history.actuals(earlier), np.nan)
    totals = np.where(periods >= (1 - LATER_SHARE) * known, actual.cumsum(axis=1) if cumulative else actual, np.nan)
    return earlier, actual, totals


@dataclass(frozen=True)
class Calibration:
    """What one model's past errors say, in each pool."""

    errors: np.ndarray
    """Quantiles of standardised errors, by pool, kind of series, step and probability."""
    counts: Matrix
    """By pool: a ``CountFit``."""

    @classmethod
    def fitted(cls, past: PastErrors, scale: int, pools: range, lead: int, target: Target) -> Calibration:
        steps, kinds = past.points.shape[1], past.rows[:, KIND]
        logits = np.array([logit(p) for p in target.quantiles.probabilities])
        widths = random_walk_width(np.arange(steps), lead, target.cumulative)
        # A count's distribution widens by itself, so its standardised errors do not.
        growth, level = np.append(_FIRST_WIDTH * widths[0], widths[1:] / widths[:-1]), np.ones(steps)
        level[0] = _FIRST_WIDTH
        errors, counts = np.empty((len(pools), len(KINDS), steps, len(logits))), np.empty((len(pools), 2))
        may_idle = (kinds == AMOUNT) & (past.points <= IDLE_SHARE * past.rows[:, LEVEL, None]).any(axis=1)
        for i, pool in enumerate(pools):
            own = np.flatnonzero(past.pools == pool)
            at = own[kinds[own] >= COUNT]
            counts[i] = fit = CountFit.of(past.rows[at], past.points[at], past.actual[at])
            for kind in KINDS:
                at = own[may_idle[own] if kind == IDLE else kinds[own] == kind]
                standardised = past.standardised(at, scale, fit, target.cumulative, kind == IDLE)
                errors[i, kind] = error_quantiles(
                    standardised, past.series[at], past.stops[at], lead, level if kind >= COUNT else growth, logits
                )
        # That nothing has happened so far does not show that nothing will.
        errors[:, FLAT] = _at_least_as_wide(errors[:, FLAT], logits)
        errors[:, DORMANT:] = np.maximum(errors[:, DORMANT:], logits)
        return cls(errors, counts)

    @classmethod
    def joined(cls, parts: Sequence[Calibration]) -> Calibration:
        """Those of consecutive pools, as one."""
        return cls(np.concatenate([part.errors for part in parts]), np.concatenate([part.counts for part in parts]))

    def fill_quantiles(self, forecast: Forecast, batch: Batch, rows: Matrix, scale: int, cumulative: bool) -> None:
        """Write the quantiles around the points of single steps, which are by origin and step."""
        errors = self.errors.reshape(-1, *self.errors.shape[2:])
        _fill(
            rows, scale, batch.pools, errors, self.counts, forecast.point, batch.lead,
            cumulative, np.empty((2, batch.h)), forecast.quantiles,
        )  # fmt: skip


def _at_least_as_wide(errors: np.ndarray, logits: Floats) -> np.ndarray:
    """Quantiles by pool, step and probability, with none closer to the median than at the step before."""
    upper = np.maximum.accumulate(errors, axis=1)
    return np.where(logits > 0, upper, np.where(logits < 0, np.minimum.accumulate(errors, axis=1), errors))


@kernel
def _standardise(
    at: Ints, rows: Matrix, scale: int, trust: float, dispersion: float, stops: Ints, points: Matrix, actual: Matrix,
    cumulative: bool, idle: bool, work: OutMatrix, out: OutMatrix,
) -> None:  # fmt: skip
    for i in range(len(at)):
        o = at[i]
        if rows[o, KIND] >= COUNT:
            count_errors(rows[o], trust, dispersion, points[o], actual[o], stops[o], cumulative, work, out[i])
        else:
            amount_errors(rows[o], rows[o, scale], points[o], actual[o], cumulative, idle, work, out[i])


_KINDS = len(KINDS)


@kernel
def _fill(
    rows: Matrix, scale: int, pools: Ints, errors: Cube, counts: Matrix, points: Matrix, lead: int, cumulative: bool,
    work: OutMatrix, out: OutStrided,
) -> None:  # fmt: skip
    for o in range(len(rows)):
        row, pool = rows[o], pools[o]
        own, idle = errors[pool * _KINDS + int(row[KIND])], errors[pool * _KINDS + IDLE]
        if row[KIND] >= COUNT:
            count_quantiles(row, counts[pool, 0], counts[pool, 1], points[o], own, cumulative, out[:, o])
        else:
            amount_quantiles(row, row[scale], points[o], own, idle, lead, cumulative, work, out[:, o])
        # A total of values that are never negative cannot fall.
        for k in range(len(out) if cumulative and not row[SIGNED] else 0):
            for j in range(1, points.shape[1]):
                out[k, o, j] = out[k, o, j - 1] if out[k, o, j] < out[k, o, j - 1] else out[k, o, j]
