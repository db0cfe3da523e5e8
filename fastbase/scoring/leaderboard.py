"""The table that ``evaluate`` and ``leaderboard`` return."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import replace
from typing import Any

import numpy as np

from ..backends.base import Backend
from ..forecasts.columns import refuse_clashes
from .evaluation import Evaluation
from .groups import GroupBy
from .scorer import MakeSource, score

UNDEFINED = "{count} scores are NaN, since nothing in their group could be scored or weighted ({models})."


def default_metrics(backend: Backend, points: bool = True) -> list[str]:
    """``points`` says whether any model has a point forecast."""
    scaled, *others = ["mase", "mae", "rmse", "smape"] if points else ["sql", "crps", "wql"]
    return others if backend.metadata is None else [scaled, *others]


def ranked(backend: Backend, evaluation: Evaluation, make_source: MakeSource, by: list[Hashable], default: bool) -> Any:
    """``default`` says that the user named no metrics, so that their order is ours to choose."""
    specs = evaluation.specs
    refuse_clashes([*by, "model", "n", *(spec.label for spec in specs)])
    [table] = score(backend, evaluation, make_source, [GroupBy(tuple(by))])
    if not by and not len(table) and backend.metadata is not None and not backend.is_empty:
        # No series had a window. Each model still gets its row.
        table = replace(table, sums=table.sums.regrouped(np.empty(0, np.int64), 1))

    rows = table.rows
    skipped = {f"{spec.label}_skipped": table.skipped(spec) for spec in specs if spec.metric.can_skip}
    if default and 2 * table.skipped(specs[0]).sum() > rows.sum():
        specs = [*specs[1:], specs[0]]
    scores = {spec.label: table.scores(spec) for spec in specs}
    for spec in specs:
        # A score left NaN by skipped rows or absent forecasts has had its own warning.
        if count := int((np.isnan(scores[spec.label]) & (rows > table.skipped(spec))).sum()):
            backend.warnings.add(UNDEFINED, count, 0, [], [spec.label])
    return backend.table(table.frame(specs[0].badness(scores[specs[0].label]), {**scores, "n": rows, **skipped}))
