"""Backtests inside the training data, on which ``Auto`` scores its candidates and quantiles are calibrated."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..runtime.caching import cached_property
from ..runtime.jit import Cube, Floats, Ints, Matrix, OutFloats, OutInts, OutMatrix, inline, kernel
from . import history
from .batch import Batch
from .naive import Naive
from .walks import count_observed

TRIALS = 4
"""Earlier origins for each forecast."""

WORST = 3.0
"""Errors count as at most this many times the best, so that a lucky exact hit does not sway the panel."""

_SHARED_SPAN, _SHARED_CYCLES = 8, 20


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
        """Each origin, and up to ``TRIALS`` before it: up to h apart, and within the later half of its history.

        Where they span little of a long history, the parameters fitted at the origin serve its trials too.
        """
        spacing = np.clip(batch.stops // (2 * TRIALS), 1, batch.h)
        earlier = (batch.lead + spacing[:, None] * np.arange(TRIALS, -1, -1)) * (np.arange(TRIALS + 1) < TRIALS)
        kept = np.flatnonzero((batch.stops[:, None] - earlier >= 2) | (earlier == 0))
        shared = batch.stops >= np.maximum(_SHARED_SPAN * earlier[:, 0], _SHARED_CYCLES * season_length)
        origins, earlier = kept // (TRIALS + 1), earlier.ravel()[kept]
        last = np.flatnonzero((earlier == 0) | ~shared[origins])
        stops, series = batch.stops[origins] - earlier, batch.series[origins[last]]
        starts, ends = batch.starts[series], batch.ends[series]
        rows = replace(
            batch, starts=starts, ends=ends, offsets=np.append(0, last + 1), stops=stops, trials=earlier > 0,
            pools=batch.pools[origins] if len(batch.pools) else batch.pools, fit_once=True,
        )  # fmt: skip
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

    def scores(self, points: Cube) -> tuple[Matrix, Floats]:
        """By origin: each candidate's log RMSE over the best one's, and the number of trials behind that."""
        actual, naive = history.actuals(self.batch), Naive().points(self.batch)
        places = np.arange(len(self.origins)) if self.places is None else self.places
        known = np.clip(self.earlier - self.parent.lead, 0, self.parent.h)
        squares, counts = np.zeros((len(points), len(self.parent))), np.zeros(len(self.parent))
        _add_squared_errors(actual, naive, places, points, self.origins, known, squares, counts)
        errors = np.sqrt(squares)
        scores = np.log(np.clip(errors / (errors.min(axis=0) + 1e-9 * errors.mean(axis=0)), 1, WORST))
        usable = np.isfinite(scores).all(axis=0)
        return np.where(usable, scores, 0.0), counts * usable


@kernel
def _add_squared_errors(
    actual: Matrix, naive: Matrix, places: Ints, points: Cube, origins: Ints, known: Ints,
    squares: OutMatrix, counts: OutFloats,
) -> None:  # fmt: skip
    """Add the errors of each row's first ``known`` steps to its origin. ``Naive`` stands in where one has no answer."""
    for i in range(len(origins)):
        y, last = actual[places[i], : known[i]], naive[places[i], 0]
        if last != last or not count_observed(y):
            continue
        counts[origins[i]] += 1
        for c in range(len(points)):
            forecast, total = points[c, i], 0.0
            for j in range(len(y)):
                error = y[j] - (forecast[j] if forecast[j] == forecast[j] else last)
                total += error * error if error == error else 0.0
            squares[c, origins[i]] += total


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


@kernel
def _sample(
    values: Floats, starts: Ints, ends: Ints, counts: Floats, lead: int, h: int, origins: OutInts, stops: OutInts
) -> int:
    size = 0
    for o in range(len(ends)):
        n, y = ends[o], values[starts[o] :][: min(ends[o], _PHASE_CHANGES)]
        # Series take different stops, by their first ups and downs: unlike an id, those are the same in an array.
        ups = 0
        for t in range(1, len(y)):
            ups += t * (y[t] > y[t - 1])
        first, end = max(int((1 - LATER_SHARE) * n) - lead - h + 1, LEAST_HISTORY), n - lead
        rate, full = counts[o] / max(end - first, 1), size + _room(counts[o])
        for stop in range(first, end):
            turns = stop * _GOLDEN + ups * math.sqrt(2)
            if turns - np.floor(turns) < rate and size < full:
                origins[size], stops[size] = o, stop
                size += 1
    return size
