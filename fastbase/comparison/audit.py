"""What the user's columns hold, before any is scored: which rows they answer, and whether they copy the actuals."""

from __future__ import annotations

import zlib
from collections.abc import Hashable
from dataclasses import dataclass
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from ..engine.backends.base import Backend, Partition
from ..frames.keys import drawn_series
from ..frames.predictions import Aligned
from ..runtime import threads
from ..runtime.errors import DataError
from ..runtime.jit import Floats, Ints
from ..runtime.sums import offsets_of, ranges, run_starts
from ..runtime.warning import Warnings
from .source import WithBaselines
from .windows import ExpectedRows

FILLED = "{count} rows of {series} lack a forecast from the baseline {models}, so Naive stands in for it there."


@dataclass(frozen=True)
class Audit:
    expected: int
    """Rows that a complete model has."""
    left_out: Ints
    """How many of them each of the user's models lacks."""
    alike: list[list[int]]
    """The user's models, grouped by the rows that they answer. The most complete come first."""
    too_few: list[int]
    """The others, which answer under half of their rows."""
    copied: dict[Hashable, int]
    """The user's models that copy the actuals, each with the lag at which it does."""
    filled: dict[Hashable, int]
    """How many rows each column that is a baseline lacks."""
    any_before_history: bool


def audit(backend: Backend, plan: WithBaselines, expected: ExpectedRows, series: int) -> Audit:
    found = backend.map(partial(_examine, plan, expected, SERIES / series))
    backend.warnings = Warnings.merge([backend.warnings, *(each.warnings for each in found)])
    answered, rows = np.sum([each.answered for each in found], axis=0), sum(each.rows for each in found)
    left_out, alike = np.sum([each.left_out for each in found], axis=0), dict[tuple[int, ...], list[int]]()
    too_few = np.flatnonzero(2 * answered[: plan.own] < rows).tolist()
    for model in np.argsort(left_out, kind="stable").tolist():
        if model not in too_few:
            alike.setdefault(tuple(each.patterns[model] for each in found), []).append(model)
    copied: dict[Hashable, int] = {}
    for (owner, _), copies in zip(_forecasts(plan), np.sum([each.copies for each in found], axis=0), strict=True):
        if (lag := copied_lag(copies, plan.baselines.season_length)) is not None:
            copied.setdefault(owner, lag)
    filled = {name: int(rows - count) for name, count in zip(plan.baseline_columns, answered[plan.own :], strict=True)}
    if empty := [name for name, count in filled.items() if count == rows]:
        raise DataError(f"The baseline {empty[0]!r} has no forecast for any row that has an actual.")
    expected_rows, early = sum(each.expected for each in found), any(each.any_before_history for each in found)
    return Audit(expected_rows, left_out, list(alike.values()), too_few, copied, filled, early)


class _Examined(NamedTuple):
    """What one partition says of the user's models."""

    expected: int
    left_out: Ints
    patterns: list[int]
    """Equal for the models that answer the same rows."""
    copies: Ints
    rows: int
    """Those that have an actual."""
    answered: list[int]
    any_before_history: bool
    warnings: Warnings


def _forecasts(plan: WithBaselines) -> list[tuple[Hashable, Hashable]]:
    """Each column that is read of the user's own models, after its model."""
    columns = [*plan.columns.points.items(), *((model, name) for (model, _), name in plan.columns.quantiles.items())]
    return [(model, name) for model, name in columns if model not in plan.baseline_columns]


def _examine(plan: WithBaselines, expected: ExpectedRows, share: float, partition: Partition) -> _Examined:
    aligned, warnings = partition.aligned(plan.calendar), Warnings()
    read, scored = aligned.predictions, np.isfinite(aligned.best_actuals)
    answers = [plan.answers(partition, name) & scored for name in plan.columns.names]
    for name, answered in zip(plan.baseline_columns, answers[plan.own :], strict=True):
        origins = np.searchsorted(read.offsets, np.flatnonzero(scored & ~answered), side="right") - 1
        warnings.count(FILLED, np.bincount(read.series[origins])[None], read.groups.keys.labeller, [str(name)])
    forecasts = [read.numbers(name)[read.rows] for _, name in _forecasts(plan)]
    return _Examined(
        *expected.count(aligned, partition.panel, answers[: plan.own]),
        [zlib.crc32(np.packbits(each).tobytes()) for each in answers[: plan.own]],
        count_copies(aligned, aligned.best_actuals, forecasts, plan.baselines.season_length, share),
        int(scored.sum()),
        [int(each.sum()) for each in answers],
        bool((aligned.before_history & aligned.scored).any()),
        warnings,
    )


