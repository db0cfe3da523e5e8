"""What is plain from a series' history at each origin: how much it changes, and whether it is a count."""

import math

import numpy as np

from ..models.average import sum_observed
from ..models.batch import Batch
from ..models.history import sum_changes
from ..models.walks import end_of_observations, walk
from ..runtime.jit import Floats, Ints, Matrix, OutMatrix, inline

AMOUNT, FLAT, COUNT, DORMANT = KINDS = range(4)
"""Kinds of series, whose errors are pooled apart. A flat one has not changed yet; a dormant count has stopped."""

KIND, AGE, SIGNED, LEVEL, SEASONAL_SCALE, PLAIN_SCALE, UNIT, RATE, DISPERSION, SALES = FIELDS = range(10)
"""The columns of a profile.

- ``AGE``: periods since the last observation.
- ``SIGNED``: whether the series may be negative.
- ``LEVEL``: its recent mean size.
- ``SEASONAL_SCALE``, ``PLAIN_SCALE``: the size of error to expect of a model with a season, and of one without.
- ``UNIT``: what a count counts. It is 1 for any small whole numbers, and 0 for other amounts.
- ``RATE``, ``DISPERSION``, ``SALES``: a count's recent mean and its variance over its mean, both in units, and its
  number of values above zero.
"""

SMALL = 20
"""Whole numbers are small counts up to this mean."""

SPARSE = 0.25
"""With this share of zeros, any amounts that are never negative are treated as counts too."""

LEAST_DISPERSION = 0.5
"""A series with less variance than this times its mean is too regular for a count distribution."""

_UNITS_IN_A_SALE = 10
_RECENT = 4
_ROUNDING = 1e-14
"""Changes this small a share of the level are rounding error."""


def profile(batch: Batch, season_length: int, signed: bool) -> Matrix:
    """A row of ``FIELDS`` for each origin. ``signed`` says that any series may be negative, whatever its past."""
    rows = _changes(batch, np.empty((len(batch), len(FIELDS))), season_length, signed)
    return _counts(batch, rows, season_length)


@walk
def _changes(y: Floats, stops: Ints, out: OutMatrix, m: int, signed: bool) -> None:
    done = end = observed = negatives = short_n = seasonal_n = 0
    volume = short_sum = seasonal_sum = 0.0
    for o in range(len(stops)):
        stop, row = min(stops[o], len(y)), out[o]
        fresh = y[done:stop]
        for t in range(len(fresh)):
            observed, negatives = observed + (fresh[t] == fresh[t]), negatives + (fresh[t] < 0)
            volume += fresh[t] if fresh[t] == fresh[t] else 0.0
        n, total = sum_changes(y, done, stop, 1, False)
        short_n, short_sum = short_n + n, short_sum + total
        n, total = sum_changes(y, done, stop, m, False) if m > 1 else (n, total)
        seasonal_n, seasonal_sum = seasonal_n + n, seasonal_sum + total
        end, done = max(end, end_of_observations(y, done, stop)), stop

        recent = y[max(end - max(m, _RECENT), 0) : end]
        n, total = 0, 0.0
        for t in range(len(recent)):
            n, total = n + (recent[t] == recent[t]), total + (abs(recent[t]) if recent[t] == recent[t] else 0.0)
        level = total / n if n else math.nan
        # Changes grow and shrink with a series that is never negative, so old ones are brought to today's level.
        usual = short_sum / max(short_n, 1)
        growth = 1.0 if negatives or not volume else (level + usual) / (volume / observed + usual)
        short = _typical_change(y, end, len(recent), 1, short_n, growth * short_sum) if short_n else _spread(y[:end])
        seasonal = _typical_change(y, end, len(recent), m, seasonal_n, growth * seasonal_sum)
        row[KIND] = AMOUNT
        if not short > _ROUNDING * level:
            # As in Laplace's rule of succession: one change, as large as the series, in as many periods as were seen.
            row[KIND], short = FLAT, (level if level else 1.0) / max(observed, 1)
        seasonal = seasonal if seasonal > _ROUNDING * level else short
        row[AGE], row[SIGNED], row[LEVEL] = stops[o] - end, signed or negatives > 0, level
        row[SEASONAL_SCALE], row[PLAIN_SCALE] = seasonal, math.sqrt(seasonal) * math.sqrt(short)


@inline
def _typical_change(y: Floats, end: int, recent: int, lag: int, n: int, total: float) -> float:
    """The mean absolute change: a third from of late, and the rest from all. It is raised where changes are few."""
    recent_n, recent_total = sum_changes(y, end - recent, end, lag, False)
    overall = total / n if n else math.nan
    return ((2 * overall + recent_total / recent_n) / 3 if recent_n else overall) * (1 + 1 / max(n, 1))


@inline
def _spread(y: Floats) -> float:
    """For a series without two observations in a row: their mean distance from the last."""
    n, total = 0, 0.0
    for t in range(len(y)):
        if y[t] == y[t]:
            n, total = n + 1, total + abs(y[t] - y[len(y) - 1])
    return total / max(n - 1, 1)


@walk
def _counts(y: Floats, stops: Ints, out: OutMatrix, m: int) -> None:
    """Mark the origins at which a series is a count. The sums that only counts need are taken up to those alone."""
    done = n = sales = fractions = measured = short_n = seasonal_n = old = old_n = 0
    total = squares = short = seasonal = old_total = 0.0
    for o in range(len(stops)):
        stop, row = min(stops[o], len(y)), out[o]
        row[UNIT] = row[RATE] = row[DISPERSION] = row[SALES] = 0.0
        if row[SIGNED]:
            continue
        fresh, done = y[done:stop], stop
        for t in range(len(fresh)):
            value = fresh[t] if fresh[t] == fresh[t] else 0.0
            n, sales, fractions = (
                n + (fresh[t] == fresh[t]),
                sales + (value > 0),
                fractions + (value != np.floor(value)),
            )
            total, squares = total + value, squares + value * value
        small = n > 0 and not fractions and total <= SMALL * n
        row[UNIT] = small
        if not small and not 0 < sales <= (1 - SPARSE) * n:
            continue

        count, added = sum_changes(y, measured, stop, 1, True)
        short_n, short = short_n + count, short + added
        count, added = sum_changes(y, measured, stop, m, True)
        seasonal_n, seasonal, measured = seasonal_n + count, seasonal + added, stop
        mean = total / n
        variance = squares / n - mean * mean
        # Changes leave out the part of the variance that a trend or a season explains.
        variance = min(variance, short / short_n / 2) if short_n else variance
        variance = min(variance, seasonal / seasonal_n / 2) if seasonal_n >= _RECENT else variance
        unit = 1.0 if small else total / sales / _UNITS_IN_A_SALE
        unit = unit if fractions else np.ceil(unit)
        dispersion = variance / mean / unit if sales else 1.0
        if dispersion < LEAST_DISPERSION and n > _RECENT:
            continue

        end = stops[o] - int(row[AGE])
        begin = max(end - max(end // 4, m, 2 * _RECENT), old)
        count, added = sum_observed(y[old:begin])
        old, old_n, old_total = begin, old_n + count, old_total + added
        sold = (total - old_total) / unit
        row[KIND] = COUNT if sold > 1e-9 * total / unit else DORMANT
        # Half a unit more, as with Jeffreys' prior, so that a run of zeros is not a rate of zero.
        row[UNIT], row[RATE], row[DISPERSION], row[SALES] = unit, (sold + 0.5) / (n - old_n), dispersion, sales
