"""What the user's columns hold, before any is scored: which rows they answer, and whether they copy the actuals."""

from __future__ import annotations

import zlib
from collections import Counter
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from ..engine.backends.base import Backend, Partition
from ..runtime.errors import DataError
from ..runtime.jit import Ints
from ..runtime.warning import Warnings
from .copies import copied_lag, count_copies
from .expected import ExpectedRows
from .lineup import Lineup

FILLED = "{count} rows of {series} lack a forecast from the baseline {models}, so Naive stands in for it there."

_SERIES_SEARCHED = 500
"""About how many are searched for copies. A leak that could decide a verdict is in far more than one of them."""


@dataclass(frozen=True, kw_only=True)
class Audit:
    expected_rows: int
    """How many a complete model has."""
    left_out: dict[Hashable, int]
    """How many of them each of the user's models lacks."""
    alike: list[list[Hashable]]
    """The user's models, grouped by the rows that they answer. The most complete come first."""
    unscored: list[Hashable]
    """The others, which answer under half of the rows."""
    copied: dict[Hashable, int]
    """The user's models that copy the actuals, each with the lag at which it does."""
    champion_gaps: dict[Hashable, int]
    """How many rows each champion lacks."""


class _Findings(NamedTuple):
    """In one partition. Only rows that have an actual are counted."""

    rows: int
    expected_rows: int
    answered: dict[Hashable, int]
    """By user's model and champion."""
    left_out: dict[Hashable, int]
    checksums: dict[Hashable, int]
    """Equal for the user's models that answer the same rows."""
    copies: list[Ints]
    """What ``count_copies`` finds in each of ``_user_columns``."""
    warnings: Warnings


def audit(backend: Backend, lineup: Lineup, expected: ExpectedRows, n_series: int) -> Audit:
    parts = backend.map(partial(_examine, lineup, expected, _SERIES_SEARCHED / n_series))
    backend.warnings = Warnings.merge([backend.warnings, *(part.warnings for part in parts)])
    rows = sum(part.rows for part in parts)
    answered = _added_up(part.answered for part in parts)
    left_out = _added_up(part.left_out for part in parts)

    for name in lineup.champions:
        if not answered[name]:
            raise DataError(f"The baseline {name!r} has no forecast for any row that has an actual.")

    unscored = [name for name in lineup.user_models if 2 * answered[name] < rows]
    by_checksums: dict[tuple[int, ...], list[Hashable]] = {}
    for name in sorted(lineup.user_models, key=left_out.__getitem__):
        if name not in unscored:
            checksums = tuple(part.checksums[name] for part in parts)
            by_checksums.setdefault(checksums, []).append(name)

    copied: dict[Hashable, int] = {}
    copies = np.sum([part.copies for part in parts], axis=0)
    for i, (model, _) in enumerate(_user_columns(lineup)):
        if (lag := copied_lag(copies[i], lineup.to_run.season_length)) is not None:
            copied.setdefault(model, lag)

    return Audit(
        expected_rows=sum(part.expected_rows for part in parts),
        left_out=left_out,
        alike=list(by_checksums.values()),
        unscored=unscored,
        copied=copied,
        champion_gaps={name: rows - answered[name] for name in lineup.champions},
    )


def _added_up(parts: Iterable[dict[Hashable, int]]) -> dict[Hashable, int]:
    total: Counter[Hashable] = Counter()
    for part in parts:
        total.update(part)
    return dict(total)


def _user_columns(lineup: Lineup) -> list[tuple[Hashable, Hashable]]:
    """The model and the name of each point or quantile column of the user's models."""
    points = lineup.columns.points.items()
    quantiles = [(model, name) for (model, _), name in lineup.columns.quantiles.items()]
    return [(model, name) for model, name in [*points, *quantiles] if model in lineup.user_models]


def _examine(lineup: Lineup, expected: ExpectedRows, share_searched: float, partition: Partition) -> _Findings:
    aligned = partition.aligned(lineup.calendar)
    read = aligned.predictions
    has_actual = np.isfinite(aligned.best_actuals)
    answers = {name: lineup.answers(partition, name) & has_actual for name in lineup.columns.names}

    warnings = Warnings()
    for name in lineup.champions:
        gaps_by_origin = np.add.reduceat(has_actual & ~answers[name], read.offsets[:-1], dtype=np.int64)
        gaps_by_series = np.bincount(read.series, gaps_by_origin)
        warnings.count(FILLED, gaps_by_series[None], read.groups.keys.labeller, [str(name)])

    user_answers = {name: answers[name] for name in lineup.user_models}
    expected_rows, left_out = expected.count(aligned, partition.panel, user_answers)
    columns = [read.numbers(name)[read.rows] for _, name in _user_columns(lineup)]
    return _Findings(
        rows=int(np.count_nonzero(has_actual)),
        expected_rows=expected_rows,
        answered={name: int(np.count_nonzero(rows)) for name, rows in answers.items()},
        left_out=left_out,
        checksums={name: zlib.crc32(np.packbits(answers[name]).tobytes()) for name in lineup.user_models},
        copies=list(count_copies(aligned, columns, lineup.to_run.season_length, share_searched)),
        warnings=warnings,
    )
