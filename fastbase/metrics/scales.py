"""The scales of scaled metrics: each series' own, as published, and the guarded one that falls back on the panel's."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..models import history
from ..models.batch import Batch
from ..runtime.jit import Floats, Ints, Matrix, OutMatrix, kernel
from .base import Metric, largest_size

_NOTHING = 1e-6
"""Values under this share of an actual are zero beside it."""

_TINY = 0.01
"""Under this share of the usual scale, one ordinary error would count for as much as a hundred series do."""

_NOISE = 1e-5
"""A series that has negative values, and is under this share of the usual size, is noise around zero."""


def published_scales(metric: Metric, batch: Batch, season_length: int, actual: Floats, offsets: Ints) -> Floats:
    """By origin: the mean absolute or squared change over one season. NaN where that is zero or unknown.

    Origin ``o`` is scored on ``actual[offsets[o]:offsets[o + 1]]``. A history that is nothing beside those is rounding
    noise around zero, which alone looks like any other series.
    """
    scales = history.scales(batch, season_length, metric.scale_power)
    scales[(scales == 0) | (scales == np.inf)] = np.nan
    in_own_unit = scales ** (1 / metric.scale_power)
    suspects = np.flatnonzero(in_own_unit < _NOTHING * largest_size(actual))
    if len(suspects):
        largest_actuals = np.fmax.reduceat(np.abs(actual), offsets[:-1])[suspects]
        is_noise = _sizes(batch.only(suspects)) < _NOTHING * largest_actuals
        scales[suspects[is_noise]] = np.nan
    return scales


@kernel
def scales_by_series(
    past: Matrix, actual: Matrix, scales: OutMatrix, stop: Ints, season_length: int, power: int
) -> int:
    """Write the scale of each row of ``past``, whose length is ``stop[0]``, and return how many rows are odd.

    Those have an infinite value or scale, or may be noise. Without any, the result is that of ``published_scales``.
    """
    odd_series = 0
    for s in range(len(past)):
        history.write_scales(past[s], stop, scales[s : s + 1], season_length, power == 2)
        if scales[s, 0] == 0:
            scales[s, 0] = math.nan
        in_own_unit = math.sqrt(scales[s, 0]) if power == 2 else scales[s, 0]

        odd_values = 0
        for t in range(past.shape[1]):
            odd_values += abs(past[s, t]) == math.inf
        for t in range(actual.shape[1]):
            odd_values += in_own_unit < _NOTHING * abs(actual[s, t])
        odd_series += odd_values > 0 or in_own_unit == math.inf
    return odd_series


def _sizes(batch: Batch) -> Floats:
    """By origin: the mean of ``|y|`` in the history, without its zeros."""
    totals = history.totals(batch)
    return totals.volume / np.maximum(totals.observed - totals.zeros, 1)


class SeriesScales(NamedTuple):
    """By series: what the usual scale of a panel is taken from."""

    sizes: Floats
    scales: Floats

    @classmethod
    def of(cls, batch: Batch, season_length: int) -> SeriesScales:
        return cls(_sizes(batch), history.scales(batch, season_length, power=1))


class GuardedScales(NamedTuple):
    """By origin."""

    scales: Floats
    was_tiny: np.ndarray
    """Whether the series has a scale of its own, but one too small to use."""


@dataclass(frozen=True)
class UsualScale:
    """The scale that a series of this panel usually has is its size times ``ratio``."""

    season_length: int
    size: float
    """The median size of a series."""
    ratio: float
    """The median ratio of scale to size. It is 1 if no series has a scale, so errors are then relative to size."""

    @classmethod
    def of(cls, parts: Sequence[SeriesScales], season_length: int) -> UsualScale:
        sizes = np.concatenate([part.sizes for part in parts])
        scales = np.concatenate([part.scales for part in parts])
        has_scale = (scales > 0) & (scales < np.inf)
        if has_scale.any():
            ratios = scales[has_scale] / sizes[has_scale]
            return cls(season_length, size=float(np.median(sizes[has_scale])), ratio=float(np.median(ratios)))
        positive = sizes[sizes > 0]
        return cls(season_length, size=float(np.median(positive)) if len(positive) else 1.0, ratio=1.0)

    def guard(self, metric: Metric, batch: Batch, actual: Floats, offsets: Ints) -> GuardedScales:
        """As ``published_scales``, but the usual scale for a series' size stands in for a tiny or unknown one."""
        own = history.scales(batch, self.season_length, metric.scale_power) ** (1 / metric.scale_power)
        # The actuals count toward the size, since a history of almost nothing has no other.
        sizes = np.maximum(_sizes(batch), _mean_sizes(actual, offsets))
        noise = self.size * np.where(history.totals(batch).negatives > 0, _NOISE, history.DOUBLE_NOISE)
        usual = self.ratio * np.where(sizes > noise, sizes, self.size)
        is_sound = (own >= _TINY * usual) & (own < np.inf)
        return GuardedScales(np.where(is_sound, own, usual) ** metric.scale_power, was_tiny=(own > 0) & ~is_sound)


def _mean_sizes(actual: Floats, offsets: Ints) -> Floats:
    """By origin: the mean of ``|y|`` over its actuals, or 0 if it has none."""
    if not len(actual):
        return np.zeros(len(offsets) - 1)
    totals = np.add.reduceat(np.fmax(np.abs(actual), 0), offsets[:-1])
    counts = np.add.reduceat(~np.isnan(actual), offsets[:-1], dtype=np.int64)
    return totals / np.maximum(counts, 1)
