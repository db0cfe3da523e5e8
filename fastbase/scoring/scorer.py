"""From rows of forecasts to sums that merge: across chunks, and across machines.

A *cell* is the rows of one series within one group. Each cell gets its score, and a group keeps only the
weighted sum of those scores and the sum of their weights.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from ..metrics.base import Metric, inverse
from ..runtime.jit import Floats, Ints
from ..runtime.sums import Sums, run_starts


@dataclass(frozen=True)
class Block:
    """Rows in order of series, cutoff and step. Origin ``o`` has the rows ``bounds[o]:bounds[o + 1]``."""

    series: Ints
    cutoffs: Ints | None
    """By origin. Needed only by a view by cutoff."""
    bounds: Ints
    steps: Ints | None
    """By row. Needed only by a view by step."""
    actual: Floats
    predicted: np.ndarray
    """By layer, model and row, C-ordered."""
    scales: dict[int, Floats]
    """By power, then origin."""


@dataclass(frozen=True)
class View:
    """One way to group rows."""

    groups: Ints | None = None
    """The group of each series. None puts all in one."""
    cutoff: bool = False
    step: bool = False
    shares: bool = False
    """By cutoff: split the overall score into parts that add up to it, rather than score each apart."""


@dataclass(frozen=True)
class Rubric:
    """What to score, and which models count when rows are kept or dropped."""

    columns: tuple[tuple[Metric, int], ...]
    """Each with the position of its level, which a point metric ignores."""
    levels: tuple[float, ...]
    counted: np.ndarray
    """By model: row 0 for forecasts, then a row for each level's bounds."""

    @property
    def powers(self) -> set[int]:
        return {metric.power for metric, _ in self.columns} - {0}


@dataclass(frozen=True)
class Tally:
    """``views[v]`` is keyed by (group, cutoff, step); ``unpack`` explains its values."""

    views: list[Sums]
    rows: int
    """Rows that have an actual."""
    answered: Ints
    """How many of those each model answered, shaped like ``Rubric.counted``."""
    series: int = 0

    @classmethod
    def merge(cls, parts: Sequence[Tally]) -> Tally:
        views = [Sums.merge(each) for each in zip(*(part.views for part in parts), strict=True)]
        answered = np.sum([part.answered for part in parts], axis=0)
        return cls(views, sum(part.rows for part in parts), answered, sum(part.series for part in parts))


def unpack(values: np.ndarray, rubric: Rubric) -> tuple[np.ndarray, np.ndarray]:
    """Totals by kind, column, model and group; and rows by group.

    The kinds are numerator, denominator and rows used.
    """
    shape = (3, len(rubric.columns), rubric.counted.shape[1], values.shape[-1])
    return values[:-1].reshape(shape), values[-1]


