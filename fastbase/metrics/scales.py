"""The scales of scaled metrics: each series' own, and the panel's usual one for a comparison to fall back on."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..models import history
from ..models.batch import Batch
from ..runtime.jit import Floats, Ints, Matrix
from .base import Metric, largest_size

_NOTHING = 1e-6
"""Values under this share of an actual are zero beside it."""

TINY = 0.01
"""A scale is tiny under this share of the usual one for its size."""

_NOISE = 1e-5
"""A series that is negative too, and under this share of the usual size, is noise around zero."""

_LEAST_FOR_CHANGES = 6
"""The changes between fewer values are too often tiny by chance to stand in for a scale."""


def scale_factors(metric: Metric, batch: Batch, season_length: int, actual: Floats, offsets: Ints) -> Floats:
    """By origin: one over the metric's scale. NaN, which leaves rows out, where that is zero or unknown.

    Origin ``o`` is scored on ``actual[offsets[o]:offsets[o + 1]]``. A history that is nothing beside those is rounding
    noise around zero, which alone looks like any other series.
    """
    scales = history.scales(batch, season_length, metric.scale_power)
    scales[(scales == 0) | (scales == np.inf)] = np.nan
    if len(small := np.flatnonzero(scales ** (1 / metric.scale_power) < _NOTHING * largest_size(actual))):
        totals, largest = history.totals(batch.only(small)), np.fmax.reduceat(np.abs(actual), offsets[:-1])[small]
        scales[small[totals.volume < _NOTHING * largest * (totals.observed - totals.zeros)]] = np.nan
    return 1 / scales


def measured(batch: Batch, season_length: int, power: int = 1) -> Matrix:
    """By origin: the mean of ``|y|`` without zeros, the scale in that unit, and how many values are negative.

    Where there is no scale, the change over one period stands in.
    """
    totals, scales = history.totals(batch), history.scales(batch, season_length, power)
    if len(lacking := np.flatnonzero(~(scales > 0) & (totals.observed >= _LEAST_FOR_CHANGES))):
        scales[lacking] = history.scales(batch.only(lacking), 1, power)
    sizes = totals.volume / np.maximum(totals.observed - totals.zeros, 1)
    return np.array([sizes, scales ** (1 / power), totals.negatives])


@dataclass(frozen=True)
class UsualScale:
    """The medians over the series that have a scale."""

    season_length: int
    size: float = 1.0
    ratio: float = 1.0
    """Of scale to size."""

    @classmethod
    def of(cls, parts: Sequence[Matrix], season_length: int) -> UsualScale:
        """From the ``measured`` series of each partition."""
        sizes, scales, _ = np.concatenate(parts, axis=1)
        known = (scales > 0) & (scales < np.inf)
        return cls(
            season_length, *np.median([sizes[known], scales[known] / sizes[known]], axis=1) if known.any() else ()
        )

    def factors(self, metric: Metric, batch: Batch, actual: Floats, offsets: Ints) -> tuple[Floats, Ints]:
        """As ``scale_factors``, but by row, and 1 without a scale. Then the origins whose own scale was tiny.

        The usual scale for a series' size stands in for one that is tiny or unknown. The actuals count toward that
        size, since a history of almost nothing has no other. A size of zero, or noise, is taken as the usual one.
        """
        if not metric.scale_power:
            return np.ones(len(actual)), offsets[:0]
        counts = np.diff(offsets)
        sizes, scales, negatives = measured(batch, self.season_length, metric.scale_power)
        sizes = np.maximum(sizes, np.add.reduceat(np.fmax(np.abs(actual), 0), offsets[:-1]) / counts)
        nothing = self.size * np.where(negatives > 0, _NOISE, history.DOUBLE_NOISE)
        usual = self.ratio * np.where(sizes > nothing, sizes, self.size)
        sound = (scales >= TINY * usual) & (scales < np.inf)
        factors = np.where(sound, scales, usual) ** -metric.scale_power
        return np.repeat(factors, counts), np.flatnonzero((scales > 0) & ~sound)
