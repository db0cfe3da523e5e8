"""The table that ``evaluate`` and ``leaderboard`` return."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import Any

import numpy as np

from ..backends import Backend, Partition
from ..backtesting.output import refuse_clashes
from .evaluation import Evaluation
from .sources import Feed
from .table import Scores

UNDEFINED = "{count} scores are NaN, since nothing in their group could be scored or weighted ({models})."


def default_metrics(source: Backend) -> list[str]:
    return ["mae", "rmse", "smape"] if source.metadata is None else ["mase", "mae", "rmse", "smape"]


def board(exam: Evaluation, feed: Callable[[Partition], Feed], by: list[Hashable], default: bool) -> Any:
    """``default`` says that the metrics are the default ones, so that their order is ours to choose."""
    skipping = [column for column in exam.columns if column.metric.skips]
    refuse_clashes([*by, "model", "n", *(column.label for column in exam.columns)])
    exam, (scores,) = exam.score(feed, [by])
    source, rubric, columns = exam.source, exam.rubric, exam.columns
    if not by and not len(scores) and source.metadata is not None and not source.is_empty:
        scores = Scores({}, np.zeros((len(scores.values), 1)))

    rows = scores.rows(rubric)
    skipped = {f"{column.label}_skipped": scores.skipped(column, rubric) for column in skipping}
    if default and skipped and 2 * skipped["mase_skipped"].sum() > rows.sum():
        columns = [*columns[1:], columns[0]]
    values = {column.label: scores.of(column, rubric) for column in columns}
    for column in columns:
        # A score left NaN by skipped rows or absent forecasts has had its own warning.
        used = rows - skipped.get(f"{column.label}_skipped", 0)
        count = int((np.isnan(values[column.label]) & (used > 0))[: len(exam.names)].sum())
        if count:
            source.warnings.add(UNDEFINED, count, 0, [], [column.label])
    badness = columns[0].badness(values[columns[0].label])
    return source.table(scores.frame(exam.names, badness, {**values, "n": rows, **skipped}))
