"""Sums by group, and the scores that follow from them."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..columns.ranking import rank_rows
from ..columns.selection import take
from ..metrics.base import Metric, relative_accuracy
from ..runtime.jit import Ints, Matrix
from ..runtime.sums import Sums
from .scorer import Rubric, unpack


@dataclass(frozen=True)
class Column:
    """A score as the user sees it, from one of the rubric's columns or, for OWA, from two."""

    label: str
    metric: Metric
    level: float
    parts: list[int]

    def badness(self, scores: np.ndarray) -> np.ndarray:
        target = self.metric.target
        return scores if target is None else np.abs(scores - target(self.level))


@dataclass(frozen=True)
class Scores:
    """``values[:, g]`` are the sums of the group whose ``by`` columns are row ``g`` of ``labels``."""

    labels: dict[Hashable, pd.Series]
    values: np.ndarray

    def __len__(self) -> int:
        return self.values.shape[1]

    @classmethod
    def merge(cls, parts: Sequence[Scores]) -> Scores:
        """Add up equal groups, and sort them."""
        parts = [part for part in parts if len(part)] or parts[:1]
        values = np.concatenate([part.values for part in parts], axis=1)
        labels = {name: _joined([part.labels[name] for part in parts]) for name in parts[0].labels}
        if not labels or not values.shape[1]:
            return cls(labels, values.sum(axis=1, keepdims=True) if values.shape[1] else values)
        ranks, count = rank_rows(list(labels.values()), nulls=True)
        examples = np.empty(count, dtype=np.int64)
        examples[ranks] = np.arange(len(ranks))
        sums = values[:, examples] if count == len(ranks) else Sums.of(ranks[None], values).values
        return cls({name: take(each, examples) for name, each in labels.items()}, sums)

    def of(self, column: Column, rubric: Rubric) -> Matrix:
        """By model and group. NaN where a score is undefined or the model does not count."""
        totals, _ = unpack(self.values, rubric)
        with np.errstate(all="ignore"):
            means = totals[0, column.parts] / totals[1, column.parts]
            scores = means[0] if len(means) == 1 else relative_accuracy(*means, *means[:, -1])
        return np.where(np.isfinite(scores) & self._counted(column, rubric)[:, None], scores, np.nan)

    def shares(self, column: Column, rubric: Rubric) -> tuple[Matrix, np.ndarray]:
        """Parts by model and group that add up to the overall score, and each group's weight."""
        totals, _ = unpack(self.values, rubric)
        with np.errstate(all="ignore"):
            parts = totals[0, column.parts] / totals[1, column.parts].sum(axis=2, keepdims=True)
            shares = parts[0] if len(parts) == 1 else relative_accuracy(*parts, *parts[:, -1].sum(axis=1))
        return shares, totals[1, column.parts[-1]].max(axis=0)

    def rows(self, rubric: Rubric) -> Ints:
        """Rows scored, by model and group."""
        return rubric.counted[0, :, None] * unpack(self.values, rubric)[1].astype(np.int64)

    def skipped(self, column: Column, rubric: Rubric) -> Ints:
        used = unpack(self.values, rubric)[0][2, column.parts[-1]].astype(np.int64)
        return self.rows(rubric) - used * self._counted(column, rubric)[:, None]

    @staticmethod
    def _counted(column: Column, rubric: Rubric) -> np.ndarray:
        return rubric.counted[1 + rubric.columns[column.parts[0]][1] if column.metric.interval else 0]

    def frame(self, names: Sequence[Hashable], badness: Matrix, columns: dict[str, np.ndarray]) -> pd.DataFrame:
        """A row per group and model, best first within each group. Arrays are by model and group."""
        models = np.argsort(badness[: len(names)].T, axis=1, kind="stable").ravel()
        groups = np.repeat(np.arange(len(self)), len(names))
        labels: dict[Any, Any] = {name: take(values, groups) for name, values in self.labels.items()}
        picked = {name: values[models, groups] for name, values in columns.items()}
        return pd.DataFrame({**labels, "model": take(pd.Series(names), models), **picked}, copy=False)


def _joined(parts: list[pd.Series]) -> pd.Series:
    if len(parts) > 1 and all(isinstance(part.dtype, pd.CategoricalDtype) for part in parts):
        alike = all(part.dtype == parts[0].dtype for part in parts)
        return pd.Series(pd.api.types.union_categoricals(parts, sort_categories=not alike, ignore_order=not alike))
    return parts[0] if len(parts) == 1 else pd.concat(parts, ignore_index=True)
