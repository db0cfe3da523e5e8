"""Backtests inside the training data, on which ``Auto`` scores its candidates and quantiles are calibrated."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from ..runtime.caching import cached_property
from ..runtime.jit import Cube, Floats, Ints, Matrix, OutInts, OutMatrix, inline, kernel
from . import history
from .batch import Batch
from .naive import Naive
from .walks import count_observed

TRIALS = 4
"""Earlier origins for each forecast."""

FRESH = 4
"""The last trial starts this many times closer to the origin than the horizon is long."""

WORST = 3.0
"""Errors count as at most this many times the best, so that a lucky exact hit does not sway the panel."""

_SHARED_CYCLES = 4


@dataclass(frozen=True)
class Trials:
    """Rows to forecast on behalf of some origins: from earlier stops, and perhaps from the origins themselves."""

    parent: Batch
    origins: Ints
    """By row: the origin that it is for."""
    earlier: Ints
    """By row: how many periods before that origin it is."""
    batch: Batch
    places: Ints | None = None
    """By row: its place in ``batch``, if equal rows of several origins are worked out once."""

    @classmethod
    def latest(cls, batch: Batch, season_length: int) -> Trials:
        """Each origin, and up to ``TRIALS`` stops before it: up to h apart, and within the later half of its history.

        The first is at least a season back, so that a short horizon is tried on its own positions, and a fresh one
        comes last. From four cycles on, they share the parameters fitted at the origin, to save time.
        """
        spacing = np.clip(batch.stops // (2 * TRIALS), 1, batch.h)
        fresh = np.minimum(max(batch.h // FRESH, 1), spacing)
        earlier = np.c_[batch.lead + np.c_[spacing[:, None] * np.arange(TRIALS, 0, -1), fresh], 0 * fresh]
        earlier[:, 0] = np.maximum(earlier[:, 0], np.where(batch.stops >= 2 * season_length, season_length, 0))
        wanted = batch.stops[:, None] - earlier >= 2
        wanted[:, -1], wanted[:, -3] = True, wanted[:, -3] & (fresh < spacing)
        shared = batch.stops >= _SHARED_CYCLES * max(season_length, 2)
        origins, earlier = np.flatnonzero(wanted) // wanted.shape[1], earlier[wanted]
        last = np.flatnonzero((earlier == 0) | ~shared[origins])
        stops, series = batch.stops[origins] - earlier, batch.series[origins[last]]
        starts, ends = batch.starts[series], batch.ends[series]
        fields = batch.of_origins(origins, stops) | {"trials": earlier > 0}
        rows = replace(batch, starts=starts, ends=ends, offsets=np.append(0, last + 1), fit_once=True, **fields)
        return cls(batch, origins, earlier, rows)

    @classmethod
    def sampled(cls, batch: Batch, by_pool: bool) -> Trials:
        """About ``TRIALS`` earlier stops for each origin, spread over the later half of its history."""
        return cls._shared(
            replace(batch, replay=True), *sample_origins(batch, np.full(len(batch), float(TRIALS))), by_pool
        )

    @classmethod
    def none(cls, batch: Batch, by_pool: bool) -> Trials:
        """Just the origins themselves."""
        return cls._shared(batch, np.arange(len(batch)), batch.stops, by_pool)

    @classmethod
    def _shared(cls, batch: Batch, origins: Ints, stops: Ints, by_pool: bool) -> Trials:
        return cls(batch, origins, batch.stops[origins] - stops, *batch.at(origins, stops, by_pool))

    @cached_property
    def final(self) -> Ints:
        """The row of each origin itself."""
        return np.flatnonzero(self.earlier == 0)

    def rows_for(self, wanted: np.ndarray) -> Ints:
        """The rows of ``batch`` that serve the flagged origins."""
        rows = np.flatnonzero(wanted[self.origins])
        return rows if self.places is None else np.unique(self.places[rows])

    def errors(self, points: Cube, doubt: Floats) -> Errors:
        """From the candidates' forecasts, by row and step. ``doubt`` is added to each origin's sums of squares."""
        actual, naive = history.actuals(self.batch), Naive().points(self.batch)
        places = np.arange(len(self.origins)) if self.places is None else self.places
        known = np.clip(self.earlier - self.parent.lead, 0, self.parent.h)
        squares, counts = np.zeros((2, len(points), len(self.parent))), np.zeros((2, len(self.parent)))
        _add_squared_errors(actual, naive, places, points, self.origins, known, squares[0], squares[1], counts)
        return Errors(np.sqrt((squares[0] + doubt) / counts[1]), np.sqrt(squares[1]), *counts)


class Errors(NamedTuple):
    """Root mean squared errors, by candidate and origin."""

    overall: Matrix
    latest: Matrix
    """In the last trial."""
    trials: Floats
    periods: Floats
    """By origin: how many trials there were, and how many errors in all."""

    def scores(self) -> tuple[Matrix, np.ndarray]:
        """Each candidate's log error over the best one's, and the origins at which that is known."""
        scores = np.log(np.clip(self.overall / (self.overall.min(axis=0) + 1e-9 * self.overall.mean(axis=0)), 1, WORST))
        usable = np.isfinite(scores).all(axis=0)
        return np.where(usable, scores, 0.0), usable


@kernel
def _add_squared_errors(
    actual: Matrix, naive: Matrix, places: Ints, points: Cube, origins: Ints, known: Ints,
    squares: OutMatrix, latest: OutMatrix, counts: OutMatrix,
) -> None:  # fmt: skip
    """Add the errors of each row's first ``known`` steps to its origin. ``Naive`` stands in where one has no answer."""
    for i in range(len(origins)):
        y, last = actual[places[i], : known[i]], naive[places[i], 0]
        n = count_observed(y)
        if last != last or not n:
            continue
        counts[0, origins[i]] += 1
        counts[1, origins[i]] += n
        for c in range(len(points)):
            forecast, total = points[c, i], 0.0
            for j in range(len(y)):
                total += (y[j] - forecast[j]) * (y[j] - forecast[j])
            if total != total:
                total = 0.0
                for j in range(len(y)):
                    error = y[j] - (forecast[j] if forecast[j] == forecast[j] else last)
                    total += error * error if error == error else 0.0
            squares[c, origins[i]] += total
            latest[c, origins[i]] = total / n


