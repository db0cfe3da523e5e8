"""Whether a forecast copies actuals that lay after its cutoff, as it does if the target leaked into its features.

The *surprise* of an actual is the least error of the naive, the seasonal naive and the straight-line forecast of it.
A forecast *hits* an actual if it misses by under a hundredth of that, which an honest one seldom does. But it hits
zeros, as on closed days, and it hits a small count by chance. So a column is a copy if:

- a quarter of its rows are hits that chance does not explain, or
- it hits nearly every actual that is a surprise and not zero, and matches most of the other actuals too.

Either takes at least five hits.
"""

from __future__ import annotations

from functools import cache
from typing import NamedTuple

import numpy as np

from ..frames.keys import drawn_series
from ..frames.predictions import Aligned
from ..runtime import threads
from ..runtime.jit import Floats, Ints
from ..runtime.sums import offsets_of, ranges, run_starts

_CLOSE = 0.01
"""The share of the surprise that a hit may miss by."""
_COARSE = 20
"""A forecast in whole numbers often hits a count whose surprise is smaller than this."""
_LEAST_HITS = 5
"""Fewer prove nothing, whatever their share."""
_SHARE_UNLIKELY = 0.25
_SHARE_OF_SURPRISES = 0.98
_SHARE_MATCHED = 0.75


class CopyCounts(NamedTuple):
    """Of the rows that one column answers."""

    rows: int
    matches: int
    """Those on which it equals the actual, whether that is a surprise or not."""
    surprises: int
    hits: int
    unlikely_hits: int
    """Those that chance does not explain."""

    @property
    def is_copy(self) -> bool:
        if self.unlikely_hits >= max(_LEAST_HITS, _SHARE_UNLIKELY * self.rows):
            return True
        hits_nearly_all = self.hits >= max(_LEAST_HITS, _SHARE_OF_SURPRISES * self.surprises)
        # A forecast that is 1 everywhere hits all the sales of an item that sells 0 or 1, but matches few of its rows.
        return hits_nearly_all and self.matches >= _SHARE_MATCHED * self.rows


def _lags(season_length: int) -> list[int]:
    """How long before the period forecast a copied actual may lie."""
    return sorted({0, 1, season_length})


def copied_lag(counts: Ints, season_length: int) -> int | None:
    """The lag at which a column copies the actuals, from its part of what ``count_copies`` returns."""
    for lag, at_lag in zip(_lags(season_length), counts, strict=True):
        if CopyCounts(*at_lag).is_copy:
            return lag
    return None


def count_copies(aligned: Aligned, columns: list[Floats], season_length: int, share: float) -> Ints:
    """By column and lag: the ``CopyCounts`` in this ``share`` of the series. The columns are by row."""
    read = aligned.predictions
    drawn = np.flatnonzero(drawn_series(read.groups.keys, share)[read.series])
    series_offsets = np.append(run_starts(read.series[drawn]), len(drawn))
    rows_by_series = np.diff(offsets_of(np.diff(read.offsets)[drawn])[series_offsets])

    def of_series(some: slice) -> Ints:
        origins = drawn[series_offsets[some.start] : series_offsets[some.stop]]
        return _count_at(aligned, origins, columns, season_length)

    pieces = threads.balanced(rows_by_series, threads.PIECE // 32)
    return np.sum(threads.run(of_series, pieces or [slice(0, 0)]), axis=0)


def _count_at(aligned: Aligned, origins: Ints, columns: list[Floats], season_length: int) -> Ints:
    read = aligned.predictions
    sizes = read.offsets[origins + 1] - read.offsets[origins]
    rows = ranges(read.offsets[origins], sizes)
    series = np.repeat(read.series[origins], sizes)
    steps = aligned.steps[rows]
    periods = np.repeat(aligned.stops[origins] - 1, sizes) + steps
    actual = aligned.best_actuals[rows]

    @cache
    def earlier(back: int) -> Floats:
        """The actual so many periods before each row: from the data or, past its end, from the rows."""
        if back == 0:
            return actual
        in_data = aligned.held(series, periods - back, rows)
        above = np.maximum(np.arange(len(rows)) - back, 0)
        is_listed = (series[above] == series) & (periods[above] == periods - back) & (read.summed is None)
        return np.where(np.isnan(in_data) & is_listed, actual[above], in_data)

    lags = _lags(season_length)
    counts = np.zeros((len(columns), len(lags), len(CopyCounts._fields)), dtype=np.int64)
    for j, lag in enumerate(lags):
        # An actual from before the cutoff is history, which any model may repeat.
        unseen = (steps > lag) & np.isfinite(actual) & np.isfinite(earlier(lag))
        if not unseen.any():
            continue
        copied = earlier(lag)[unseen]
        naive = earlier(lag + 1)[unseen]
        seasonal_naive = earlier(lag + season_length)[unseen]
        straight_line = 2 * naive - earlier(lag + 2)[unseen]
        surprise = np.fmin.reduce([np.abs(copied - each) for each in (naive, seasonal_naive, straight_line)])
        for i, column in enumerate(columns):
            counts[i, j] = _count_hits(column[rows][unseen], copied, surprise, series[unseen] - series[0])
    return counts


def _count_hits(forecast: Floats, actual: Floats, surprise: Floats, series: Ints) -> CopyCounts:
    answered = np.isfinite(forecast)
    size = np.abs(actual)
    miss = np.abs(forecast - actual)
    is_count = np.floor(actual) == actual
    is_surprise = answered & (surprise > 1e-9 * size) & (size > 0)
    is_hit = is_surprise & (miss <= _CLOSE * surprise)
    is_match = is_hit | (miss <= np.where(is_count, _CLOSE, 0.0) + 1e-6 * size)

    # Chance explains a hit on a small count, unless the series has several hits and not one miss.
    is_flawless = (np.bincount(series, is_hit) >= _LEAST_HITS) & (np.bincount(series, answered & ~is_match) == 0)
    is_small_count = is_count & (surprise < _COARSE) & ~is_flawless[series]
    return CopyCounts(
        rows=int(np.count_nonzero(answered)),
        matches=int(np.count_nonzero(is_match)),
        surprises=int(np.count_nonzero(is_surprise)),
        hits=int(np.count_nonzero(is_hit)),
        unlikely_hits=int(np.count_nonzero(is_hit & ~is_small_count)),
    )
