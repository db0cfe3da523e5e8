"""What the user's columns hold, before any is scored: which rows they answer, and whether they copy the actuals."""

from __future__ import annotations

import zlib
from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np

from ..engine.backends.base import Backend, Partition
from ..frames.actuals import copied_lag, count_copies
from ..runtime.errors import DataError
from ..runtime.jit import Ints
from ..runtime.warning import Warnings
from .source import WithBaselines
from .windows import ExpectedRows

FILLED = "{count} rows of {series} lack a forecast from the baseline {models}, so Naive stands in for it there."

SERIES = 500
"""About how many are searched for copies."""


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


def audit(backend: Backend, plan: WithBaselines, expected: ExpectedRows, series: int) -> Audit:
    season, own = plan.baselines.season_length, plan.own
    forecasts = [*plan.columns.points.items(), *((model, name) for (model, _), name in plan.columns.quantiles.items())]
    forecasts = [(model, name) for model, name in forecasts if model not in plan.baseline_columns]

    def examine(partition: Partition) -> tuple[list[int], Warnings, int, Ints, Ints, int, Ints]:
        aligned, warnings = partition.aligned(plan.calendar), Warnings()
        read, scored = aligned.predictions, np.isfinite(aligned.best_actuals)
        answers = [plan.answers(partition, name) & scored for name in plan.columns.names]
        for name, answered in zip(plan.baseline_columns, answers[own:], strict=True):
            gaps = np.bincount(read.series, np.add.reduceat(scored & ~answered, read.offsets[:-1], dtype=np.int64))
            warnings.count(FILLED, gaps[None], read.groups.keys.labeller, [str(name)])
        patterns = [zlib.crc32(np.packbits(each).tobytes()) for each in answers[:own]]
        copies = count_copies(
            aligned, [read.numbers(name)[read.rows] for _, name in forecasts], season, SERIES / series
        )
        due, left_out = expected.count(aligned, partition.panel, answers[:own])
        return patterns, warnings, due, left_out, copies, int(scored.sum()), np.count_nonzero(answers, axis=1)

    patterns, warnings, *counts = zip(*backend.map(examine), strict=True)
    backend.warnings = Warnings.merge([backend.warnings, *warnings])
    due, left_out, copies, rows, answered = (np.sum(each, axis=0) for each in counts)
    filled = dict(zip(plan.baseline_columns, (rows - answered[own:]).tolist(), strict=True))
    if empty := [name for name, count in filled.items() if count == rows]:
        raise DataError(f"The baseline {empty[0]!r} has no forecast for any row that has an actual.")
    too_few, alike = np.flatnonzero(2 * answered[:own] < rows).tolist(), dict[tuple[int, ...], list[int]]()
    for model in np.argsort(left_out, kind="stable").tolist():
        if model not in too_few:
            alike.setdefault(tuple(each[model] for each in patterns), []).append(model)
    lags = [(model, copied_lag(each, season)) for (model, _), each in zip(forecasts, copies, strict=True)]
    copied = {model: lag for model, lag in reversed(lags) if lag is not None}
    return Audit(int(due), left_out, list(alike.values()), too_few, copied, filled)
