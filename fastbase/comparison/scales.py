"""A scale for every series in a comparison, so that none goes unscored and none decides by a tiny one."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..engine.schedule import Chunk
from ..engine.views import View
from ..metrics.base import Metric
from ..models import history
from ..models.batch import Batch
from ..runtime.jit import Floats, Ints, Matrix

TINY = 0.01
"""A scale is tiny under this share of the usual one for its size."""

_NOISE = 1e-5
"""A series that is negative too, and under this share of the usual size, is noise around zero."""

_LEAST_FOR_CHANGES = 6
"""The changes between fewer values are too often tiny by chance to stand in for a scale."""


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

    def factors(self, metric: Metric, chunk: Chunk, actual: Floats) -> tuple[Floats, Ints]:
        """By row: one over the metric's scale, if it has one. Then the origins whose own scale was tiny.

        The usual scale for a series' size stands in for one that is tiny or unknown. The actuals count toward that
        size, since a history of almost nothing has no other. A size of zero, or noise, is taken as the usual one.
        """
        if not metric.scale_power:
            return np.ones(len(actual)), chunk.offsets[:0]
        past, counts = (
            View.of(chunk, chunk.batch, chunk.follows_clock(self.season_length)).batch,
            np.diff(chunk.offsets),
        )
        sizes, scales, negatives = measured(past, self.season_length, metric.scale_power)
        sizes = np.maximum(sizes, np.add.reduceat(np.fmax(np.abs(actual), 0), chunk.offsets[:-1]) / counts)
        nothing = self.size * np.where(negatives > 0, _NOISE, history.DOUBLE_NOISE)
        usual = self.ratio * np.where(sizes > nothing, sizes, self.size)
        sound = (scales >= TINY * usual) & (scales < np.inf)
        factors = np.where(sound, scales, usual) ** -metric.scale_power
        return np.repeat(factors, counts), np.flatnonzero((scales > 0) & ~sound)
