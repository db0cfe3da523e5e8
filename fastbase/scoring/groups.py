"""How rows are grouped, and how the scores of series are averaged within a group.

A *cell* is the rows of one series within one group. Each cell is scored by itself, and a group's score is the
weighted mean of its cells' scores.
"""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ..backtesting.schedule import Chunk
from ..columns.ranking import rank_rows
from ..columns.selection import take
from ..metrics.base import Metric, MetricSpec
from ..metrics.terms import Cells
from ..panel.schema import CUTOFF, STEP
from ..runtime.jit import Floats, Ints
from ..runtime.sums import numbered, run_starts
from .sources import ForecastSource
from .sums import Grouped, GroupKeys

WINDOW = ("fastbase", "window")
"""Groups by what the cutoffs of one backtest window have in common, which for ragged series is not their date."""


@dataclass(frozen=True)
class GroupBy:
    columns: tuple[Hashable, ...]
    """Ids, ``cutoff``, ``step``, ``WINDOW``, or columns that describe a series."""
    shares: bool = False
    """Split the overall score into additive parts, as a test over cutoffs needs, instead of scoring each apart."""

    @property
    def splits(self) -> tuple[bool, bool]:
        """Whether a series' rows are split by cutoff, and by step."""
        return CUTOFF in self.columns or WINDOW in self.columns, STEP in self.columns


def cells_of(source: ForecastSource, chunk: Chunk, by_cutoff: bool, by_step: bool) -> tuple[GroupKeys, Cells]:
    series, offsets = chunk.origin_series, source.offsets(chunk)
    cutoffs, windows = (source.cutoffs(chunk), source.windows(chunk)) if by_cutoff else 2 * [np.zeros_like(series)]
    first = run_starts(series, cutoffs)
    keys, offsets = [each[first] for each in (series, cutoffs, windows)], np.append(offsets[first], offsets[-1])
    if not by_step:
        return GroupKeys._make([*keys, np.zeros_like(first)]), Cells.consecutive(offsets)
    runs, steps = np.repeat(np.arange(len(first)), np.diff(offsets)), source.steps(chunk)
    numbers, rows = numbered(runs, steps)
    return GroupKeys._make([*(each[runs[rows]] for each in keys), steps[rows]]), Cells.scattered(numbers, len(rows))


class GroupAverages:
    """Averages cells into the groups of one partition."""

    def __init__(self, source: ForecastSource, by: GroupBy) -> None:
        self.by, self._time_type, ids = by, source.time_type, source.keys.columns
        self._described = {
            name: ids[name] if name in ids else source.describing(name)
            for name in by.columns
            if name not in (CUTOFF, WINDOW, STEP)
        }
        self._of_series = self._examples = np.arange(len(source.keys))
        if not self._described:
            self._of_series = np.zeros_like(self._examples)
        elif list(self._described) != list(ids):
            self._of_series, self._examples = number_rows(list(self._described.values()))

    def average(self, cells: Grouped, specs: Sequence[MetricSpec], weights: Floats | None) -> Grouped:
        """From the sums of terms in each cell, to each group's weighted sum of scores and sum of weights."""
        series = cells.keys.series
        numerator, denominator = cells.sums.numerator.copy(), cells.sums.denominator.copy()
        for spec, sums, counts in zip(specs, numerator, denominator, strict=False):
            if spec.metric.denominator is None:
                scores, share = (
                    _shares(spec.metric, sums, counts, series)
                    if self.by.shares
                    else (spec.metric.mean(sums, counts), 1.0)
                )
                counts[:] = np.where(counts > 0, share if weights is None else share * weights[series], 0.0)
                sums[:] = np.where(counts > 0, scores * counts, 0.0)
            elif weights is not None:
                sums *= weights[series]
                counts *= weights[series]
        wanted = self.by.columns
        keys = GroupKeys(
            self._of_series[series], cells.keys.cutoff * (CUTOFF in wanted), cells.keys.window * (WINDOW in wanted),
            cells.keys.step,
        )  # fmt: skip
        return Grouped(keys, replace(cells.sums, numerator=numerator, denominator=denominator)).added_up()

    def labels(self, keys: GroupKeys) -> dict[Hashable, pd.Series]:
        """The values of the ``by`` columns for these groups."""
        found = {name: take(values, self._examples[keys.series]) for name, values in self._described.items()}
        if CUTOFF in self.by.columns:
            found[CUTOFF] = self._time_type.column(keys.cutoff)
        found |= {WINDOW: pd.Series(keys.window), STEP: pd.Series(keys.step)}
        return {name: found[name] for name in self.by.columns}


def number_rows(columns: Sequence[pd.Series]) -> tuple[Ints, Ints]:
    """Number the distinct rows of some columns in sorted order. Returns each row's number, and a row for each."""
    numbers, count = rank_rows(columns, nulls=True)
    examples = np.empty(count, dtype=np.int64)
    examples[numbers] = np.arange(len(numbers))
    return numbers, examples


def _shares(metric: Metric, sums: np.ndarray, counts: np.ndarray, series: Ints) -> tuple[np.ndarray, np.ndarray]:
    """A value and a weight for each cell, whose products add up to its series' score."""
    first = run_starts(series)
    sizes = np.diff(first, append=len(series))
    all_sums, all_counts = (np.repeat(np.add.reduceat(each, first, axis=1), sizes, axis=1) for each in (sums, counts))
    values = sums / counts
    if metric.root:
        # A square root is not a sum of parts, so its tangent at the series' own mean stands in for it.
        whole = metric.mean(all_sums, all_counts)
        values = np.where(whole > 0, (whole + values / whole) / 2, 0.0)
    return values, counts / all_counts
