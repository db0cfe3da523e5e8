"""What the automatic models share: they use what is plain from the history, whatever their formula says."""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import dataclass
from typing import Self

import numpy as np

from ..runtime.jit import Floats, OutMatrix, inline
from . import history
from .base import SeasonalModel
from .batch import Batch
from .closures import is_closed
from .outliers import without_outliers
from .walks import count_observed

INTERMITTENT = 0.25
"""Series with more zeros than this share are pooled apart from the others, and not taken in square roots."""

GROWTH = 0.9
"""A fitted linear model goes beyond the values that it was given by at most this share of their range from zero."""
_STEADY = 4


@dataclass(frozen=True)
class Careful(SeasonalModel):
    """A formula that sees no outliers, and whose forecasts are zero on closed days and keep the series' sign."""

    refits = True

    @property
    def finds_season(self) -> bool:
        return self.season_length is None

    def for_season(self, season_length: int | None, long_season: int | None = None) -> Self:
        return self if season_length is None else super().for_season(season_length)

    @abstractmethod
    def formula(self, batch: Batch, out: OutMatrix) -> None: ...

    def predict(self, batch: Batch, out: OutMatrix) -> None:
        m = self.season_length or 1
        # A replay keeps its outliers, so that the origins of a series can share its values, and a fit.
        self.formula(batch if batch.replay else without_outliers(batch, m, self.memory), out)
        if (closed := is_closed(batch, m, None)) is not None:
            out[closed] = 0.0
        np.maximum(out, history.floors(batch, history.totals(batch))[:, None], out=out)


@inline
def survey(y: Floats) -> tuple[float, bool, bool]:
    """The mean of the observations, whether they are intermittent, and whether to model their square roots.

    Zeros before a launch or after an end make no series intermittent, if it sold steadily between them.
    """
    n = total = zeros = negatives = 0.0
    for t in range(len(y)):
        seen, value = y[t] == y[t], y[t]
        n, total = n + seen, total + (value if seen else 0.0)
        zeros, negatives = zeros + (value == 0), negatives + (value < 0)
    first, end, sparse = 0, len(y), zeros > INTERMITTENT * n
    if sparse and n - zeros >= _STEADY:
        while not abs(y[first]) > 0:
            first += 1
        while not abs(y[end - 1]) > 0:
            end -= 1
        sparse = n - zeros < (1 - INTERMITTENT) * count_observed(y[first:end])
    return total / n, sparse, not sparse and not negatives


@inline
def restored(value: float, rooted: bool, low: float, high: float) -> float:
    """A forecast in the series' own units, within reach of its lowest and highest value."""
    value, room = max(value, 0.0) ** 2 if rooted else value, GROWTH * (max(high, 0.0) - min(low, 0.0))
    return min(max(value, low - room), high + room)
