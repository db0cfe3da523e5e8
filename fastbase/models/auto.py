"""A combination of baselines, chosen for each series from backtests inside its training data."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self, cast

import numpy as np

from ..runtime.arguments import whole
from ..runtime.caching import cached_property, shared
from ..runtime.errors import ArgumentError
from ..runtime.jit import Cube, Floats, Ints, Matrix, OutMatrix, inline, kernel
from ..runtime.limits import MAX_PERIODS
from ..runtime.sums import Sums
from . import history, peaks
from .adjusted import ThetaLines
from .average import HistoricAverage
from .base import Model, model_list
from .batch import Batch
from .careful import INTERMITTENT, survey
from .closures import closed_steps, keep_closed
from .composite import Composite
from .intermittent import ADIDA, TSB
from .naive import Drift, Naive, SeasonalDrift, SeasonalNaive
from .outliers import without_outliers
from .pooled import PooledLinear
from .profiles import TREND_CYCLES, Profiled
from .smoothing import SeasonalSES
from .trials import FRESH, TRIALS, Errors, Trials
from .walks import walk
from .window import WindowAverage

TRUST = 0.55
"""The share of a series' own scores in its ranking, once its trials span many periods. The panel has the rest."""

VETO, TOLERATED = 0.25, 2.0
"""A candidate that errs over ``TOLERATED`` times the best in the fresh trial has this share of the log excess added."""

SHARES = (0.4, 0.3, 0.2, 0.1)
"""Weights of the best candidates, in order."""

MARGIN = 0.2
"""A candidate's weight falls to zero as its log error exceeds the best one's by this much."""

MEMORY, MEMORY_SEASONS, MEMORY_LONG_SEASONS = 2048, 20, 6
"""The default candidates see this many periods or seasons, whichever is most, so a backtest takes linear time."""

SHORT_MEMORY, _FORGETFUL = 128, ("Theta", "SeasonalSES")
"""These see only so many periods or ``MEMORY_SEASONS`` before their trials. More made them no better on real panels."""

_FOR_ZEROS = "ADIDA", "TSB"
_PASSES = 3
_FIXED_POINT = 2.0**24


class _Collected(NamedTuple):
    scores: Sums
    pools: range
    ratios: Matrix
    """As from ``peaks.last_cycle``."""
    ratio_pools: Ints


