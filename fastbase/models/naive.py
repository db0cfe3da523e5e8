"""Models that carry an earlier value forward, with or without drift."""

import math
from dataclasses import dataclass

import numpy as np

from ..runtime.arguments import whole
from ..runtime.jit import Floats, Ints, OutFloats, OutMatrix, inline
from .base import SeasonalModel, TextbookModel
from .batch import Batch
from .walks import NO_SPREAD, Spread, count_observed, fill, first_observed, textbook_walk

NO_DRIFT, END_TO_END, MEAN_CHANGE = range(3)


@dataclass(frozen=True)
class Naive(TextbookModel):
    """Repeat the latest observation: ``y[T]``.

    Examples
    --------
    >>> Naive().forecast([[1.0, 5.0, 3.0]], h=2)
    array([[3., 3.]])
    """

    def write_points(self, batch: Batch, out: OutMatrix, spread: Spread = NO_SPREAD) -> None:
        lag_walk(batch, out, spread, batch.lead, 1, NO_DRIFT, np.empty(1))


@dataclass(frozen=True)
class SeasonalNaive(SeasonalModel, TextbookModel):
    """Repeat the latest observed cycle: ``y[T+h-m(k+1)]``, ``k = (h-1) // m``.

    A missing value is taken from the cycle before it.

    Examples
    --------
    >>> SeasonalNaive(2).forecast([[1.0, 5.0, 3.0, 7.0]], h=3)
    array([[3., 7., 3.]])
    """

    def write_points(self, batch: Batch, out: OutMatrix, spread: Spread = NO_SPREAD) -> None:
        lag_walk(batch, out, spread, batch.lead, self.m, NO_DRIFT, np.empty(self.m))


@dataclass(frozen=True)
class Drift(TextbookModel):
    """Extend the line from the first observation through the last. Needs two observations.

    Examples
    --------
    >>> Drift().forecast([[1.0, 9.0, 5.0]], h=2)
    array([[7., 9.]])
    """

    def write_points(self, batch: Batch, out: OutMatrix, spread: Spread = NO_SPREAD) -> None:
        lag_walk(batch, out, spread, batch.lead, 1, END_TO_END, np.empty(1))


@dataclass(frozen=True)
class SeasonalDrift(SeasonalModel, TextbookModel):
    """Seasonal naive, plus the mean change from one cycle to the next for each cycle ahead.

    With ``window_size``, only that many of the latest changes are used, and the periods that they span.

    Examples
    --------
    >>> SeasonalDrift(2).forecast([[1.0, 5.0, 3.0, 7.0]], h=3)
    array([[5., 9., 7.]])
    """

    window_size: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.window_size is not None:
            whole("window_size", self.window_size)

    def write_points(self, batch: Batch, out: OutMatrix, spread: Spread = NO_SPREAD) -> None:
        batch = batch if self.window_size is None else batch.sliding(self.m + self.window_size)
        lag_walk(batch, out, spread, batch.lead, self.m, MEAN_CHANGE, np.empty(self.m))