SERIES = 500
"""About how many are looked at."""

_CLOSE = 0.01
"""A forecast *hits* a value if it misses by under this share of that value's surprise."""
_COARSE = 20
"""Whole numbers with a smaller surprise than this are often hit by chance, though not all those of a series."""
_LEAST_HITS = 5
_MANY, _NEARLY_ALL, _MOST = 0.25, 0.98, 0.75


def lags(season_length: int) -> list[int]:
    """How long before the period forecast a copied actual may lie."""
    return sorted({0, 1, season_length})


def count_copies(aligned: Aligned, actuals: Floats, columns: list[Floats], season_length: int, share: float) -> Ints:
    """By column and lag: the counts that ``copied_lag`` takes. ``actuals`` and the columns are by row.

    Only actuals after the cutoff count. The *surprise* of one is the least error of the naive, the seasonal naive and
    the straight-line forecast of it. Only this ``share`` of the series is looked at.
    """
    read, sizes = aligned.predictions, np.diff(aligned.predictions.offsets)

    drawn = np.flatnonzero(drawn_series(read.groups.keys, share)[read.series])

    firsts = np.append(run_starts(read.series[drawn]), len(drawn))

    def of_series(some: slice) -> Ints:
        origins = drawn[firsts[some.start] : firsts[some.stop]]
        rows, series = ranges(read.offsets[origins], sizes[origins]), np.repeat(read.series[origins], sizes[origins])
        y, steps = actuals[rows], aligned.steps[rows]
        periods = np.repeat(aligned.stops[origins] - 1, sizes[origins]) + steps
        starts, lengths = aligned.starts[series], (aligned.ends - aligned.starts)[series]

        @cache
        def earlier(back: int) -> Floats:
            """The actual so many periods before each row: from the data or, past its end, from the rows."""
            at, inside = np.maximum(np.arange(len(y)) - back, 0), (periods >= back) & (periods - back < lengths)
            found = np.where((series[at] == series) & (periods[at] == periods - back), y[at], np.nan)
            found[inside] = aligned.values[(starts + periods - back)[inside]]
            return found if back else y

        counts = np.zeros((len(columns), len(lags(season_length)), 5), dtype=np.int64)
        for j, lag in enumerate(lags(season_length)):
            if not (unseen := (steps > lag) & np.isfinite(y) & np.isfinite(earlier(lag))).any():
                continue
            target, last, before, season_ago = (earlier(lag + back)[unseen] for back in (0, 1, 2, season_length))
            size, whole, owners = np.abs(target), np.floor(target) == target, series[unseen] - series[0]
            surprise = np.fmin(
                np.fmin(np.abs(target - last), np.abs(target - season_ago)), np.abs(target - 2 * last + before)
            )
            surprising = (surprise > 1e-9 * size) & (size > 0)
            for i, column in enumerate(columns):
                forecast = column[rows][unseen]
                miss = np.abs(forecast - target)
                hit = surprising & (miss <= _CLOSE * surprise)
                close, answered = hit | (miss <= _CLOSE * whole + 1e-6 * size), np.isfinite(forecast)
                hits, misses = (np.bincount(owners, each) for each in (hit, answered & ~close))
                flawless = ((hits >= _LEAST_HITS) & (misses == 0))[owners]
                telling = hit & (~whole | (surprise >= _COARSE) | flawless) & (forecast != np.roll(forecast, 1))
                counts[i, j] = [
                    np.count_nonzero(each) for each in (answered, close, answered & surprising, hit, telling)
                ]
        return counts

    pieces = threads.balanced(np.diff(offsets_of(sizes[drawn])[firsts]), threads.PIECE // 32)
    return np.sum(threads.run(of_series, pieces or [slice(0, 0)]), axis=0)


def copied_lag(counts: Ints, season_length: int) -> int | None:
    """The lag at which a column copies the actuals.

    Either it hits many that are not hit by chance, or nearly all that surprise and most of the rest. Zeros and
    constant forecasts tell nothing, since closures and usual prices are known in advance.
    """
    for lag, (rows, close, surprising, hits, telling) in zip(lags(season_length), counts, strict=True):
        nearly_all = hits >= max(_LEAST_HITS, _NEARLY_ALL * surprising) and close >= _MOST * rows
        if nearly_all or telling >= max(_LEAST_HITS, _MANY * rows):
            return lag
    return None
