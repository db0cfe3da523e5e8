"""What the user's columns hold, before any is scored: which rows they answer, and whether they copy the actuals."""

from __future__ import annotations

import zlib
from collections.abc import Hashable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from ..backends.base import Backend, Partition
from ..runtime.errors import DataError
from ..runtime.jit import Ints
from ..runtime.warning import Warnings
from .copies import SERIES, copied_lag, count_copies
from .design import ExpectedRows
from .source import WithBaselines

FILLED = "{count} rows of {series} lack a forecast from the baseline {models}, so Naive stands in for it there."


@dataclass(frozen=True)
class Audit:
    expected: int
    """Rows that a complete model has."""
    left_out: Ints
    """How many of them each of the user's models lacks."""
    alike: list[list[int]]
    """The user's models, grouped by the rows that they answer. The most complete come first."""
    copied: dict[Hashable, int]
    """The user's models that copy the actuals, each with the lag at which it does."""
    filled: dict[Hashable, int]
    """How many rows each column that is a baseline lacks."""
    any_before_history: bool


def audit(backend: Backend, plan: WithBaselines, expected: ExpectedRows, series: int) -> Audit:
    found = backend.map(partial(_examine, plan, expected, SERIES / series))
    backend.warnings = Warnings.merge([backend.warnings, *(each.warnings for each in found)])
    left_out, alike = np.sum([each.left_out for each in found], axis=0), dict[tuple[int, ...], list[int]]()
    for model in np.argsort(left_out, kind="stable").tolist():
        alike.setdefault(tuple(each.patterns[model] for each in found), []).append(model)
    copied: dict[Hashable, int] = {}
    for (owner, _), copies in zip(_forecasts(plan), np.sum([each.copies for each in found], axis=0), strict=True):
        if (lag := copied_lag(copies, plan.baselines.season_length)) is not None:
            copied.setdefault(owner, lag)
    answered, rows = np.sum([each.answered for each in found], axis=0), sum(each.rows for each in found)
    filled = {name: int(rows - count) for name, count in zip(plan.baseline_columns, answered[plan.own :], strict=True)}
    if empty := [name for name, count in filled.items() if count == rows]:
        raise DataError(f"The baseline {empty[0]!r} has no forecast for any row that has an actual.")
    expected_rows, early = sum(each.expected for each in found), any(each.any_before_history for each in found)
    return Audit(expected_rows, left_out, list(alike.values()), copied, filled, early)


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
    source, warnings, columns = plan(partition), Warnings(), plan.columns
    read, scored = source.read, np.isfinite(source.row_actuals)
    answers = [source.answers(name, source.probabilities) & scored for name in columns.names]
    for name, answered in zip(plan.baseline_columns, answers[plan.own :], strict=True):
        origins = np.searchsorted(read.offsets, np.flatnonzero(scored & ~answered), side="right") - 1
        warnings.count(FILLED, np.bincount(read.series[origins])[None], source.keys.labeller, [str(name)])
    forecasts = [source.numbers[name][read.rows] for _, name in _forecasts(plan)]
    return _Examined(
        *expected.count(source, partition.panel, answers[: plan.own]),
        [zlib.crc32(np.packbits(each).tobytes()) for each in answers[: plan.own]],
        count_copies(source.aligned, source.row_actuals, forecasts, plan.baselines.season_length, share),
        int(scored.sum()),
        [int(each.sum()) for each in answers],
        bool((source.aligned.before_history & source.aligned.scored).any()),
        warnings,
    )