@textbook_walk
def lag_walk(
    y: Floats, stops: Ints, mean: OutMatrix, se: OutMatrix, df: OutFloats,
    lead: int, m: int, drift: int, work: OutFloats,
) -> None:  # fmt: skip
    h = mean.shape[1]
    # Several origins share a note of each season's latest value. A lone one looks up just those that it needs.
    lone = len(stops) == 1 and h < m
    latest = work[: 0 if lone else min(m, len(y))]
    fill(latest, -1.0)
    head = first_observed(y) if drift == END_TO_END else 0
    done = noted = changes = observed = 0
    centre = total = squares = 0.0
    for o in range(len(stops)):
        stop = min(stops[o], len(y))
        if (len(se) or drift == MEAN_CHANGE) and stop > m:
            now, before = y[max(done, m) : stop], y[max(done, m) - m : stop - m]
            if drift and not changes:
                centre = _first_change(now, before)
            n, s, ss = _sum_changes(now, before, centre)
            changes, total, squares = changes + n, total + s, squares + ss

        slope = 0.0 if drift != MEAN_CHANGE else centre + total / changes if changes else math.nan
        whole = drift != END_TO_END and not (len(se) or lead) and m <= stops[o] <= len(y)
        if whole and _repeat_cycle(y[stop - m : stop], slope, mean[o]):
            done = stop
            continue
        if not lone:
            _note_latest(y, noted, stop, m, latest)
        if drift == END_TO_END:
            last = int(latest[0]) if stop else -1
            slope = (y[last] - y[head]) / (last - head) if last > head else math.nan

        variance = slope_variance = 0.0
        if len(se):
            residuals = changes - (1 if drift else 0)
            off = slope - centre
            spread = max(squares - off * (2 * total - changes * off), 0.0)
            variance = spread / residuals if residuals > 0 else math.nan
            if drift == END_TO_END:
                observed += count_observed(y[done:stop])
            if drift and residuals > 0:
                slope_variance = 1 / (observed - 1 if drift == END_TO_END else changes)
            df[o] = math.inf
        done = noted = stop

        target = stops[o] + lead
        season, cycles_seen = (target % m, stop // m) if m > 1 else (0, 0)
        for j in range(min(m, h)):
            used = int(latest[season]) if season < len(latest) else -1
            if lone:
                used = _observed_at_or_before(
                    y, season + cycles_seen * m - m * (season + cycles_seen * m >= stop), m, 0
                )
            value = y[used] if used >= 0 else math.nan
            cycles = (target + j - used) / m
            _project(mean[o, j:], m, value, slope, cycles)
            if len(se):
                for i in range(j, h, m):
                    se[o, i] = math.sqrt(variance * cycles * (1 + cycles * slope_variance))
                    cycles += 1
            season = season + 1 if season + 1 < m else 0


@inline
def _repeat_cycle(cycle: Floats, slope: float, row: OutFloats) -> bool:
    """The usual case, without any bookkeeping. Says whether every value that it used was observed."""
    m, missing = len(cycle), False
    for j in range(min(m, len(row))):
        _project(row[j:], m, cycle[j], slope, 1.0)
        missing |= cycle[j] != cycle[j]
    return not missing


@inline
def _project(row: OutFloats, m: int, value: float, slope: float, cycles: float) -> None:
    if m == 1:  # Apart, so that it vectorises.
        for i in range(len(row)):
            row[i] = value + (cycles + i) * slope
    else:
        i = 0
        while i < len(row):
            row[i] = value + cycles * slope
            i, cycles = i + m, cycles + 1


@inline
def _note_latest(y: Floats, done: int, stop: int, m: int, latest: OutFloats) -> None:
    """Bring each season's latest observed position up to ``stop``, searching backwards from there."""
    begin = max(done, stop - m)
    season = begin % m if m > 1 else 0
    for t in range(begin, stop):
        used = _observed_at_or_before(y, t, m, done)
        if used >= done:
            latest[season] = used
        season = season + 1 if season + 1 < m else 0


@inline
def _observed_at_or_before(y: Floats, t: int, m: int, first: int) -> int:
    """The latest of ``t``, ``t - m`` and so on that was observed, or a position before ``first`` if none was."""
    while t >= first and y[t] != y[t]:
        t -= m
    return t


@inline
def _first_change(now: Floats, before: Floats) -> float:
    """A centre for the sums of squares. Any one change will do: it cannot be far out for their spread."""
    for t in range(len(now)):
        change = now[t] - before[t]
        if change == change:
            return change
    return 0.0


@inline
def _sum_changes(now: Floats, before: Floats, centre: float) -> tuple[int, float, float]:
    n, total, squares = 0, 0.0, 0.0
    for t in range(len(now)):
        change = now[t] - before[t]
        ok = change == change
        # Selecting before subtracting keeps the compiler from regrouping the two subtractions.
        centred = (change if ok else centre) - centre
        n, total, squares = n + ok, total + centred, squares + centred * centred
    return n, total, squares