LATER_SHARE = 0.5
"""Errors come from this last share of a history, since older ones may tell of another time."""

LEAST_HISTORY = 3

_GOLDEN = (math.sqrt(5) - 1) / 2
_PHASE_CHANGES = 48


def sample_origins(batch: Batch, counts: Floats) -> tuple[Ints, Ints]:
    """About ``counts`` earlier stops for each origin, and the origin that each of them is for.

    A stop is taken if its multiple of the golden ratio has a small enough fractional part. That spreads the sample
    evenly over the history and over any season, and neighbouring origins mostly get the same stops.
    """
    origins, stops = np.empty((2, int(_room(counts).sum())), dtype=np.int64)
    size = _sample(batch.values, batch.starts[batch.series], batch.stops, counts, batch.lead, batch.h, origins, stops)
    return origins[:size], stops[:size]


@inline
def _room(count: Any) -> Any:
    return np.floor(2 * count + 2)


@inline
def phase(y: Floats) -> float:
    """Series take different stops, by their first ups and downs: unlike an id, those are the same in an array."""
    ups = 0
    for t in range(1, min(len(y), _PHASE_CHANGES)):
        ups += t * (y[t] > y[t - 1])
    return ups * math.sqrt(2)


@kernel
def _sample(
    values: Floats, starts: Ints, ends: Ints, counts: Floats, lead: int, h: int, origins: OutInts, stops: OutInts
) -> int:
    size = 0
    for o in range(len(ends)):
        n, shift = ends[o], phase(values[starts[o] :][: ends[o]])
        first, end = max(int((1 - LATER_SHARE) * n) - lead - h + 1, LEAST_HISTORY), n - lead
        rate, full = counts[o] / max(end - first, 1), size + _room(counts[o])
        for stop in range(first, end):
            turns = stop * _GOLDEN + shift
            if turns - np.floor(turns) < rate and size < full:
                origins[size], stops[size] = o, stop
                size += 1
    return size
