"""Totals of predictions: each window of each series keeps the buckets that it forecasts in full."""

from __future__ import annotations

import numpy as np
import pandas as pd

from ..columns.ranking import rank_rows
from ..panel.schema import CUTOFF
from ..runtime.errors import DataError
from ..runtime.messages import Argument, Text
from ..runtime.sums import numbered, run_starts
from ..runtime.warning import Warnings
from .cells import Cells
from .plan import KEEP, Plan

UNFINISHED = Text("{count} periods are left out, since a window forecasts only part of each. ", KEEP)
SAME_CUTOFF = "{count} rows are left out, since their cutoff moves back to the same period as an earlier one."
RAGGED = Text(
    "The forecasts of {series} end before the others, so the totals are not all of the same series. Forecast with ",
    Argument("origin", "panel"), " to give them the same dates.",
)  # fmt: skip


def whole_windows(rows: Cells, cells: Cells, plan: Plan, warnings: Warnings) -> Cells:
    """``cells`` are the ``rows`` added up by series, cutoff and bucket. Their cutoffs move back to whole buckets."""
    request, (first, last) = plan.request, rows.spans()
    if not len(first):
        return cells
    ids = [cells.keys.columns[name] for name in request.keys]
    series = rank_rows(ids, nulls=True)[0] if ids else np.zeros_like(first)
    if not all(set(request.schema.ids) <= set(each) for each in request.groupings):
        warnings.count(RAGGED, np.maximum.reduceat(last, run_starts(series)) < plan.edges[-1] - 1, None)
    assert cells.counts is not None
    surplus = cells.counts[-1] - plan.sizes[np.searchsorted(plan.edges, cells.ticks)]
    if request.schema.ids and surplus.max() > 0:
        near = plan.source.show(cells.ticks[surplus.argmax()])
        raise DataError(
            f"The forecasts of one series and cutoff repeat a time, near {near}.",
            Text(
                "Name every id in ",
                Argument("id_col", ...),
                ", and keep what tells windows apart with ",
                Argument("by", ...),
                ".",
            ),
        )
    if plan.buckets is None:
        return cells
    windows, buckets = np.repeat(np.arange(len(first)), cells.sizes), plan.numbers(cells.ticks)
    kept = np.ones(len(windows), dtype=bool)
    if not request.keeps_partial:
        kept = (buckets > plan.numbers(first, -1)[windows]) & (buckets < plan.numbers(last, 1)[windows])
        kept &= (surplus >= 0) | (request.how == "last")
        _count(warnings, UNFINISHED, ~kept)
    if request.has_cutoffs:
        cutoffs = plan.buckets.labels(plan.numbers(cells.keys.columns[CUTOFF].to_numpy(), 1) - 1)
        cells = cells.with_keys(cells.keys.columns | {CUTOFF: pd.Series(cutoffs)})
        # Of windows that now share a cutoff, the earliest knew least beyond it.
        latest_first = np.flatnonzero(kept)[::-1]
        earliest = np.zeros_like(kept)
        earliest[
            latest_first[numbered(*(each[latest_first] for each in (series[windows], cutoffs[windows], buckets)))[1]]
        ] = True
        _count(warnings, SAME_CUTOFF, kept & ~earliest)
        kept = earliest
    return cells.only(kept)


def _count(warnings: Warnings, cause: str, flags: np.ndarray) -> None:
    warnings.count(cause, flags.sum(keepdims=True), None)
