"""The result of a comparison, as plain data, and the one pass over the rows that gives it."""

from __future__ import annotations

import math
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..backends.base import Backend
from ..columns.selection import take
from ..forecasts.columns import refuse_clashes
from ..metrics.base import MetricSpec
from ..panel.schema import CUTOFF, STEP
from ..runtime.arguments import flag, number
from ..runtime.errors import ArgumentError, DataError
from ..runtime.jit import Floats
from ..runtime.messages import Argument, Text
from ..scoring.groups import GroupBy
from ..scoring.scorer import score
from ..scoring.table import ScoreTable
from .diebold_mariano import DieboldMariano
from .setup import Setup
from .verdict import SummaryRow, Verdict, judge


@dataclass(frozen=True)
class ComparisonResult:
    """Scores and tests. It holds no frame of the user's, and runs no model."""

    spec: MetricSpec
    best_baseline: str
    summary: list[SummaryRow]
    """Best first."""
    by_series: ScoreTable
    by_cutoff: ScoreTable
    by_step: ScoreTable
    n_series: int
    n_rows: int
    expected_rows: int
    n_cutoffs: int
    """Cutoffs that most series have. An interval needs ``min_cutoffs`` of them."""
    min_cutoffs: int

    @property
    def models(self) -> list[Hashable]:
        """The user's models, best first."""
        return [row.model for row in self.summary if not row.baseline]

    def row(self, model: Hashable | None) -> SummaryRow:
        """A model's row of the summary. ``None`` stands for the user's only model."""
        if model is None and len(self.models) == 1:
            model = self.models[0]
        for row in self.summary:
            if row.model == model:
                return row
        raise ArgumentError(f"model must be one of {self.models}, not {model!r}.")

    def position(self, model: Hashable | None) -> int:
        """A model's place in the arrays of a ``ScoreTable``."""
        return self.by_series.evaluation.names.index(self.row(model).model)

    def verdict(self, model: Hashable | None, min_skill: float, allow_missing: bool) -> Verdict:
        if number("min_skill", min_skill) >= 1:
            raise ArgumentError(Text(Argument("min_skill"), f" is a fraction below 1 (0.05 for 5%), not {min_skill}."))
        return judge(
            self.row(model), self.best_baseline, self.spec.label, self.n_cutoffs, self.min_cutoffs,
            self.n_rows, self.expected_rows, min_skill, flag("allow_missing", allow_missing),
        )  # fmt: skip

    def breakdown(self, table: ScoreTable) -> pd.DataFrame:
        """Each model's score and skill in each group of a table."""
        refuse_clashes([*table.labels, "model", "score", "skill", "n"])
        scores = table.scores(self.spec)
        skills = skill(scores, scores[self.position(self.best_baseline)])
        return table.frame(scores, {"score": scores, "skill": skills, "n": table.rows})

    def skill_by_series(self, model: Hashable | None) -> Floats:
        """A model's skill on each series that has one, in order of id. It is exactly 0 on a tie."""
        own, best = self._against_best(model)
        skills = skill(own, best)
        return (skills * (_is_lower(own, best) | _is_lower(best, own)))[np.isfinite(skills)]

    def losses(self, model: Hashable | None) -> pd.DataFrame:
        """The series on which the best baseline beats the model, worst skill first."""
        own, best = self._against_best(model)
        skills, lost = skill(own, best), np.flatnonzero(_is_lower(best, own))
        lost = lost[np.lexsort((-own[lost], np.nan_to_num(skills[lost], nan=-np.inf)))]
        ids: dict[Any, Any] = {name: take(values, lost) for name, values in self.by_series.labels.items()}
        figures = {"score": own[lost], "baseline_score": best[lost], "skill": skills[lost]}
        refuse_clashes([*ids, *figures])
        return pd.DataFrame({**ids, **figures})

    def _against_best(self, model: Hashable | None) -> tuple[Floats, Floats]:
        scores = self.by_series.scores(self.spec)
        return scores[self.position(model)], scores[self.position(self.best_baseline)]


def run_comparison(backend: Backend, setup: Setup) -> ComparisonResult:
    groupings = [GroupBy(backend.schema.ids), GroupBy((CUTOFF,)), GroupBy((STEP,)), GroupBy((CUTOFF,), shares=True)]
    by_series, by_cutoff, by_step, cutoff_shares = score(backend, setup.evaluation, setup.make_source, groupings)
    [spec], names, own = setup.evaluation.specs, setup.evaluation.names, len(setup.left_out)
    overall = by_series.grouped({})
    scores = overall.scores(spec)[:, 0]
    if np.isnan(scores[own:]).all():
        raise DataError(
            f"No row could be scored on {spec.label}. A row needs a forecast from every model, an actual, "
            "and history in data up to its cutoff, which for a scaled metric must vary."
        )
    best = own + int(np.nanargmin(scores[own:]))

    shares, weights = cutoff_shares.shares(spec)
    calendar, design = setup.make_source.calendar, setup.design
    ticks = calendar.time_type.ticks(cutoff_shares.labels[CUTOFF]).astype(np.int64)
    periods = calendar.locate(ticks)[0] / calendar.step
    test = DieboldMariano.of(periods, weights, design.spacing, design.step_range[1], design.most_cutoffs)
    series_scores = by_series.scores(spec)
    n_series = int(np.isfinite(series_scores[best]).sum())
    skills, wins = skill(scores, scores[best]), _is_lower(series_scores, series_scores[best]).sum(axis=1)

    def summary_row(i: int) -> SummaryRow:
        scored = math.isfinite(scores[i])
        low, high, p_value = test.test(shares[i], shares[best]) if scored else (math.nan,) * 3
        return SummaryRow(
            model=names[i],
            score=float(scores[i]),
            skill=float(skills[i]),
            skill_lo=float(np.minimum(low, skills[i])),
            skill_hi=float(np.maximum(high, skills[i])),
            share_won=float(wins[i] / n_series) if scored else math.nan,
            p_value=p_value,
            left_out=int(setup.left_out[i]) if i < own else 0,
            baseline=i >= own,
        )

    summary = [summary_row(i) for i in np.argsort(scores, kind="stable").tolist()]
    n_rows = int((overall.rows - overall.skipped(spec)).max())
    return ComparisonResult(
        spec, str(names[best]), summary, by_series, by_cutoff, by_step,
        n_series, n_rows, setup.expected, test.cutoffs, test.needed,
    )  # fmt: skip


def skill(scores: np.ndarray, baseline: np.ndarray) -> np.ndarray:
    """``1 - score / baseline``. NaN where the baseline is perfect and the model is not."""
    return np.where(scores == baseline, 0.0, 1 - scores / np.where(baseline > 0, baseline, np.nan))


def _is_lower(scores: np.ndarray, others: np.ndarray) -> np.ndarray:
    """By more than rounding error."""
    return scores < others * (1 - 1e-12)