class _Learned(NamedTuple):
    scores: np.ndarray
    """By candidate, pool and kind of series: the mean over the panel."""
    peaks: np.ndarray
    """By pool and position in the season."""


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
    learned: _Learned | None = field(default=None, init=False, repr=False, compare=False)
    taught: Sequence[Model] | None = field(default=None, kw_only=True, repr=False, compare=False)
    """The default candidates, once they have learned from the panel."""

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
        if given := self.candidates or self.taught:
            return given
        m, long = self.season_length or 1, self.long_season or 1
        models = [Profiled(ThetaLines(), m, alias="Theta"), Naive(), Drift(), HistoricAverage(), ADIDA(), TSB()]
        if m > 1:
            models += [SeasonalNaive(m), SeasonalSES(m, 0.3), WindowAverage(m), SeasonalDrift(m)]
        if long > m:
            models += [
                SeasonalSES(long, 0.5, alias=f"SeasonalSES{long}"),
                SeasonalDrift(long, 4 * m, alias=f"SeasonalDrift{long}"),
            ]
        return [*models, PooledLinear(m, long_season=long)]

    @shared
    def _defaults(self, *names: str) -> list[int]:
        """The places of some default candidates."""
        return [i for i, model in enumerate(self.members) if self.candidates is None and model.name in names]

    @property
    def passes(self) -> int:
        return _PASSES if self.candidates is None else super().passes

    @property
    def finds_season(self) -> bool:
        return self.season_length is None if self.candidates is None else super().finds_season

    @property
    def memory(self) -> int:
        if self.candidates is not None:
            return super().memory
        return max(MEMORY, MEMORY_SEASONS * (self.season_length or 1), MEMORY_LONG_SEASONS * (self.long_season or 1))

    def with_members(self, members: Sequence[Model]) -> Self:
        return replace(self, taught=members) if self.candidates is None else replace(self, candidates=members)

    @cached_property
    def _by_pool(self) -> bool:
        return any(member.learns_from_panel for member in self.members)

    def members_batch(self, batch: Batch) -> Batch:
        return without_outliers(batch.sliding(self.memory), self.stated_season or 1)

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

    def collect(self, batch: Batch, pools: range) -> _Collected:
        """This batch's share of the panel's mean scores, by pool and kind of series, and of its peaks."""
        m, traits = self.stated_season or 1, self._traits(batch)
        # Outliers stay in, so that neighbouring pools can share the series, and with it their trials.
        seen = batch.sliding(self.memory) if batch.stops.max(initial=0) > self.memory else batch
        trials = Trials.sampled(seen, self._by_pool)
        errors = trials.errors(self._candidates(trials, traits), traits.doubt)
        scores, known = errors.scores()
        counts = errors.trials * known
        # Whole numbers add up exactly, so the result is the same however the panel is split.
        rows = np.rint(np.vstack([scores * counts, counts]) * _FIXED_POINT).astype(np.int64)
        young = batch.only(np.flatnonzero(peaks.is_young(batch, m)))
        sums = Sums.of(np.stack([batch.pools, traits.intermittent]), rows)
        return _Collected(sums, pools, peaks.last_cycle(young, m)[0], young.pools)

    def learn(self, collected: Sequence[_Collected]) -> Self:
        sums, pools = Sums.merge([each.scores for each in collected]), collected[-1].pools.stop
        *scores, trials = sums.values
        means = np.zeros((len(scores), pools, 2))
        means[:, *sums.keys] = scores / np.maximum(trials, 1)
        ratios, owners = (np.concatenate(each) for each in zip(*(part[2:] for part in collected), strict=True))
        shared = np.zeros((pools, ratios.shape[1]), dtype=bool)
        for pool in np.flatnonzero(np.bincount(owners)):
            shared[pool] = peaks.shared_peaks(ratios[owners == pool])
        model = replace(self)
        object.__setattr__(model, "learned", _Learned(means, shared))
        return model

    def predict(self, batch: Batch, out: OutMatrix) -> None:
        assert self.learned is not None, "it learns before it predicts"
        traits = self._traits(batch)
        points, rows, weights = self._weighed(batch, traits)
        Naive().predict(batch, out)
        _combine(points, rows, weights, out)
        if not batch.replay:  # The peaks were found in the very periods that a replay forecasts.
            peaks.repeat_peaks(batch, self.learned.peaks, out)
        np.maximum(out, traits.floor[:, None], out=out)

    def weights(self, batch: Batch) -> Matrix:
        """The weight of each candidate (rows) at each origin (columns)."""
        return self._weighed(batch, self._traits(batch))[2]

    def _weighed(self, batch: Batch, traits: _Traits) -> tuple[Cube, Ints, Matrix]:
        """The candidates' forecasts, which of their rows is each origin's own, and their weights there."""
        assert self.learned is not None, "it learns before it predicts"
        longest = max((model.stated_season or 1 for model in self.members if model.refits), default=1)
        seen = self.members_batch(batch)
        trials = Trials.none(seen, self._by_pool) if batch.replay else Trials.latest(seen, longest)
        points = self._candidates(trials, traits)
        scores = self.learned.scores[:, batch.pools, traits.intermittent]
        if not batch.replay:
            errors = trials.errors(points, traits.doubt)
            own, known = errors.scores()
            trust = known * TRUST * errors.periods / (errors.periods + TRIALS)
            scores += trust * (own - scores) + _veto(errors, traits.zeros, batch.h)
        weights = np.zeros(scores.shape)
        # Rounded, so that candidates which differ by rounding error alone tie.
        _weigh(np.ascontiguousarray(scores.round(9)), points, trials.final, batch.h, weights)
        return points, trials.final, weights

    def _traits(self, batch: Batch) -> _Traits:
        totals, closed = history.totals(batch), closed_steps(batch, self.stated_season or 1, self.long_season)
        zeros = totals.zeros / np.maximum(totals.observed, 1)
        sparse, doubt = zeros > INTERMITTENT, np.zeros(len(batch))
        if sparse.any():
            doubt = _missed_sale(batch, np.empty((len(batch), 1))).ravel() * sparse
        return _Traits(zeros, sparse.astype(np.int64), doubt, history.floors(batch, totals), closed)

    def _candidates(self, trials: Trials, traits: _Traits) -> Cube:
        """By candidate, row of the trials, and step. There may be more steps than were asked for."""
        batch, for_zeros = (
            replace(trials.batch, h=max(trials.batch.h, traits.closed.shape[1])),
            self._defaults(*_FOR_ZEROS),
        )
        points, forgetful = np.empty((len(self.members), len(batch), batch.h)), self._defaults(*_FORGETFUL)
        memory = max(SHORT_MEMORY, MEMORY_SEASONS * (self.season_length or 1))
        recent = batch.recent(memory + TRIALS * trials.batch.h + batch.lead)
        for i, (model, out) in enumerate(zip(self.members, points, strict=True)):
            if i in self._defaults("PooledLinear"):
                cast(PooledLinear, model).formula(batch, out)  # The rest of its care is taken here.
            elif i not in for_zeros:
                model.predict(recent if i in forgetful else batch, out)
            elif traits.intermittent.any():
                rows = trials.rows_for(traits.intermittent)
                out[rows] = model.points(batch.only(rows))
        if trials.places is not None:
            points = points.take(trials.places, axis=1)
        parent = trials.parent
        seen = np.minimum(parent.stops, (parent.ends - parent.starts)[parent.series])[trials.origins]
        steady, young = traits.intermittent[trials.origins] == 0, seen < TREND_CYCLES * (self.season_length or 1)
        for places, unfit in ((for_zeros, steady), (self._defaults("Theta", "Drift"), young)):
            for i in places:
                points[i, slice(None) if unfit.all() else unfit] = np.nan
        for out in points if traits.closed.size else ():
            keep_closed(traits.closed, trials.origins, trials.earlier, out)
        return points


