"""What ``compare`` returns."""

from __future__ import annotations

import math
import os
from collections.abc import Hashable
from dataclasses import asdict
from html import escape
from typing import Any

import numpy as np
import pandas as pd

from ..backtesting.output import refuse_clashes
from ..columns.selection import take
from ..panel.keys import Keys
from ..panel.schema import CUTOFF
from ..runtime.arguments import flag, number
from ..runtime.errors import DataError
from ..runtime.jit import Matrix
from ..runtime.warning import Warnings
from ..scoring.table import Scores
from .diebold_mariano import DieboldMariano
from .excerpts import Excerpt, excerpts
from .setup import Contest
from .verdict import PASS, SummaryRow, Verdict, judge


class Comparison:
    """Your models against the baselines, on the same rows. Print it for the verdict.

    *Skill* is ``1 - score / best baseline's score``: 0.1 is 10% less error.
    It reads the frames again for ``by`` and ``to_html``, so leave their values as they are until then.
    """

    metric: str
    best_baseline: str
    models: list[Hashable]
    """Your models, best first."""
    standings: list[SummaryRow]
    """The rows of ``summary``."""
    n_series: int
    n_rows: int
    n_cutoffs: int
    """Cutoffs that count as evidence. An interval needs ``min_cutoffs`` of them."""
    min_cutoffs: int

    def __init__(self, contest: Contest) -> None:
        self._entry, source = contest.entry, contest.exam.source
        self._exam, (overall, self._series, shares) = contest.exam.score(self._entry, [[], source.schema.ids, None])
        names, own, rubric = self._exam.names, len(contest.left_out), self._exam.rubric
        self._column = self._exam.columns[0]
        self.metric = self._column.label
        scores = self._scores(overall)[:, 0]
        if np.isnan(scores[own:]).all():
            raise DataError(
                f"No row could be scored on {self.metric}. A row needs a forecast from every model, an actual, "
                "and history in data up to its cutoff, which for a scaled metric must vary."
            )
        self._best = own + int(np.nanargmin(scores[own:]))
        self.best_baseline = str(names[self._best])

        parts, weights = shares.shares(self._column, rubric)
        calendar, extent = self._entry.calendar, contest.extent
        periods = calendar.locate(calendar.time_type.ticks(shares.labels[CUTOFF]).astype(np.int64))[0] / calendar.step
        evidence = DieboldMariano.of(periods, weights, extent.spacing, extent.reach[1], extent.most_cutoffs)
        self.n_cutoffs, self.min_cutoffs = evidence.cutoffs, evidence.needed
        per_series = self._scores(self._series)
        scored = np.isfinite(per_series[self._best])
        used = overall.rows(rubric) - (overall.skipped(self._column, rubric) if self._column.metric.skips else 0)
        self.n_series, self.n_rows, self._expected = int(scored.sum()), int(used.max()), contest.expected
        won = _below(per_series, per_series[self._best]).sum(axis=1) / self.n_series
        skills = self._skills(scores)
        self.standings = []
        for i in np.argsort(scores, kind="stable").tolist():
            known = math.isfinite(scores[i])
            low, high, p = evidence.test(parts[i], parts[self._best]) if known else (math.nan,) * 3
            low, high = float(np.minimum(low, skills[i])), float(np.maximum(high, skills[i]))
            left_out = int(contest.left_out[i]) if i < own else 0
            share = float(won[i]) if known else math.nan
            self.standings.append(
                SummaryRow(names[i], float(scores[i]), float(skills[i]), low, high, share, p, left_out, i >= own)
            )
        self.models = [each.model for each in self.standings if not each.baseline]

    def _scores(self, sums: Scores) -> Matrix:
        return sums.of(self._column, self._exam.rubric)[: len(self._exam.names)]

    def _skills(self, scores: np.ndarray) -> np.ndarray:
        """NaN where the baseline is perfect and the model is not."""
        best = scores[self._best]
        return np.where(scores == best, 0.0, 1 - scores / np.where(best > 0, best, np.nan))

    def _standing(self, model: Hashable | None) -> SummaryRow:
        if model is None and len(self.models) == 1:
            model = self.models[0]
        for each in self.standings:
            if each.model == model:
                return each
        raise ValueError(f"model must be one of {self.models}, not {model!r}.")

    def _summary(self) -> pd.DataFrame:
        return pd.DataFrame([asdict(each) for each in self.standings])

    @property
    def summary(self) -> Any:
        """A row per model and baseline, best first.

        ``skill_lo`` and ``skill_hi`` are the 95% interval of ``skill``. ``p_value`` is two-sided, for equal
        accuracy with the best baseline. ``share_won`` is of series, and ``left_out`` counts rows.
        """
        return self._exam.source.table(self._summary())

    def verdict(self, model: Hashable | None = None, min_skill: float = 0.0, allow_missing: bool = False) -> Verdict:
        """The ``outcome`` (``"pass"``, ``"fail"`` or ``"inconclusive"``), and its ``text`` in plain words."""
        if number("min_skill", min_skill) >= 1:
            raise ValueError(f"min_skill is a fraction below 1 (0.05 for 5%), not {min_skill}.")
        return judge(
            self._standing(model), self.best_baseline, self.metric, self.n_cutoffs, self.min_cutoffs,
            (self.n_rows, self._expected), min_skill, flag("allow_missing", allow_missing),
        )  # fmt: skip

    def beats_baselines(
        self, model: Hashable | None = None, min_skill: float = 0.0, allow_missing: bool = False
    ) -> bool:
        """Whether the whole interval of skill lies above ``min_skill``, and the model left out no rows."""
        return self.verdict(model, min_skill, allow_missing).outcome == PASS

    def by(self, by: Any) -> Any:
        """Score and skill by ``"step"``, ``"cutoff"``, ids, or any columns that describe a series."""
        return self._exam.source.table(self.frame_by(by))

    def frame_by(self, by: Any) -> pd.DataFrame:
        """``by``, always as a pandas frame."""
        exam = self._exam
        names = exam.by_columns(by)
        refuse_clashes([*names, "model", "score", "skill", "n"])
        sums = exam.score(self._entry, [names])[1][0]
        exam.source.warnings = Warnings()  # They were issued with the comparison.
        scores = self._scores(sums)
        return sums.frame(
            exam.names, scores, {"score": scores, "skill": self._skills(scores), "n": sums.rows(exam.rubric)}
        )

    def skill_by_series(self, model: Hashable | None = None) -> np.ndarray:
        """A model's skill on each series that has one, in order of id."""
        skills = self._skills(self._scores(self._series))[self._exam.names.index(self._standing(model).model)]
        return skills[np.isfinite(skills)]

    def _losses(self, model: Hashable | None) -> pd.DataFrame:
        i, scores = self._exam.names.index(self._standing(model).model), self._scores(self._series)
        skills = self._skills(scores)[i]
        lost = np.flatnonzero(_below(scores[self._best], scores[i]))
        lost = lost[np.lexsort((-scores[i, lost], np.nan_to_num(skills[lost], nan=-np.inf)))]
        ids: dict[Any, Any] = {name: take(values, lost) for name, values in self._series.labels.items()}
        figures = {
            "score": scores[i, lost],
            "baseline_score": scores[self._best, lost],
            "skill": skills[lost],
        }
        refuse_clashes([*ids, *figures])
        return pd.DataFrame({**ids, **figures})

    def losses(self, model: Hashable | None = None) -> Any:
        """The series on which the best baseline beats the model, worst skill first."""
        return self._exam.source.table(self._losses(model))

    def worst_series(self, model: Hashable | None = None, count: int = 6) -> list[tuple[dict[Hashable, Any], Excerpt]]:
        """The first rows of ``losses``, each with the data to draw it."""
        rows, source = self._losses(model).head(count), self._exam.source
        if rows.empty:
            return []
        wanted = Keys({name: rows[name] for name in source.schema.ids}, len(rows))
        entry, mine, best = self._entry, self._exam.names.index(self._standing(model).model), self._best
        parts = source.gather(lambda part: excerpts(part, entry, wanted, mine, best))
        found = {i: excerpt for part in parts for i, excerpt in part.items()}
        return [(row, found[i]) for i, row in enumerate(rows.to_dict("records"))]

    def to_html(self, path: str | os.PathLike[str], *, min_skill: float = 0.0, allow_missing: bool = False) -> None:
        """Write one self-contained page: verdict, leaderboard, skill by step and by series, worst series."""
        from ..report.page import write_page

        write_page(self, path, min_skill, allow_missing)

    def __repr__(self) -> str:
        verdicts = "\n".join(self.verdict(model).text for model in self.models)
        return f"{verdicts}\n\n{self._summary().to_string(index=False, float_format='{:.4g}'.format)}"

    def _repr_html_(self) -> str:
        verdicts = "".join(f"<p>{escape(self.verdict(model).text)}</p>" for model in self.models)
        return verdicts + str(self._summary().to_html(index=False, float_format="{:.4g}".format))


def _below(scores: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Lower by more than rounding error."""
    return scores < others * (1 - 1e-12)
