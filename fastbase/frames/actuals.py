"""Predictions against the data: whether their actuals are the same, and whether a forecast copies those."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from ..runtime import threads
from ..runtime.errors import DataError
from ..runtime.jit import Floats, Ints
from ..runtime.sums import offsets_of, ranges, run_starts
from ..runtime.warning import Warnings
from .keys import drawn_series
from .predictions import Aligned
from .schema import SUMMED

OTHER_ACTUALS = (
    "{count} actuals of {series} differ between predictions and data. Those of predictions are scored, so the "
    "comparison is fair only if both are on the same scale."
)

OTHER_SCALE = 3
"""Numbers that add up to this many times as much as others are of something else."""


class Disagreement(NamedTuple):
    """Between the actuals of one partition's predictions and those of its data."""

    surplus: tuple[int, int] = 0, 0
    """Rows that differ less those that agree: of all, and of those that some window was trained on."""
    error: DataError | None = None


def compared_actuals(aligned: Aligned, warnings: Warnings) -> Disagreement:
    """Baselines forecast the data, so they would lose unfairly against actuals on another scale."""
    read = aligned.predictions
    theirs, ours, target = aligned.stated_actuals, aligned.actuals, read.schema.target_col
    if theirs is None:
        return Disagreement()
    if np.array_equal(theirs, ours):
        return Disagreement((-len(ours), -len(ours)))
    known, sizes = np.isfinite(theirs) & np.isfinite(ours), np.diff(read.offsets)
    series, last_stops = np.repeat(read.series, sizes), np.maximum(aligned.stops[aligned.offsets[1:] - 1], 0)
    rows, own, other = (np.bincount(series, np.where(known, np.abs(each), 0)) for each in (1, ours, theirs))
    # Loose enough for float32, and for a target that was scaled and scaled back.
    odd = known & (np.abs(theirs - ours) > 1e-2 * np.abs(ours) + 1e-3 * (own / np.maximum(rows, 1))[series])
    trained_on = known & (np.repeat(aligned.stops, sizes) + aligned.steps <= last_stops[series])
    counts = np.bincount(series, odd)
    warnings.count(OTHER_ACTUALS, counts, read.groups.keys.labeller)
    apart = (2 * counts > np.maximum(rows, 4)) & (np.maximum(own, other) > OTHER_SCALE * np.minimum(own, other))
    row = int((odd & (apart[series] | ~apart.any())).argmax())
    error = DataError(
        f"Column {target!r} is {theirs[row]:g} in predictions but {ours[row]:g} in data, at {read.place(row)}, "
        f"and most rows {'of that series ' * bool(apart.any())}differ so.",
        "Give both the same scale, or drop that column from predictions.",
    )
    so_far = np.nancumsum(ours)
    if np.isclose(theirs, so_far - np.repeat(np.append(0.0, so_far)[read.offsets[:-1]], sizes), rtol=1e-2)[known].all():
        error = DataError(
            f"Column {target!r} of predictions holds running totals, but the frame does not say so.",
            f"Add a column {SUMMED!r} with the number of periods in each total: 1, 2, 3 and so on for each window.",
        )
    if apart.any():
        raise error
    first, second = (int(2 * (odd & each).sum() - each.sum()) for each in (known, trained_on))
    return Disagreement((first, second), error if odd.any() else None)


def refuse_disagreement(parts: Sequence[Disagreement]) -> None:
    if np.sum([each.surplus for each in parts], axis=0).max() > 0:
        raise next(each.error for each in parts if each.error)


_CLOSE = 0.01
"""A forecast *hits* a value if it misses by under this share of that value's surprise."""
_COARSE = 20
"""Whole numbers with a smaller surprise than this are often hit by chance, though not all those of a series."""
_LEAST_HITS = 5
_MANY, _NEARLY_ALL, _MOST = 0.25, 0.98, 0.75


def lags(season_length: int) -> list[int]:
    """How long before the period forecast a copied actual may lie."""
    return sorted({0, 1, season_length})


def count_copies(aligned: Aligned, columns: list[Floats], season_length: int, share: float) -> Ints:
    """By column and lag: the counts that ``copied_lag`` takes. The columns are by row.

    Only actuals after the cutoff count. The *surprise* of one is the least error of the naive, the seasonal naive and
    the straight-line forecast of it. Only this ``share`` of the series is looked at.
    """
    read, sizes = aligned.predictions, np.diff(aligned.predictions.offsets)

    drawn = np.flatnonzero(drawn_series(read.groups.keys, share)[read.series])

    firsts = np.append(run_starts(read.series[drawn]), len(drawn))

    def of_series(some: slice) -> Ints:
        origins = drawn[firsts[some.start] : firsts[some.stop]]
        rows, series = ranges(read.offsets[origins], sizes[origins]), np.repeat(read.series[origins], sizes[origins])
        y, steps = aligned.best_actuals[rows], aligned.steps[rows]
        periods = np.repeat(aligned.stops[origins] - 1, sizes[origins]) + steps

        @cache
        def earlier(back: int) -> Floats:
            """The actual so many periods before each row: from the data or, past its end, from the rows."""
            at, found = np.maximum(np.arange(len(y)) - back, 0), aligned.held(series, periods - back, rows)
            listed = (series[at] == series) & (periods[at] == periods - back) & (read.summed is None)
            return np.where(np.isnan(found) & listed, y[at], found) if back else y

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