class Scorer:
    def __init__(self, rubric: Rubric, views: Sequence[View], weights: Floats | None, series: int) -> None:
        self.rubric, self.views, self.weights = rubric, views, weights
        self.dropped = np.zeros(series, dtype=np.int64)
        """By series: rows with an actual that some model lacked."""
        self.skipped = np.zeros((len(rubric.columns), series), dtype=np.int64)
        """By column and series: rows that the metric left out."""

    def score(self, blocks: Iterable[Block]) -> Tally:
        """Score blocks that together hold whole series."""
        cells: Tally | None = None
        for block in blocks:
            factors, rows, answered = self._shared_rows(block)
            more = Tally([self._cells(block, view, factors) for view in self.views], rows, answered)
            cells = more if cells is None else Tally.merge([cells, more])
        assert cells is not None, "every chunk has a piece"
        self._note_skipped(cells.views[0])
        groups = [self._groups(each, view) for each, view in zip(cells.views, self.views, strict=True)]
        return Tally(groups, cells.rows, cells.answered)

    def _note_skipped(self, cells: Sums) -> None:
        totals, rows = unpack(cells.values, self.rubric)
        for c, (metric, _) in enumerate(self.rubric.columns):
            if metric.skips and (skipped := rows - totals[2, c].max(axis=0)).any():
                np.add.at(self.skipped[c], cells.keys[0], skipped.astype(np.int64))

    def _shared_rows(self, block: Block) -> tuple[list[Floats], int, Ints]:
        """1 for the rows that all models share and NaN for the rest: for forecasts, then for each level."""
        counted = self.rubric.counted
        has_actual, known = block.actual == block.actual, np.isfinite(block.predicted)
        rows = int(np.count_nonzero(has_actual))
        if known.all():
            ones = np.ones(len(has_actual)) if rows == len(has_actual) else np.where(has_actual, 1.0, np.nan)
            return [ones] * len(counted), rows, np.full(counted.shape, rows)
        known = np.concatenate([known[:1], known[1::2] & known[2::2]]) & has_actual
        shared = has_actual & known[0, counted[0]].all(axis=0)
        lost = np.flatnonzero(has_actual & ~shared)
        np.add.at(self.dropped, block.series[np.searchsorted(block.bounds, lost, side="right") - 1], 1)
        kept = [shared & layer[models].all(axis=0) for layer, models in zip(known, counted, strict=True)]
        return [np.where(each, 1.0, np.nan) for each in kept], rows, np.count_nonzero(known, axis=2)

    def _cells(self, block: Block, view: View, factors: list[Floats]) -> Sums:
        sizes = np.diff(block.bounds)
        zeros = np.zeros_like(block.series)
        keys = np.stack([block.series, block.cutoffs if view.cutoff and block.cutoffs is not None else zeros, zeros])
        first = run_starts(keys[0], keys[1])
        order: Ints | slice = slice(None)
        if view.step and block.steps is not None:
            origin = np.repeat(np.arange(len(sizes)), sizes)
            cell = np.repeat(first, np.diff(first, append=len(sizes)))[origin]
            codes = cell * (block.steps.max(initial=0) + 1) + block.steps
            order = np.argsort(codes, kind="stable")
            starts = run_starts(codes[order])
            keys = keys[:, origin[order[starts]]]
            keys[2] = block.steps[order[starts]]
        else:
            keys, starts = keys[:, first], block.bounds[first]
        bounds = np.append(starts, block.bounds[-1])

        actual = block.actual[order]
        predicted = np.ascontiguousarray(block.predicted[:, :, order])
        scaled = {power: np.repeat(inverse(each), sizes) for power, each in block.scales.items()}
        values = np.empty((3 * len(self.rubric.columns) * predicted.shape[1] + 1, len(starts)))
        totals, rows = unpack(values, self.rubric)
        for c, (metric, k) in enumerate(self.rubric.columns):
            factor = factors[1 + k if metric.interval else 0]
            factor = factor * scaled[metric.power] if metric.power else factor
            low, high = (1 + 2 * k, 2 + 2 * k) if metric.interval else (0, 0)
            level = self.rubric.levels[k] if metric.interval else 0.0
            metric.totals(actual, predicted[low], predicted[high], level, factor[order], bounds, totals[:2, c])
        totals[2] = totals[1]
        shared = factors[0][order]
        rows[:] = np.add.reduceat(shared == shared, starts, dtype=np.int64) if len(starts) else 0
        return Sums(keys, values)

    def _groups(self, cells: Sums, view: View) -> Sums:
        series = cells.keys[0]
        totals, _ = unpack(cells.values, self.rubric)
        weights = 1.0 if self.weights is None else self.weights[series]
        for c, (metric, _) in enumerate(self.rubric.columns):
            if metric.over is None:
                sums, counts = totals[0, c], totals[1, c]
                scores, part = (
                    _shares(metric, sums, counts, series) if view.shares else (metric.score(sums, counts), 1.0)
                )
                weight = np.where(counts > 0, part * weights, 0.0)
                totals[0, c], totals[1, c] = np.where(weight > 0, scores * weight, 0.0), weight
        keys = cells.keys.copy()
        keys[0] = 0 if view.groups is None else view.groups[series]
        return Sums.of(keys, cells.values)


def _shares(metric: Metric, sums: np.ndarray, counts: np.ndarray, series: Ints) -> tuple[np.ndarray, np.ndarray]:
    """A value and a weight for each cell, whose products add up to its series' score."""
    first = run_starts(series)
    sizes = np.diff(first, append=len(series))
    all_sums, all_counts = (np.repeat(np.add.reduceat(each, first, axis=1), sizes, axis=1) for each in (sums, counts))
    values = sums / counts
    if metric.root:
        # The tangent of the square root at the series' own mean.
        whole = metric.score(all_sums, all_counts)
        values = np.where(whole > 0, (whole + values / whole) / 2, 0.0)
    return values, counts / all_counts
