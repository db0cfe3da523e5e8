"""What is plain from a series' history at each origin: how much it changes, and whether it is a count."""

import math

import numpy as np

from ..models import history
from ..models.average import sum_observed
from ..models.batch import Batch
from ..models.history import extremes, sum_changes
from ..models.outliers import LONGEST_RUN
from ..models.upright import Upright
from ..models.walks import end_of_observations, walk
from ..runtime.jit import Floats, Ints, Matrix, OutFloats, OutMatrix, inline

AMOUNT, IDLE, YOUNG, FLAT, COUNT, DORMANT, UNSOLD = KINDS = range(7)
"""What is pooled apart. A young amount has under two seasons, and a flat one has not changed yet. A dormant count has
stopped, and an unsold one has not begun. ``IDLE`` is no kind of series, but the steps of an amount for which next to
nothing is forecast: their errors are mostly zero, and would narrow the others."""

FIELDS = range(14)
KIND, AGE, PERIODS, SIGNED, LEVEL, LOWEST, RANGE = FIELDS[:7]
SEASONAL_SCALE, PLAIN_SCALE, WANDER, UNIT, RATE, DISPERSION, SALES = FIELDS[7:]
"""The columns of a profile.

- ``AGE``: periods since the last observation. ``PERIODS``: those up to it.
- ``SIGNED``: whether the series may be negative.
- ``LEVEL``: its recent mean size. ``LOWEST``: its lowest recent value. ``RANGE``: from its lowest value to its highest.
- ``SEASONAL_SCALE``, ``PLAIN_SCALE``: the size of error to expect of a model with a season, and of one without.
- ``WANDER``: the share of the variance of its seasonal changes that adds up from season to season: 1 for a random walk.
- ``UNIT``: what a count counts. It is 1 for any small whole numbers, and 0 for other amounts and for
  a series that has never sold.
- ``RATE``, ``DISPERSION``, ``SALES``: a count's recent mean and its variance over its mean, both in units, and its
  number of values above zero.
"""

SMALL = 20
"""Whole numbers are small counts up to this mean."""

SPARSE = 0.25
"""With this share of zeros, any amounts that are never negative are treated as counts too."""

LEAST_DISPERSION = 0.5
"""A series with less variance than this times its mean is too regular for a count distribution."""

RETURNS = 0.05
"""A count may have this share of negative values, such as returns. They are taken as zeros."""

RATE_CHANGE = 3.0
"""A count's latest rate replaces its longer one if they are this many standard errors apart."""

UNITS_IN_A_SALE = 10
_FAR = 4
"""Changes over this many seasons show how far a series wanders."""

_RECENT = 4
_ROUNDING = 1e-14
"""Changes this small a share of the level are rounding error."""


def profile(view: Upright, cleaned: Batch, season_length: int, lower: float | None) -> Matrix:
    """A row of ``FIELDS`` for each origin. A stated ``lower`` decides whether a series may be negative.

    The scales come from ``cleaned``, which is the history as the model trusts it.
    """
    batch = view.batch
    may_be_negative = lower is not None and lower < 0
    rows = _changes(cleaned, np.zeros((len(batch), len(FIELDS))), season_length, may_be_negative)
    _latest(batch, rows, season_length)
    if lower is None or may_be_negative:
        rows[:, SIGNED] = (history.totals(batch).negatives > 0) | (may_be_negative & ~view.is_turned)
    if not may_be_negative:
        rows[:, UNIT] = batch.whole if len(batch.whole) else 0
        _counts(batch, rows, season_length, RETURNS if lower is None else 1.0, np.empty(batch.longest))
    return rows


