"""Forecasts that copy actuals which were not known at their cutoff."""

from __future__ import annotations

from functools import cache

import numpy as np

from ..forecasts.alignment import Aligned
from ..panel.keys import drawn_series
from ..runtime import threads
from ..runtime.jit import Floats, Ints
from ..runtime.sums import offsets_of, ranges, run_starts

SERIES = 2000
"""About how many are looked at."""

_CLOSE = 0.01
"""A forecast *hits* a value if it misses by under this share of that value's surprise."""
_COARSE = 20
"""Whole numbers with a smaller surprise than this are often hit by chance, though not all those of a series."""
_LEAST_HITS = 5
_MANY, _NEARLY_ALL, _MOST = 0.25, 0.98, 0.75


def lags(season_length: int) -> list[int]:
    """How long before the period forecast a copied actual may lie."""
    return sorted({0, 1, season_length})


def count_copies(aligned: Aligned, actuals: Floats, columns: list[Floats], season_length: int, share: float) -> Ints:
    """By column and lag: the counts that ``copied_lag`` takes. ``actuals`` and the columns are by row.

    Only actuals after the cutoff count. The *surprise* of one is the least error of the naive, the seasonal naive and
    the straight-line forecast of it. Only this ``share`` of the series is looked at.
    """
    read, sizes = aligned.predictions, np.diff(aligned.predictions.offsets)

    drawn = np.flatnonzero(drawn_series(read.groups.keys, share)[read.series])

    firsts = np.append(run_starts(read.series[drawn]), len(drawn))

    def of_series(some: slice) -> Ints:
        origins = drawn[firsts[some.start] : firsts[some.stop]]
        rows, series = ranges(read.offsets[origins], sizes[origins]), np.repeat(read.series[origins], sizes[origins])
        y, steps = actuals[rows], aligned.steps[rows]
        periods = np.repeat(aligned.stops[origins] - 1, sizes[origins]) + steps
        starts, lengths = aligned.starts[series], (aligned.ends - aligned.starts)[series]

        @cache
        def earlier(back: int) -> Floats:
            """The actual so many periods before each row: from the data or, past its end, from the rows."""
            at, inside = np.maximum(np.arange(len(y)) - back, 0), (periods >= back) & (periods - back < lengths)
            found = np.where((series[at] == series) & (periods[at] == periods - back), y[at], np.nan)
            found[inside] = aligned.values[(starts + periods - back)[inside]]
            return found if back else y

        counts = np.zeros((len(columns), len(lags(season_length)), 5), dtype=np.int64)
        for j, lag in enumerate(lags(season_length)):
            if not (unseen := (steps > lag) & np.isfinite(y) & np.isfinite(earlier(lag))).any():
                continue
            target, last, before, season_ago = (earlier(lag + back)[unseen] for back in (0, 1, 2, season_length))
            size, whole, owners = np.abs(target), np.floor(target) == target, series[unseen] - series[0]
            surprise = np.fmin(
                np.fmin(np.abs(target - last), np.abs(target - season_ago)), np.abs(target - 2 * last + before)
            )
            surprising = (surprise > 1e-9 * size) & (size > 0)
            for i, column in enumerate(columns):
                forecast = column[rows][unseen]
                miss = np.abs(forecast - target)
                hit = surprising & (miss <= _CLOSE * surprise)
                close, answered = hit | (miss <= _CLOSE * whole + 1e-6 * size), np.isfinite(forecast)
                hits, misses = (np.bincount(owners, each) for each in (hit, answered & ~close))
                flawless = ((hits >= _LEAST_HITS) & (misses == 0))[owners]
                telling = hit & (~whole | (surprise >= _COARSE) | flawless) & (forecast != np.roll(forecast, 1))
                counts[i, j] = [
                    np.count_nonzero(each) for each in (answered, close, answered & surprising, hit, telling)
                ]
        return counts

    pieces = threads.balanced(np.diff(offsets_of(sizes[drawn])[firsts]), threads.PIECE // 32)
    return np.sum(threads.run(of_series, pieces or [slice(0, 0)]), axis=0)


def copied_lag(counts: Ints, season_length: int) -> int | None:
    """The lag at which a column copies the actuals.

    Either it hits many that are not hit by chance, or nearly all that surprise and most of the rest. Zeros and
    constant forecasts tell nothing, since closures and usual prices are known in advance.
    """
    for lag, (rows, close, surprising, hits, telling) in zip(lags(season_length), counts, strict=True):
        nearly_all = hits >= max(_LEAST_HITS, _NEARLY_ALL * surprising) and close >= _MOST * rows
        if nearly_all or telling >= max(_LEAST_HITS, _MANY * rows):
            return lag
    return None
