"""The result of a comparison, as plain data."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..engine.backends.base import Backend
from ..engine.scoring.table import ScoreTable
from ..frames.columns import take
from ..metrics.base import MetricSpec
from ..models.forecast import refuse_clashes
from ..runtime.caching import cached_property
from ..runtime.errors import ArgumentError
from ..runtime.jit import Floats
from .lineup import Lineup
from .setup import Setup
from .standings import Standings, all_standings, is_lower, skill
from .verdict import FAIL, INCONCLUSIVE, PASS, Bar, SummaryRow, Verdict

OWN_ROWS = "{models} lacks rows that another model has, so it is judged against the baselines on its own rows."

_WORST_FIRST = FAIL, INCONCLUSIVE, PASS


@dataclass(frozen=True, kw_only=True)
class ComparisonResult:
    """Scores and tests. It reads no frame, and runs no model."""

    spec: MetricSpec
    lineup: Lineup
    standings: list[Standings]
    """For each set of rows. The first has the most complete models, and gives the baselines' own figures."""
    copied: dict[Hashable, int]

    @classmethod
    def run(cls, backend: Backend, setup: Setup) -> ComparisonResult:
        with np.errstate(all="ignore"):
            standings = all_standings(backend, setup)
        names = setup.lineup.user_models
        has_other_rows = np.array([name not in standings[0].rows for name in names])
        backend.warnings.about(OWN_ROWS, list(map(str, names)), has_other_rows)
        return cls(spec=setup.spec, lineup=setup.lineup, standings=standings, copied=setup.audit.copied)

    @property
    def main(self) -> Standings:
        return self.standings[0]

    @property
    def plain(self) -> list[Standings]:
        """Those that give the figures."""
        return [each for each in self.standings if each.row_set.is_plain]

    def standings_of(self, name: Hashable) -> Standings:
        return next(each for each in self.standings if name in each.rows)

    @cached_property
    def summary(self) -> list[SummaryRow]:
        """Best first, by skill, since scores on different rows cannot be compared."""
        rows = [self.standings_of(name).rows[name] for name in self.lineup.names]
        return [rows[i] for i in np.lexsort(([row.score for row in rows], [-row.skill for row in rows]))]

    @property
    def models(self) -> list[Hashable]:
        """The user's models, best first."""
        return [row.model for row in self.summary if not row.baseline]

    def named(self, model: Hashable | None) -> Hashable:
        """From a user's argument, in which ``None`` stands for their only model."""
        if model is None and len(self.models) == 1:
            return self.models[0]
        if model not in self.lineup.names:
            raise ArgumentError(f"model must be one of {self.models}, not {model!r}.")
        return model

    def verdict(self, model: Hashable, bar: Bar) -> Verdict:
        """The worst that any set of rows gives."""
        verdicts = [each.verdict(model, bar, self.copied.get(model)) for each in self.standings]
        return min(filter(None, verdicts), key=lambda verdict: _WORST_FIRST.index(verdict.outcome))

    def breakdown(self, tables: Sequence[ScoreTable]) -> pd.DataFrame:
        """Each model's score and skill in each group, from a table for each of ``plain``. All have the same groups."""
        refuse_clashes([*tables[0].labels, "model", "score", "skill", "n"])
        names = self.lineup.names
        scores, skills = np.full((2, len(names), len(tables[0])), np.nan)
        rows = np.zeros(scores.shape, dtype=np.int64)
        for standings, table in zip(self.plain, tables, strict=True):
            by_model = table.by_model(self.spec)
            for name, own in by_model.items():
                if self.standings_of(name) is standings:
                    scores[names.index(name)] = own
                    skills[names.index(name)] = skill(own, by_model[standings.evidence.best])
                    rows[names.index(name)] = table.sums.rows
        return tables[0].frame(names, badness=scores, columns={"score": scores, "skill": skills, "n": rows})

    def skill_by_series(self, model: Hashable) -> Floats:
        """A model's skill on each series that has one, in order of id. It is exactly 0 on a tie."""
        own, best = self._against_best(model)
        skills = skill(own, best)
        is_tie = ~(is_lower(own, best) | is_lower(best, own))
        return np.where(is_tie, 0.0, skills)[np.isfinite(skills)]

    def losses(self, model: Hashable) -> pd.DataFrame:
        """The series on which the best baseline beats the model, worst skill first."""
        own, best = self._against_best(model)
        skills = skill(own, best)
        lost = np.flatnonzero(is_lower(best, own))
        lost = lost[np.lexsort((-own[lost], np.nan_to_num(skills[lost], nan=-np.inf)))]
        ids: dict[Any, Any] = {name: take(values, lost) for name, values in self.main.scores.by_series.labels.items()}
        figures = {"score": own[lost], "baseline_score": best[lost], "skill": skills[lost]}
        refuse_clashes([*ids, *figures])
        return pd.DataFrame({**ids, **figures})

    def _against_best(self, model: Hashable) -> tuple[Floats, Floats]:
        """By series: the scores of a model, and those of the best baseline."""
        standings = self.standings_of(model)
        scores = standings.scores.by_series.by_model(self.spec)
        best = scores[standings.evidence.best]
        return scores.get(model, np.full(len(best), np.nan)), best