@walk
def _latest(y: Floats, stops: Ints, out: OutMatrix, m: int) -> None:
    """What the latest values say, whether or not the model takes them for outliers."""
    lag = max(m, LONGEST_RUN)
    done = end = 0
    for o in range(len(stops)):
        row = out[o]
        stop = min(stops[o], len(y))
        end = max(end, end_of_observations(y, done, stop))
        done = stop
        row[AGE] = stops[o] - end
        row[PERIODS] = end
        row[LOWEST] = extremes(y[max(end - max(m, _RECENT), 0) : end], math.inf, -math.inf)[0]
        # The latest changes may be the start of a shift, which the forecast does not believe yet.
        # An outlier a season ago makes a large change too, but not beside the season before that.
        change = math.inf
        for back in (lag, 2 * lag):
            n, total = sum_changes(y, end - LONGEST_RUN, end, back, False)
            change = min(change, total / n) if n else change
        least = change - row[SEASONAL_SCALE] * lag / m if change < math.inf else 0.0
        row[SEASONAL_SCALE] = max(row[SEASONAL_SCALE], least)
        row[PLAIN_SCALE] = max(row[PLAIN_SCALE], least)


@walk
def _changes(y: Floats, stops: Ints, out: OutMatrix, m: int, signed: bool) -> None:
    done = end = observed = negatives = short_n = seasonal_n = far_n = 0
    volume = short_sum = seasonal_sum = far_sum = 0.0
    low, high = math.inf, -math.inf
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
        n, total = sum_changes(y, done, stop, _FAR * m, False)
        far_n, far_sum = far_n + n, far_sum + total
        low, high = extremes(fresh, low, high)
        end, done = max(end, end_of_observations(y, done, stop)), stop

        recent = y[max(end - max(m, _RECENT), 0) : end]
        n, total = 0, 0.0
        for t in range(len(recent)):
            n, total = n + (recent[t] == recent[t]), total + (abs(recent[t]) if recent[t] == recent[t] else 0.0)
        level = total / n if n else math.nan
        # Changes grow and shrink with a series that is never negative, so old ones are brought to today's level.
        usual = short_sum / max(short_n, 1)
        growth = 1.0 if signed or negatives or not volume else (level + usual) / (volume / observed + usual)
        short = _typical_change(y, end, len(recent), 1, short_n, growth * short_sum) if short_n else _spread(y[:end])
        seasonal = _typical_change(y, end, len(recent), m, seasonal_n, growth * seasonal_sum)
        row[KIND] = YOUNG if m > 1 and end < 2 * m else AMOUNT
        if not short > _ROUNDING * level:
            # As in Laplace's rule of succession: one change, as large as the series, in as many periods as were seen.
            row[KIND], short = FLAT, (level if level else 1.0) / max(observed, 1)
        seasonal = seasonal if seasonal > _ROUNDING * level else short
        # A few seasonal changes may be small by luck, so they lean on those over one period.
        seasonal += max(short - seasonal, 0.0) * 2 / (seasonal_n * seasonal_n + 2)
        row[SEASONAL_SCALE] = seasonal
        row[PLAIN_SCALE] = math.sqrt(seasonal) * math.sqrt(short)
        ratio = far_sum / far_n / (seasonal_sum / seasonal_n) if far_n and seasonal_sum else 1.0
        row[WANDER] = min(max((ratio * ratio - 1) / (_FAR - 1), 0.0), 1.0)
        row[LEVEL] = level
        row[RANGE] = high - low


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
def _counts(y: Floats, stops: Ints, out: OutMatrix, m: int, returns: float, sold: OutFloats) -> None:
    """Mark the origins at which a series is a count. The sums that only counts need are taken up to those alone."""
    done = measured = old = n = sales = negatives = fractions = short_n = seasonal_n = old_n = old_sales = 0
    total = squares = short = seasonal = old_total = 0.0
    for o in range(len(stops)):
        stop, row = min(stops[o], len(y)), out[o]
        fresh, done = y[done:stop], stop
        for t in range(len(fresh)):
            value = fresh[t] if fresh[t] > 0 else 0.0
            n, sales, negatives = n + (fresh[t] == fresh[t]), sales + (value > 0), negatives + (fresh[t] < 0)
            total, squares, fractions = total + value, squares + value * value, fractions + (value != np.floor(value))
        whole, row[UNIT] = row[UNIT] or not fractions, 0
        small = whole and total <= SMALL * n
        if not n or negatives > min(returns * n, sales if returns < 1 else n):
            continue
        row[UNIT] = small
        if not small and sales > (1 - SPARSE) * n:
            continue

        for t in range(measured, stop):
            sold[t] = 0.0 if y[t] < 0 else y[t]
        count, added = sum_changes(sold, measured, stop, 1, True)
        short_n, short = short_n + count, short + added
        count, added = sum_changes(sold, measured, stop, m, True)
        seasonal_n, seasonal, measured = seasonal_n + count, seasonal + added, stop
        # Changes leave out the part of the variance that a trend or a season explains.
        variance = squares / n - (total / n) ** 2
        variance = min(variance, short / short_n / 2) if short_n else variance
        variance = min(variance, seasonal / seasonal_n / 2) if seasonal_n >= _RECENT else variance

        end = stops[o] - int(row[AGE])
        past = sold[old : max(end - max(end // 4, m, 2 * _RECENT), old)]
        for t in range(len(past)):
            old_n, old_sales = old_n + (past[t] == past[t]), old_sales + (past[t] > 0)
            old_total += past[t] if past[t] > 0 else 0.0
        old += len(past)
        late_n, late_sales = n - old_n, sales - old_sales
        late_total = total - old_total if late_sales else 0.0

        unit = 1.0 if small else (late_total / late_sales if late_sales else total / sales) / UNITS_IN_A_SALE
        unit = np.ceil(unit) if whole else unit
        dispersion = variance / (total / n) / unit if sales else 1.0
        if dispersion >= LEAST_DISPERSION or n <= _RECENT:
            # Half a unit more, as with Jeffreys' prior, so that a run of zeros is not a rate of zero.
            rate = (late_total / unit + 0.5) / late_n
            most = _most_dispersion(rate, (late_n - late_sales + 1) / (late_n + 1)) if late_sales else math.inf
            dispersion = min(dispersion, most)
            count, added = sum_observed(sold[max(end - max(m, 2 * _RECENT), 0) : end])
            # The root of a Poisson count has a variance of a quarter, whatever its mean.
            latest = (added / unit + 0.5) / count
            if 4 * count * (math.sqrt(latest) - math.sqrt(rate)) ** 2 > RATE_CHANGE**2 * max(dispersion, 1.0):
                rate = latest
            row[KIND] = COUNT if late_sales else DORMANT if sales else UNSOLD
            row[UNIT], row[RATE], row[DISPERSION], row[SALES] = unit if sales else 0.0, rate, dispersion, sales


@inline
def _most_dispersion(rate: float, zeros: float) -> float:
    """About twice the dispersion at which a negative binomial has this share of zeros.

    One bulk order can raise the variance so far that the distribution would be nearly all zeros.
    """
    ratio = rate / -math.log(zeros)
    return 2 * (1 + ratio * math.log1p(ratio * math.log1p(ratio)))


_WINDOWS = 8
"""The totals of a length are compared over so many horizons."""

_EVERY_LENGTH = 32
"""Longer totals are measured at only so many lengths for each doubling."""


def ranges_of_totals(batch: Batch, m: int) -> Matrix:
    """By origin and step: from the lowest to the highest recent total of so many periods. NaN if there were too few."""
    periods = min(max(_WINDOWS * batch.h, _RECENT * m), batch.longest)
    return _ranges_of_totals(batch, np.empty((len(batch), batch.h)), np.empty(periods + 1))


@walk
def _ranges_of_totals(y: Floats, stops: Ints, out: OutMatrix, running: OutFloats) -> None:
    for o in range(len(stops)):
        past = y[: stops[o]]
        past = past[max(len(past) - (len(running) - 1), 0) :]
        observed, total = sum_observed(past)
        running[0] = 0.0
        for t in range(len(past)):  # A missing value counts as the mean.
            running[t + 1] = running[t] + (0.0 if math.isnan(past[t]) else past[t] - total / observed)
        per_period = math.nan
        next_length = 1
        for length in range(1, out.shape[1] + 1):
            if length >= next_length and 2 * length <= len(past):
                low, high = math.inf, -math.inf
                ends = running[length : len(past) + 1]
                for t in range(len(ends)):
                    low = min(low, ends[t] - running[t])
                    high = max(high, ends[t] - running[t])
                per_period = (high - low) / length
                next_length = length + 1 + length // _EVERY_LENGTH
            out[o, length - 1] = per_period * length
