"""Models of the seasonally adjusted series, among them the benchmarks of the M competitions."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import ClassVar, NamedTuple, Self

import numpy as np

from ..runtime.caching import shared
from ..runtime.errors import ArgumentTypeError
from ..runtime.jit import Floats, Ints, Matrix, OutFloats, OutInts, OutMatrix, inline, kernel
from ..runtime.sums import offsets_of
from .base import Model, required
from .batch import Batch
from .composite import Composite
from .naive import Naive, SeasonalNaive
from .seasonality import repeat_cycle, scratch_size_with_test, seasonal_indices, with_season, without_season
from .smoothing import alpha_scratch, levels_of_one_fit
from .walks import walk


@dataclass(frozen=True)
class ThetaLines(Model):
    """The mean of the least-squares line, and of ``SES`` on the series with its distances from that line doubled."""

    refits = True

    def write_points(self, batch: Batch, out: OutMatrix) -> None:
        theta_lines(batch, out, batch.lead, batch.fit_once, np.empty(batch.longest), alpha_scratch(batch.longest))


@walk
def theta_lines(
    y: Floats, stops: Ints, mean: OutMatrix, lead: int, fit_once: bool, doubled: OutFloats, work: OutFloats
) -> None:
    size = len(stops) if fit_once else 1
    for first in range(0, len(stops), size):
        own, rows = stops[first : first + size], mean[first : first + size]
        past = y[: own[size - 1]]
        middle, centre, slope = line(past)
        for t in range(len(past)):
            doubled[t] = 2 * past[t] - (centre + slope * (t - middle))
        levels_of_one_fit(doubled[: len(past)], own, rows, doubled, work)
        for o in range(size):
            row = rows[o]
            for j in range(len(row)):
                row[j] = (row[j] + centre + slope * (own[o] + lead + j - middle)) / 2


@inline
def line(y: Floats) -> tuple[float, float, float]:
    """Mean time, mean value and slope of the least-squares line. One observation has no slope."""
    n, times, values = 0, 0.0, 0.0
    for t in range(len(y)):
        ok = y[t] == y[t]
        n, times, values = n + ok, times + (t if ok else 0.0), values + (y[t] if ok else 0.0)
    middle, centre = times / max(n, 1), values / max(n, 1)
    squares = products = 0.0
    for t in range(len(y)):
        ok = y[t] == y[t]
        dt = t - middle if ok else 0.0
        squares, products = squares + dt * dt, products + dt * ((y[t] if ok else centre) - centre)
    return middle, centre, products / squares if n > 1 else 0.0


@dataclass(frozen=True)
class Adjusted(Composite):
    """Any model, run on the seasonally adjusted series, with the season put back afterwards.

    As in the M4 competition, only a series with three cycles and a significant autocorrelation at lag m is adjusted:
    by ratios to a centred moving average, or by differences if any value is at or below zero.

    Examples
    --------
    >>> from fastbase import Drift
    >>> Adjusted(Drift(), season_length=2).forecast([[1.0, 3.0] * 6], h=3)
    array([[1., 3., 1.]])
    """

    model: Model
    season_length: int | None = None

    refits = True
    LEAST_CYCLES: ClassVar[int] = 3

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.model, Model):
            raise ArgumentTypeError(f"Adjusted takes one fastbase model, such as fb.SES(), not {self.model!r}.")
        SeasonalNaive(self.season_length)  # Checks it.

    @property
    def m(self) -> int:
        return required(self, "season_length", self.season_length)

    @property
    def replay_memory(self) -> int:
        return self.memory

    @property
    def members(self) -> Sequence[Model]:
        return (self.model,)

    def with_members(self, members: Sequence[Model]) -> Self:
        # A benchmark's model is fixed, and is not an argument.
        return self if members[0] is self.model else replace(self, model=members[0])

    @property
    def stated_season(self) -> int | None:
        return self.season_length

    def for_season(self, season_length: int | None, long_season: int | None = None) -> Self:
        m = required(self, "season_length", self.season_length or season_length)
        return replace(self, season_length=m).with_members([self.model.for_season(m, long_season)])

    def _applies_to(self, batch: Batch) -> bool:
        return self.m > 1 and batch.longest >= self.LEAST_CYCLES * self.m

    def adjustment(self, batch: Batch) -> Adjustment:
        return _adjusted(batch, self.m)

    def members_batch(self, batch: Batch) -> Batch:
        return self.adjustment(batch).batch if self._applies_to(batch) else batch

    def write_points(self, batch: Batch, out: OutMatrix) -> None:
        if not self._applies_to(batch):
            return self.model.write_points(batch, out)
        batch, kinds, indices = self.adjustment(batch)
        self.model.write_points(batch, out)
        _put_back(kinds, indices, batch.series, batch.stops + batch.lead, out)


@dataclass(frozen=True)
class Naive2(Adjusted):
    """The M4 competition's benchmark: ``Adjusted(Naive())``.

    Examples
    --------
    >>> Naive2(2).forecast([[1.0, 3.0] * 6], h=3)
    array([[1., 3., 1.]])
    """

    model: Model = field(default=Naive(), init=False, repr=False)


@dataclass(frozen=True)
class Theta(Adjusted):
    """The Theta method (Assimakopoulos and Nikolopoulos, 2000), on the series adjusted as by ``Adjusted``.

    It is the mean of two forecasts: the least-squares line, and ``SES`` on the series with its distances
    from that line doubled.

    Examples
    --------
    >>> Theta(1).forecast([[2.0, 4.0, 6.0, 8.0]], h=2).round(1)
    array([[ 9., 10.]])
    """

    model: Model = field(default=ThetaLines(), init=False, repr=False)


class Adjustment(NamedTuple):
    """A batch with its season taken out."""

    batch: Batch
    kinds: Ints
    """By series: whether, and how, it was adjusted."""
    indices: Matrix
    """By series and position in the season."""

    @classmethod
    def empty(cls, batch: Batch, m: int) -> Adjustment:
        """With room for each series up to its last origin."""
        offsets = offsets_of(np.minimum(batch.stops[batch.offsets[1:] - 1], batch.ends - batch.starts))
        count, room = (
            len(batch.starts),
            replace(batch, values=np.empty(offsets[-1]), starts=offsets[:-1], ends=offsets[1:]),
        )
        return cls(room, np.empty(count, dtype=np.int64), np.empty((count, m)))


@shared
def _adjusted(batch: Batch, m: int) -> Adjustment:
    # Each origin has its own indices, and so its own adjusted series.
    found = Adjustment.empty(batch := batch if batch.fit_once else batch.apart(), m)
    room, work = found.batch, np.empty(scratch_size_with_test(batch.longest, m))
    _adjust(batch.values, batch.starts, room.starts, room.ends, work, room.values, found.kinds, found.indices)
    return found


@kernel
def _adjust(
    values: Floats, sources: Ints, starts: Ints, ends: Ints, work: OutFloats, out: OutFloats, kinds: OutInts,
    indices: OutMatrix,
) -> None:  # fmt: skip
    m = indices.shape[1]
    for s in range(len(starts)):
        adjusted = out[starts[s] : ends[s]]
        y = values[sources[s] :][: len(adjusted)]
        kind = kinds[s] = seasonal_indices(y, m, work)
        for j in range(m if kind else 0):
            indices[s, j] = work[j]
        # With the indices laid out for every period, the division vectorises whatever the season's length.
        cycles = work[: len(y)]
        repeat_cycle(cycles, m if kind else len(y))
        for t in range(len(y)):
            adjusted[t] = without_season(y[t], cycles[t], kind)


@kernel
def _put_back(kinds: Ints, indices: Matrix, series: Ints, targets: Ints, out: OutMatrix) -> None:
    m = indices.shape[1]
    for o in range(len(out)):
        kind, own, row = kinds[series[o]], indices[series[o]], out[o]
        season = targets[o] % m if kind else 0
        for j in range(len(row) if kind else 0):
            row[j] = with_season(row[j], own[season], kind)
            season = season + 1 if season + 1 < m else 0
