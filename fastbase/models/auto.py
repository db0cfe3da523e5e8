"""A combination of baselines, chosen for each series from backtests inside its training data."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np

from ..runtime.arguments import whole
from ..runtime.caching import cached_property
from ..runtime.errors import ArgumentError
from ..runtime.jit import Cube, Floats, Ints, Matrix, OutMatrix, kernel
from ..runtime.limits import MAX_PERIODS
from ..runtime.sums import Sums
from . import history
from .adjusted import Naive2, Theta
from .average import HistoricAverage
from .base import Model, model_list
from .batch import Batch
from .closures import LEAST_CYCLES, closed_positions, keep_closed
from .composite import Composite
from .intermittent import ADIDA, TSB
from .naive import Drift, Naive, SeasonalDrift, SeasonalNaive
from .smoothing import SES, SeasonalSES
from .trials import TRIALS, Trials
from .window import WindowAverage

TRUST = 0.35
"""The share of a series' own scores in its ranking, once it has all its trials. The panel has the rest."""

SHARES = (0.4, 0.3, 0.2, 0.1)
"""Weights of the best candidates, in order."""

MARGIN = 0.2
"""A candidate's weight falls to zero as its log error exceeds the best one's by this much."""

INTERMITTENT = 0.25
"""Series with more zeros than this share are pooled apart from the others."""

MEMORY, MEMORY_SEASONS, MEMORY_LONG_SEASONS = 2048, 20, 6
"""The default candidates see this many periods or seasons, whichever is most, so a backtest takes linear time."""

_FIXED_POINT = 2.0**24


