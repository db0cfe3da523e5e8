"""A combination of baselines, chosen for each series from backtests inside its training data."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from ..runtime.errors import ArgumentError
from ..runtime.jit import Floats, Ints, Matrix, OutFloats, OutMatrix, kernel
from ..runtime.sums import Sums
from . import history
from .adjusted import Naive2, Theta
from .average import HistoricAverage
from .base import Model, model_list
from .batch import Batch
from .intermittent import ADIDA, TSB
from .naive import Drift, Naive, SeasonalDrift, SeasonalNaive
from .sampling import sample_origins
from .smoothing import SES, SeasonalSES
from .window import WindowAverage

TRIALS = 4
"""Backtest origins inside the training data."""

TRUST = 0.35
"""The share of a series' own scores in its ranking, once it has all its trials. The panel has the rest."""

SHARES = (0.4, 0.3, 0.2, 0.1)
"""Weights of the best candidates, in order."""

MARGIN = 0.2
"""A candidate's weight falls to zero as its log error exceeds the best one's by this much."""

INTERMITTENT = 0.25
"""Series with more zeros than this share are pooled apart from the others."""

WORST = 3.0
"""Errors count as at most this many times the best, so that a lucky exact hit does not sway the panel."""

_FIXED_POINT = 2.0**24


@dataclass(frozen=True)
class Auto(Model):
    """Average the few candidates that did best in backtests inside the training data.

    Each series' scores are shrunk toward the panel's, since picking its own winner overfits. Any series
    with one observation gets an answer. ``fastbase.choices`` shows the weights.

    Examples
    --------
    >>> Auto([Naive(), Drift()]).forecast([[1.0, 2.0, 3.0, 4.0, 5.0, 6.0]], h=2)
    array([[7., 8.]])
    """

    candidates: Sequence[Model] | None = None
    season_length: int | None = None
    panel_scores: np.ndarray | None = field(default=None, init=False, repr=False, compare=False)
    """By candidate, pool and kind of series: the mean score over the panel."""

    refits = True

    def __post_init__(self) -> None:
        super().__post_init__()
        SeasonalNaive(self.season_length)  # Checks it.
        if self.candidates is not None:
            object.__setattr__(self, "candidates", tuple(model_list("candidates", self.candidates)))
            if any(isinstance(model, Auto) for model in self.members):
                raise ArgumentError("candidates cannot include another Auto.")

    @property
    def members(self) -> Sequence[Model]:
        """The candidates. Where their scores tie, the earlier one ranks first."""
        if self.candidates is not None:
            return self.candidates
        m = self.season_length or 1
        seasonal: list[Model] = [SeasonalNaive(m), Naive2(m), SeasonalSES(m, 0.3), WindowAverage(m), SeasonalDrift(m)]
        plain = [Theta(m), SES(), Naive(), Drift(), HistoricAverage(), ADIDA(), TSB()]
        return plain + seasonal if m > 1 else plain

    @property
    def stated_season(self) -> int | None:
        return (
            self.season_length or max((model.stated_season or 0 for model in self.candidates or ()), default=0) or None
        )

    def for_season(self, season_length: int | None) -> Self:
        m = self.season_length or season_length
        bound = self.candidates and [model.for_season(m) for model in self.candidates]
        return replace(self, candidates=bound, season_length=m)

    def collect(self, batch: Batch) -> Sums:
        """This batch's share of the panel's mean scores, by pool and kind of series."""
        scores, trials = self._backtest(batch, *sample_origins(batch, np.full(len(batch), float(TRIALS))))
        # Whole numbers add up exactly, so the result is the same however the panel is split.
        rows = np.rint(np.vstack([scores * trials, trials]) * _FIXED_POINT).astype(np.int64)
        return Sums.of(np.stack([batch.pools, _intermittent(batch)]), rows)

    def with_pools(self, sums: Sums, pools: int) -> Self:
        """This model, knowing what ``collect`` found."""
        *scores, trials = sums.values
        means = np.zeros((len(scores), pools, 2))
        means[:, *sums.keys] = scores / np.maximum(trials, 1)
        model = replace(self)
        object.__setattr__(model, "panel_scores", means)
        return model

    def predict(self, batch: Batch, out: OutMatrix) -> None:
        points, weights = self._weighed(batch)
        # Demand that has never been negative will not be, whatever a candidate's trend says.
        floor = np.where(_intermittent(batch) & (history.totals(batch).negatives == 0), 0.0, -np.inf)
        np.maximum(_combine(points, weights, Naive().points(batch)), floor[:, None], out=out)

    def weights(self, batch: Batch) -> Matrix:
        """The weight of each candidate (rows) at each origin (columns)."""
        return self._weighed(batch)[1]

    def _weighed(self, batch: Batch) -> tuple[list[OutMatrix], Matrix]:
        assert self.panel_scores is not None, "pooling comes before any forecast"
        points = [points_once(model, batch) for model in self.members]
        scores = self.panel_scores[:, batch.pools, _intermittent(batch)]
        if not batch.replay:
            own, trials = self._backtest(batch, *_latest_origins(batch))
            scores += TRUST * trials / TRIALS * (own - scores)
        # Rounded, so that candidates which differ by rounding error alone tie.
        scores = np.where([np.isfinite(each).all(axis=1) for each in points], scores.round(9), np.inf)
        ranks = scores.argsort(axis=0, kind="stable").argsort(axis=0)
        shares = np.append(SHARES, 0.0)[np.minimum(ranks, len(SHARES))]
        weights = shares * np.nan_to_num(np.clip(1 - (scores - scores.min(axis=0)) / MARGIN, 0, 1))
        return points, np.nan_to_num(weights / weights.sum(axis=0))

    def _backtest(self, batch: Batch, origins: Ints, stops: Ints) -> tuple[Matrix, Floats]:
        """Try the candidates at these earlier stops, each of which is on behalf of one origin.

        Returns, by origin, each candidate's log error relative to the best one's, and the number of trials.
        """
        earlier, places = batch.at(batch.series[origins], stops)
        known = np.minimum(batch.stops[origins] - stops - batch.lead, batch.h)
        actual, naive = history.actuals(earlier), Naive().points(earlier)
        squares, trials = np.zeros((len(self.members), len(batch))), np.zeros(len(batch))
        for model, row in zip(self.members, squares, strict=True):
            trials[:] = 0
            _add_squared_errors(actual, model.points(earlier), naive, origins, places, known, row, trials)
        errors = np.sqrt(squares)
        scores = np.log(np.clip(errors / (errors.min(axis=0) + 1e-9 * errors.mean(axis=0)), 1, WORST))
        usable = np.isfinite(scores).all(axis=0)
        return np.where(usable, scores, 0.0), trials * usable


