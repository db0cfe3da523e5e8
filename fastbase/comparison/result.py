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
from ..runtime.arguments import flag, number
from ..runtime.caching import cached_property
from ..runtime.errors import Argument, ArgumentError, Text
from ..runtime.jit import Floats
from .setup import Setup
from .standings import Standings, is_lower, skill
from .verdict import FAIL, INCONCLUSIVE, PASS, SummaryRow, Verdict

OWN_ROWS = "{models} lacks rows that another model has, so it is judged against the baselines on its own rows."


@dataclass(frozen=True)
class ComparisonResult:
    """Scores and tests. It holds no frame of the user's, and runs no model."""

    spec: MetricSpec
    names: list[Hashable]
    """By place in the arrays of a ``ScoreTable``."""
    standings: list[Standings]
    """The first has the most complete models. The baselines' own figures are those on its rows."""
    copied: dict[Hashable, int]

    @classmethod
    def run(cls, backend: Backend, setup: Setup) -> ComparisonResult:
        with np.errstate(all="ignore"):
            standings = Standings.of_all(backend, setup)
        result = cls(setup.evaluation.specs[0], setup.evaluation.names, standings, setup.audit.copied)
        apart = [result._mask(place) > 0 for place in range(len(result.names))]
        backend.warnings.about(OWN_ROWS, list(map(str, result.names)), np.array(apart))
        return result

    @property
    def main(self) -> Standings:
        return self.standings[0]

    def _mask(self, place: int) -> int:
        return next(i for i, each in enumerate(self.standings) if place in each.rows)

    def _row(self, place: int) -> SummaryRow:
        return self.standings[self._mask(place)].rows[place]

    @cached_property
    def summary(self) -> list[SummaryRow]:
        """Best first, by skill, since scores on different rows cannot be compared."""
        rows = [self._row(place) for place in range(len(self.names))]
        return [rows[i] for i in np.lexsort(([row.score for row in rows], [-row.skill for row in rows]))]

    @property
    def models(self) -> list[Hashable]:
        """The user's models, best first."""
        return [row.model for row in self.summary if not row.baseline]

    def position(self, model: Hashable | None) -> int:
        """A model's place. ``None`` stands for the user's only model."""
        if model is None and len(self.models) == 1:
            model = self.models[0]
        if model not in self.names:
            raise ArgumentError(f"model must be one of {self.models}, not {model!r}.")
        return self.names.index(model)

    def standings_of(self, model: Hashable | None) -> Standings:
        return self.standings[self._mask(self.position(model))]

    def verdict(self, model: Hashable | None, min_skill: float, allow_missing: bool) -> Verdict:
        if number("min_skill", min_skill) >= 1:
            raise ArgumentError(Text(Argument("min_skill"), f" is a fraction below 1 (0.05 for 5%), not {min_skill}."))
        place, allow_missing = self.position(model), flag("allow_missing", allow_missing)
        copied = self.copied.get(self.names[place])
        found = filter(None, (each.verdict(place, copied, min_skill, allow_missing) for each in self.standings))
        return min(found, key=lambda each: (FAIL, INCONCLUSIVE, PASS).index(each.outcome))

    def breakdown(self, tables: Sequence[ScoreTable]) -> pd.DataFrame:
        """Each model's score and skill in each group, from a table for each set of rows that models answer."""
        refuse_clashes([*tables[0].labels, "model", "score", "skill", "n"])
        scores, rows = np.array([each.scores(self.spec) for each in tables]), np.array([each.rows for each in tables])
        skills = np.array([skill(own, own[each.best]) for own, each in zip(scores, self.standings, strict=False)])
        own = [self._mask(place) for place in range(len(self.names))], range(len(self.names))
        return tables[0].frame(scores[own], {"score": scores[own], "skill": skills[own], "n": rows[own]})

    def kept(self, by: Sequence[Hashable]) -> list[ScoreTable]:
        """The tables for ``breakdown``, if they came with the result."""
        plain = [each.totals.tables for each in self.standings if each.mask.is_plain]
        return [tables[tuple(by)] for tables in plain if tuple(by) in tables]

    def skill_by_series(self, model: Hashable | None) -> Floats:
        """A model's skill on each series that has one, in order of id. It is exactly 0 on a tie."""
        own, best = self._against_best(model)
        skills = skill(own, best)
        return (skills * (is_lower(own, best) | is_lower(best, own)))[np.isfinite(skills)]

    def losses(self, model: Hashable | None) -> pd.DataFrame:
        """The series on which the best baseline beats the model, worst skill first."""
        own, best = self._against_best(model)
        skills, lost = skill(own, best), np.flatnonzero(is_lower(best, own))
        lost = lost[np.lexsort((-own[lost], np.nan_to_num(skills[lost], nan=-np.inf)))]
        ids: dict[Any, Any] = {name: take(values, lost) for name, values in self.main.totals.by_series.labels.items()}
        figures = {"score": own[lost], "baseline_score": best[lost], "skill": skills[lost]}
        refuse_clashes([*ids, *figures])
        return pd.DataFrame({**ids, **figures})

    def _against_best(self, model: Hashable | None) -> tuple[Floats, Floats]:
        standings = self.standings_of(model)
        scores = standings.totals.by_series.scores(self.spec)
        return scores[self.position(model)], scores[standings.best]
