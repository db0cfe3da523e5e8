"""The sums behind scores, which merge across chunks and machines; the scores that follow; and their frame."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ...frames.columns import take
from ...frames.ranking import rank_rows
from ...metrics.base import MetricSpec
from ...runtime.jit import Floats, Ints, Matrix
from ...runtime.sums import numbered, sums_by
from .evaluation import Evaluation


@dataclass(frozen=True)
class ScoreSums:
    """Arrays by metric, model and group. A score is its numerator over its denominator."""

    numerator: np.ndarray
    denominator: np.ndarray
    used: np.ndarray
    """Rows that the metric scored."""
    rows: Floats
    """By group: rows that have an actual and the point forecast of every model that has those."""

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def _arrays(self) -> tuple[np.ndarray, ...]:
        return self.numerator, self.denominator, self.used, self.rows

    @classmethod
    def side_by_side(cls, parts: Sequence[ScoreSums]) -> ScoreSums:
        if len(parts) == 1:
            return parts[0]
        return cls(*(np.concatenate(each, axis=-1) for each in zip(*(part._arrays for part in parts), strict=True)))

    def regrouped(self, groups: Ints, count: int) -> ScoreSums:
        """Add up the groups that get the same new number."""
        if count == len(groups) and (groups == np.arange(count)).all():
            return self
        return ScoreSums(*(sums_by(groups, count, each) for each in self._arrays))


class GroupKeys(NamedTuple):
    """What sets the groups of one partition apart. Whatever they are not split by is 0."""

    series: Ints
    """A series, or a group of series."""
    cutoff: Ints
    step: Ints
    row: Ints
    """From the time, and from other columns that may vary by row."""


class Grouped(NamedTuple):
    keys: GroupKeys
    sums: ScoreSums

    def added_up(self) -> Grouped:
        """With each key once, in order."""
        groups, examples = numbered(*self.keys)
        return Grouped(GroupKeys(*(each[examples] for each in self.keys)), self.sums.regrouped(groups, len(examples)))

    @classmethod
    def merge(cls, parts: Sequence[Grouped]) -> Grouped:
        if len(parts) == 1:
            return parts[0]
        keys = GroupKeys(*map(np.concatenate, zip(*(part.keys for part in parts), strict=True)))
        return cls(keys, ScoreSums.side_by_side([part.sums for part in parts])).added_up()


@dataclass(frozen=True)
class ScoreTable:
    """Group ``g`` has row ``g`` of ``labels`` as its ``by`` columns. Arrays returned are by model and group."""

    evaluation: Evaluation
    labels: dict[Hashable, pd.Series]
    sums: ScoreSums

    def __len__(self) -> int:
        return len(self.sums)

    @classmethod
    def merge(cls, parts: Sequence[ScoreTable]) -> ScoreTable:
        """Add up equal groups, and sort them."""
        parts = [part for part in parts if len(part)] or parts[:1]
        labels = {name: joined([part.labels[name] for part in parts]) for name in parts[0].labels}
        return cls(parts[0].evaluation, labels, ScoreSums.side_by_side([part.sums for part in parts])).grouped(labels)

    def grouped(self, labels: dict[Hashable, pd.Series]) -> ScoreTable:
        """Add up the groups that get equal labels. Without labels, that is all of them."""
        if not labels:
            return replace(self, labels={}, sums=self.sums.regrouped(np.zeros(len(self), np.int64), min(len(self), 1)))
        if not len(self):
            return replace(self, labels=labels)
        groups, examples = rank_rows(list(labels.values()))
        labels = {name: take(values, examples) for name, values in labels.items()}
        return replace(self, labels=labels, sums=self.sums.regrouped(groups, len(examples)))

    def medians(self, labels: dict[Hashable, pd.Series]) -> ScoreTable:
        """As ``grouped``, where each of these groups is one series, but with the weighted median of their scores."""
        table = self.grouped(labels)
        groups = rank_rows(list(labels.values()))[0] if labels and len(self) else np.zeros(len(self), np.int64)
        medians = np.empty_like(table.sums.numerator)
        for at in np.ndindex(medians.shape[:2]):
            weights = self.sums.denominator[at]
            kept = np.flatnonzero(weights > 0)
            medians[at] = _medians(
                self.sums.numerator[at][kept] / weights[kept], weights[kept], groups[kept], len(table)
            )
        return replace(table, sums=replace(table.sums, numerator=medians, denominator=np.ones_like(medians)))

    def scores(self, spec: MetricSpec) -> Matrix:
        """NaN where a score is undefined, or the model is excluded."""
        parts = self._places(spec)
        with np.errstate(all="ignore"):
            means = self.sums.numerator[parts] / self.sums.denominator[parts]
            if spec.metric.root and self.evaluation.pools(spec.metric):
                means = np.sqrt(means)
            scores = spec.metric.from_parts(means, means[:, -1])
        return self._named(np.where(np.isfinite(scores) & self._included(spec), scores, np.nan))

    def by_model(self, spec: MetricSpec) -> dict[Hashable, Floats]:
        """The ``scores``, by the model's name."""
        return dict(zip(self.evaluation.names, self.scores(spec), strict=True))

    def numerators(self, spec: MetricSpec) -> dict[Hashable, Floats]:
        """Those of a metric of one part, by the model's name."""
        [place] = self._places(spec)
        return dict(zip(self.evaluation.names, self._named(self.sums.numerator[place]), strict=True))

    @property
    def rows(self) -> Ints:
        """Rows scored. A model that takes part in no metric has none."""
        takes_part = self.evaluation.included()[:, None]
        for spec in self.evaluation.specs:
            takes_part = takes_part | self._included(spec)
        return self._named(takes_part * self.sums.rows.astype(np.int64))

    def skipped(self, spec: MetricSpec) -> Ints:
        """How many of those the metric left out."""
        if not spec.metric.can_skip:
            return self.rows * ~self._named(self._included(spec))
        return self.rows - self._named(self.sums.used[self._places(spec)[-1]].astype(np.int64) * self._included(spec))

    def frame(self, names: list[Hashable], badness: Matrix, columns: dict[str, np.ndarray]) -> pd.DataFrame:
        """A row for each group and model, best first within each group. The arrays are by name and group."""
        models = np.argsort(badness.T, axis=1, kind="stable").ravel()
        groups = np.repeat(np.arange(len(self)), len(names))
        labels: dict[Any, Any] = {name: take(values, groups) for name, values in self.labels.items()}
        picked = {name: values[models, groups] for name, values in columns.items()}
        return pd.DataFrame({**labels, "model": take(pd.Series(names), models), **picked}, copy=False)

    def _places(self, spec: MetricSpec) -> list[int]:
        return [self.evaluation.parts.index(part) for part in spec.parts]

    def _included(self, spec: MetricSpec) -> np.ndarray:
        return self.evaluation.included(spec.probabilities)[:, None]

    def _named(self, values: np.ndarray) -> np.ndarray:
        """Without the reference model's row."""
        return values[: len(self.evaluation.names)]


def _medians(values: Floats, weights: Floats, groups: Ints, count: int) -> Floats:
    """By group: the value that has half the weight on either side or, if two have, their mean. NaN if it is empty."""
    order = np.lexsort((values, groups))
    values, groups, totals = values[order], groups[order], np.bincount(groups, weights, count)
    # As shares of each group, whose running sum passes a whole number at the end of each.
    so_far, filled = np.cumsum(weights[order] / totals[groups]), np.flatnonzero(totals)
    halves = np.append(0.0, so_far)[np.searchsorted(groups, filled)] + 0.5
    medians = np.full(count, np.nan)
    medians[filled] = np.mean([values[np.searchsorted(so_far, halves + slack)] for slack in (-1e-9, 1e-9)], axis=0)
    return medians


def joined(parts: Sequence[pd.Series]) -> pd.Series:
    """One column from those of several partitions, whose categories may differ."""
    if len(parts) > 1 and all(isinstance(part.dtype, pd.CategoricalDtype) for part in parts):
        alike = all(part.dtype == parts[0].dtype for part in parts)
        return pd.Series(pd.api.types.union_categoricals([*parts], sort_categories=not alike, ignore_order=not alike))
    return parts[0] if len(parts) == 1 else pd.concat(parts, ignore_index=True)