@dataclass(frozen=True)
class Auto(Composite):
    """Average the few candidates that did best in backtests inside the training data.

    Each series' scores are shrunk toward the panel's, since picking its own winner overfits. Any series
    with one observation gets an answer. ``fastbase.choices`` shows the weights.

    The default candidates also try ``long_season``. With dates, that is the year of daily data (364) or the week of
    hourly data (168).

    Examples
    --------
    >>> Auto([Naive(), Drift()]).forecast([[1.0, 2.0, 3.0, 4.0, 5.0, 6.0]], h=2)
    array([[7., 8.]])
    """

    candidates: Sequence[Model] | None = None
    season_length: int | None = None
    long_season: int | None = field(default=None, kw_only=True)
    panel_scores: np.ndarray | None = field(default=None, init=False, repr=False, compare=False)
    """By candidate, pool and kind of series: the mean score over the panel."""

    refits = True

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("season_length", "long_season"):
            if getattr(self, name) is not None:
                whole(name, getattr(self, name), most=MAX_PERIODS)
        if self.candidates is not None:
            object.__setattr__(self, "candidates", tuple(model_list("candidates", self.candidates)))
            if any(map(_has_auto, self.candidates)):
                raise ArgumentError("candidates cannot include another Auto.")

    @cached_property
    def members(self) -> Sequence[Model]:
        """The candidates. Where their scores tie, the earlier one ranks first."""
        if self.candidates is not None:
            return self.candidates
        m, long = self.season_length or 1, self.long_season or 1
        models = [Theta(m), SES(), Naive(), Drift(), HistoricAverage(), ADIDA(), TSB()]
        if m > 1:
            models += [SeasonalNaive(m), Naive2(m), SeasonalSES(m, 0.3), WindowAverage(m), SeasonalDrift(m)]
        if long > m:
            models += [
                SeasonalSES(long, 0.5, alias=f"SeasonalSES{long}"),
                SeasonalDrift(long, 4 * m, alias=f"SeasonalDrift{long}"),
            ]
        return models

    @cached_property
    def _for_zeros(self) -> list[int]:
        """The default candidates that are tried on intermittent series alone."""
        return [i for i, model in enumerate(self.members) if self.candidates is None and isinstance(model, ADIDA | TSB)]

    @property
    def memory(self) -> int:
        if self.candidates is not None:
            return super().memory
        return max(MEMORY, MEMORY_SEASONS * (self.season_length or 1), MEMORY_LONG_SEASONS * (self.long_season or 1))

    def with_members(self, members: Sequence[Model]) -> Self:
        return replace(self, candidates=members)

    @cached_property
    def _by_pool(self) -> bool:
        return any(member.learns_from_panel for member in self.members)

    def members_batch(self, batch: Batch) -> Batch:
        return batch.sliding(self.memory) if batch.stops.max(initial=0) > self.memory else batch

    @property
    def stated_season(self) -> int | None:
        return (
            self.season_length or max((model.stated_season or 0 for model in self.candidates or ()), default=0) or None
        )

    def for_season(self, season_length: int | None, long_season: int | None = None) -> Self:
        m = self.season_length or season_length
        long = self.long_season or (long_season if m == season_length else None)
        bound = self.candidates and [model.for_season(m) for model in self.candidates]
        return replace(self, candidates=bound, season_length=m, long_season=long)

    def collect(self, batch: Batch, pools: range) -> tuple[Sums, range]:
        """This batch's share of the panel's mean scores, by pool and kind of series."""
        traits = self._traits(batch)
        trials = Trials.sampled(self.members_batch(batch), self._by_pool)
        scores, counts = trials.scores(self._candidates(trials, traits))
        # Whole numbers add up exactly, so the result is the same however the panel is split.
        rows = np.rint(np.vstack([scores * counts, counts]) * _FIXED_POINT).astype(np.int64)
        return Sums.of(np.stack([batch.pools, traits.intermittent]), rows), pools

    def learn(self, collected: Sequence[tuple[Sums, range]]) -> Self:
        sums, pools = Sums.merge([each for each, _ in collected]), collected[-1][1].stop
        *scores, trials = sums.values
        means = np.zeros((len(scores), pools, 2))
        means[:, *sums.keys] = scores / np.maximum(trials, 1)
        model = replace(self)
        object.__setattr__(model, "panel_scores", means)
        return model

    def predict(self, batch: Batch, out: OutMatrix) -> None:
        traits = self._traits(batch)
        points, rows, weights = self._weighed(batch, traits)
        Naive().predict(batch, out)
        _combine(points, rows, weights, traits.floor, out)

    def weights(self, batch: Batch) -> Matrix:
        """The weight of each candidate (rows) at each origin (columns)."""
        return self._weighed(batch, self._traits(batch))[2]

    def _weighed(self, batch: Batch, traits: _Traits) -> tuple[Cube, Ints, Matrix]:
        """The candidates' forecasts, which of their rows is each origin's own, and their weights there."""
        assert self.panel_scores is not None, "pooling comes before any forecast"
        longest = max((model.stated_season or 1 for model in self.members if model.refits), default=1)
        seen = self.members_batch(batch)
        trials = Trials.none(seen, self._by_pool) if batch.replay else Trials.latest(seen, longest)
        points = self._candidates(trials, traits)
        own, counts = trials.scores(points)
        scores = self.panel_scores[:, batch.pools, traits.intermittent]
        scores += TRUST * counts / TRIALS * (own - scores)
        # Rounded, so that candidates which differ by rounding error alone tie.
        scores = np.where(np.isfinite(points[:, trials.final, : batch.h]).all(axis=2), scores.round(9), np.inf)
        ranks = scores.argsort(axis=0, kind="stable").argsort(axis=0)
        shares = np.append(SHARES, 0.0)[np.minimum(ranks, len(SHARES))]
        weights = shares * np.nan_to_num(np.clip(1 - (scores - scores.min(axis=0)) / MARGIN, 0, 1))
        return points, trials.final, np.ascontiguousarray(np.nan_to_num(weights / weights.sum(axis=0)))

    def _traits(self, batch: Batch) -> _Traits:
        totals, m = history.totals(batch), self.stated_season or 1
        closed = np.empty((len(batch), 0))
        if m > 1 and totals.zeros.max(initial=0) >= LEAST_CYCLES and batch.longest > m:
            closed = closed_positions(batch, m)
            if self.long_season == 7 * m:  # The days of the week, in hourly data.
                closed = np.maximum(closed_positions(batch, 7 * m, stride=m), np.tile(closed, 7))
        intermittent = (totals.zeros > INTERMITTENT * totals.observed).astype(np.int64)
        return _Traits(
            intermittent, np.where(totals.negatives, -np.inf, 0.0), closed if closed.any() else closed[:, :0]
        )

    def _candidates(self, trials: Trials, traits: _Traits) -> Cube:
        """By candidate, row of the trials, and step. There may be more steps than were asked for."""
        batch = replace(trials.batch, h=max(trials.batch.h, traits.closed.shape[1]))
        points = np.empty((len(self.members), len(batch), batch.h))
        for i, (model, out) in enumerate(zip(self.members, points, strict=True)):
            if i in self._for_zeros:
                rows = trials.rows_for(traits.intermittent)
                out[rows] = model.points(batch.only(rows)) if len(rows) else 0.0
            else:
                model.predict(batch, out)
        if trials.places is not None:
            points = points.take(trials.places, axis=1)
        points[np.ix_(self._for_zeros, traits.intermittent[trials.origins] == 0)] = np.nan
        for out in points if traits.closed.size else ():
            keep_closed(traits.closed, trials.origins, trials.earlier, out)
        return points


def _has_auto(model: Model) -> bool:
    return isinstance(model, Auto) or any(map(_has_auto, model.members))


class _Traits(NamedTuple):
    """What is plain from the history at each origin."""

    intermittent: Ints
    floor: Floats
    """0 for a series that has never been negative."""
    closed: Matrix
    """As from ``closed_positions``. It has no columns if nothing is closed."""


@kernel
def _combine(points: Cube, rows: Ints, weights: Matrix, floor: Floats, out: OutMatrix) -> None:
    """Where no candidate has a weight, ``out`` keeps what it holds."""
    for o in range(len(out)):
        row, fresh = out[o], True
        for c in range(len(points)):
            weight, own = weights[c, o], points[c, rows[o]]
            for j in range(len(row) if weight else 0):
                row[j] = weight * own[j] + (0.0 if fresh else row[j])
            fresh &= not weight
        for j in range(len(row)):
            row[j] = floor[o] if row[j] < floor[o] else row[j]
