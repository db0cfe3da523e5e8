"""Intervals from out-of-sample errors: per step, scaled per series, and pooled over the panel.

Errors are pooled as counts in narrow logarithmic bins. Counts merge exactly, so the bounds do not depend
on how the panel was split, and the errors themselves are never kept.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from ..forecasts.forecast import Forecast
from ..models import Model, history
from ..models.auto import Auto
from ..models.batch import Batch
from ..runtime.jit import Floats, Ints
from ..runtime.sums import Sums, run_starts

MOST_ORIGINS = 160
"""Most earlier origins from which one series contributes errors to one window."""

_GROWTH = 1.025
_OLDEST = 0.4
"""Errors come from this last share of a series' history."""
_LEAST_HISTORY = 3
_RECENT_CHANGES = 4
_RECENT_WEIGHT = 0.6
_DROPPED_BITS = 45
"""Of a float's 52 bits of mantissa, the 7 that remain give bins under 0.8% wide."""
_BIN_BITS = 63 - _DROPPED_BITS


@lru_cache(maxsize=16)
def distances(h: int) -> Ints:
    """How far back the earlier origins lie: close together at first, then ever further apart."""
    spacing = np.maximum(_GROWTH ** (np.arange(MOST_ORIGINS) - 40), 1) * max(h / 16, 1)
    return np.unique(np.cumsum(spacing).astype(np.int64))


def scale(model: Model, season_length: int, batch: Batch) -> Floats:
    """The size of a series' changes at each origin: over one period, one season, or between the two.

    A seasonal model's errors follow the changes from season to season; any other model's follow both.
    """
    m = model.stated_season or season_length
    short = _typical_change(batch, 1)
    if m == 1:
        return short
    seasonal = _typical_change(batch, m)
    return np.where(seasonal > 0, seasonal if model.stated_season else np.sqrt(seasonal * short), short)


def _typical_change(batch: Batch, lag: int) -> Floats:
    """Recent changes weigh more, since a series' volatility moves with its level."""
    overall = history.scales(batch, lag, 1)
    recent = history.scales(batch.sliding(lag + max(lag, _RECENT_CHANGES)), lag, 1)
    return np.where(np.isnan(recent), overall, (1 - _RECENT_WEIGHT) * overall + _RECENT_WEIGHT * recent)


def collect(model: Model, season_length: int, batch: Batch) -> Sums:
    """Count the scaled errors that each origin could know, by window, step and size."""
    back, oldest = distances(batch.h), _OLDEST * batch.stops[:, None]
    stops = batch.stops[:, None] - batch.lead - back
    origins, turn = np.nonzero((stops >= _LEAST_HISTORY) & (back <= batch.h + oldest))
    h = min(batch.h, int(back[turn].max(initial=1)))
    earlier, places = replace(batch, h=h).at(batch.series[origins], stops[origins, turn])

    points = model.replay(batch, origins, earlier, places) if isinstance(model, Auto) else model.points(earlier)[places]
    errors = np.abs(history.actuals(earlier)[places] - points)
    errors /= scale(model, season_length, earlier)[places, None]
    age = back[turn, None] - 1 - np.arange(h)
    known = (age >= 0) & (age <= oldest[origins]) & np.isfinite(errors)
    windows, window = np.unique(batch.windows, return_inverse=True)
    cells = window[origins, None] * h + np.arange(h)
    codes = (cells << _BIN_BITS) | (errors.view(np.int64) >> _DROPPED_BITS)
    codes, counts = np.unique(codes[known], return_counts=True)
    window, step = np.divmod(codes >> _BIN_BITS, h)
    return Sums(np.stack([windows[window], step, codes & ((1 << _BIN_BITS) - 1)]), counts)


@dataclass(frozen=True)
class Calibration:
    """Half-widths in units of a series' scale, by level, window and step. NaN where errors are too few."""

    levels: tuple[float, ...]
    windows: Ints
    widths: np.ndarray

    @classmethod
    def from_errors(cls, errors: Sums, levels: tuple[float, ...]) -> Calibration:
        window, step, bins = errors.keys
        windows, window = np.unique(window, return_inverse=True)
        # One more window and step than were seen, left NaN, stand for all that were not.
        widths = np.full((len(levels), len(windows) + 1, step.max(initial=-1) + 2), np.nan)
        first = run_starts(window, step)
        below = np.concatenate([[0], np.cumsum(errors.values)])
        n = np.diff(below[np.append(first, len(bins))])
        middles = np.where(bins > 0, ((2 * bins + 1) << (_DROPPED_BITS - 1)).view(np.float64), 0.0)
        for table, level in zip(widths, levels, strict=True):
            # The rank of split conformal prediction, which a new error stays below with that probability.
            rank = np.ceil((n + 1) * level / 100 - 1e-9).astype(np.int64)
            cells = first[rank <= n]
            at = np.searchsorted(below, below[cells] + rank[rank <= n]) - 1
            table[window[cells], step[cells]] = middles[at]
        return cls(levels, windows, widths)

    def fill_quantiles(self, forecast: Forecast, batch: Batch, scales: Floats) -> None:
        """Write the bounds of one model's forecasts, by origin and step."""
        at = np.where(np.isin(batch.windows, self.windows), np.searchsorted(self.windows, batch.windows), -1)
        known, seen = history.totals(batch), self.widths.shape[2] - 1
        # Steps count from the last observation. Past the last step measured, widths grow as a random walk's do.
        steps = np.arange(batch.h) + known.age.astype(np.int64)[:, None]
        measured = np.minimum(steps, batch.h - 1)
        growth = np.sqrt((batch.lead + steps + 1) / (batch.lead + measured + 1))
        widths = self.widths[:, at[:, None], np.minimum(measured, seen)] * (scales[:, None] * growth)
        for layer, level in zip(widths, self.levels, strict=True):
            # A series that has not changed yet shows that it will not only with as many periods as the level needs.
            layer[(scales == 0) & (known.observed * (100 - level) < 100)] = np.nan
            low, high = forecast.interval(level)
            np.subtract(forecast.point, layer, out=low)
            np.add(forecast.point, layer, out=high)