def _veto(errors: Errors, zeros: Floats, h: int) -> Matrix:
    """A series' own latest values overrule the panel, where it has plainly ended, doubled or launched.

    A few zeros in a row are no news where zeros are common, so the bar rises with their share. A trial of
    under three periods counts for less.
    """
    best = errors.latest.min(axis=0) + zeros * errors.overall.min(axis=0) + 1e-3 * errors.latest.max(axis=0)
    return VETO * min(max(h // FRESH, 1) / 3, 1) * np.fmax(np.log(errors.latest / best / TOLERATED), 0)


@walk
def _missed_sale(y: Floats, stops: Ints, out: OutMatrix) -> None:
    """The mean square of the recent sales, if those are intermittent.

    Every candidate is taken to have missed one more. Short trials often hold none, and zero would win them.
    """
    for o in range(len(stops)):
        recent, squares, sales = y[: stops[o]][-SHORT_MEMORY:], 0.0, 0
        for value in recent:
            squares, sales = squares + (value * value if value == value else 0.0), sales + (abs(value) > 0)
        out[o, 0] = squares / sales if sales and survey(recent)[1] else 0.0


def _has_auto(model: Model) -> bool:
    return isinstance(model, Auto) or any(map(_has_auto, model.members))


class _Traits(NamedTuple):
    """What is plain from the history at each origin."""

    zeros: Floats
    """Their share."""
    intermittent: Ints
    doubt: Floats
    """As from ``_missed_sale``."""
    floor: Floats
    closed: Matrix
    """As from ``closed_steps``."""


@kernel
def _weigh(scores: OutMatrix, points: Cube, rows: Ints, h: int, weights: OutMatrix) -> None:
    """Share out the weights among the candidates that answer every step. Of two that tie, the earlier ranks first.

    It uses ``scores`` up.
    """
    for o in range(len(rows)):
        total, lowest, rank = 0.0, math.inf, 0
        while rank < len(SHARES):
            best = 0
            for c in range(len(scores)):
                best = c if scores[c, o] < scores[best, o] else best
            score, scores[best, o] = scores[best, o], math.inf
            if not score - min(lowest, score) < MARGIN:
                break
            if _answers(points[best, rows[o], :h]):
                lowest = min(lowest, score)
                weights[best, o] = SHARES[rank] * (1 - (score - lowest) / MARGIN)
                total, rank = total + weights[best, o], rank + 1
        for c in range(len(scores) if total else 0):
            weights[c, o] /= total


@inline
def _answers(points: Floats) -> bool:
    n = 0
    for j in range(len(points)):
        n += abs(points[j]) < math.inf
    return n == len(points)


@kernel
def _combine(points: Cube, rows: Ints, weights: Matrix, out: OutMatrix) -> None:
    """Where no candidate has a weight, ``out`` keeps what it holds."""
    for o in range(len(out)):
        row, fresh = out[o], True
        for c in range(len(points)):
            weight, own = weights[c, o], points[c, rows[o]]
            for j in range(len(row) if weight else 0):
                row[j] = weight * own[j] + (0.0 if fresh else row[j])
            fresh &= not weight