def points_once(model: Model, batch: Batch) -> OutMatrix:
    """A model's points. An origin that a replay has in several pools is worked out once, unless the pool matters."""
    if isinstance(model, Auto) or not batch.replay:
        return model.points(batch)
    distinct, places = batch.at(batch.series, batch.stops)
    return model.points(distinct)[places] if len(distinct) < len(batch) else model.points(batch)


def _latest_origins(batch: Batch) -> tuple[Ints, Ints]:
    """Up to ``TRIALS`` earlier stops for each origin, up to h apart and within the later half of its history."""
    spacing = np.clip(batch.stops // (2 * TRIALS), 1, batch.h)
    stops = (batch.stops - batch.lead)[:, None] - spacing[:, None] * np.arange(1, TRIALS + 1)
    return np.flatnonzero(stops >= 2) // TRIALS, stops[stops >= 2]


def _intermittent(batch: Batch) -> Ints:
    observed, zeros, *_ = history.totals(batch)
    return (zeros > INTERMITTENT * observed).astype(np.int64)


def _combine(points: Sequence[Matrix], weights: Matrix, last_resort: OutMatrix) -> OutMatrix:
    total = np.zeros_like(last_resort)
    for each, weight in zip(points, weights, strict=True):
        rows = np.flatnonzero(weight)
        total[rows] += weight[rows, None] * each[rows]
    return np.where(weights.sum(axis=0)[:, None] > 0, total, last_resort)


@kernel
def _add_squared_errors(
    actual: Matrix, points: Matrix, fallback: Matrix, origins: Ints, places: Ints, known: Ints,
    squares: OutFloats, trials: OutFloats,
) -> None:  # fmt: skip
    """Add the errors of each trial's first ``known`` steps to its origin. Naive stands in for a gap."""
    for i in range(len(origins)):
        y, forecast, naive = actual[places[i], : known[i]], points[places[i]], fallback[places[i]]
        n, total = 0, 0.0
        for j in range(len(y)):
            error = y[j] - (forecast[j] if forecast[j] == forecast[j] else naive[j])
            ok = error == error and naive[j] == naive[j]
            n, total = n + ok, total + (error * error if ok else 0.0)
        squares[origins[i]] += total
        trials[origins[i]] += n > 0
