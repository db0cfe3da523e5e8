"""The result of a comparison, as plain data."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, replace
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
from .contest import Contest, is_lower, skill
from .setup import Setup
from .verdict import PASS, Evidence, SummaryRow, Verdict, judge


@dataclass(frozen=True)
class Check:
    rows: dict[int, SummaryRow]
    """By place: of the user's models in it."""
    evidence: Evidence
    scope: str
    """A sentence on the rows that count."""

    def verdict(self, place: int, min_skill: float) -> Verdict:
        found = judge(self.rows[place], self.evidence, None, min_skill, allow_missing=True)
        return replace(found, text=f"{found.text} {self.scope}")


def checks_of(backend: Backend, setup: Setup, models: list[int]) -> Iterator[Check]:
    """For the user's models of one contest."""
    plan, names = setup.make_source, setup.make_source.columns.names
    of_columns = replace(setup.evaluation, names=names)
    for column in (name for name, gaps in setup.audit.filled.items() if gaps):
        alone = of_columns.without([i for i in range(plan.own, len(names)) if names[i] != column])
        none_run = replace(plan.baselines, models=())
        own_rows = replace(setup, evaluation=alone, make_source=replace(plan, baselines=none_run, rows_of=column))
        contest = Contest.run(backend, own_rows, models, first=False)
        evidence = replace(contest.evidence, columns=[column], filled=0, expected=0)
        yield Check({i: contest.rows[i] for i in models}, evidence, f"This is on the rows that {column} has.")
    if setup.audit.any_before_history:
        contest = Contest.run(backend, replace(setup, make_source=replace(plan, without_history=True)), models, False)
        # Such rows make any interval wide, so only a loss counts against a model.
        rows = {i: contest.rows[i] for i in models if not contest.rows[i].skill >= 0}
        yield Check(rows, contest.evidence, "This counts series that had no history, on which baselines forecast zero.")


OWN_ROWS = "{models} lacks rows that another model has, so it is judged against the baselines on its own rows."


@dataclass(frozen=True)
class ComparisonResult:
    """Scores and tests. It holds no frame of the user's, and runs no model."""

    spec: MetricSpec
    names: list[Hashable]
    """By place in the arrays of a ``ScoreTable``."""
    contests: list[Contest]
    """The first has the most complete models. The baselines' own figures are those on its rows."""
    copied: dict[Hashable, int]
    checks: list[Check]

    @classmethod
    def run(cls, backend: Backend, setup: Setup) -> ComparisonResult:
        with np.errstate(all="ignore"):
            contests = [Contest.run(backend, setup, models, not i) for i, models in enumerate(setup.audit.alike)]
            checks = [each for models in setup.audit.alike for each in checks_of(backend, setup, models)]
        result = cls(setup.evaluation.specs[0], setup.evaluation.names, contests, setup.audit.copied, checks)
        apart = [i not in contests[0].rows and math.isfinite(result._row(i).score) for i in range(len(result.names))]
        backend.warnings.about(OWN_ROWS, list(map(str, result.names)), np.array(apart))
        return result

    @property
    def main(self) -> Contest:
        return self.contests[0]

    def _contest(self, place: int) -> int:
        return next(i for i, contest in enumerate(self.contests) if place in contest.rows)

    def _row(self, place: int) -> SummaryRow:
        return self.contests[self._contest(place)].rows[place]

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

    def contest(self, model: Hashable | None) -> Contest:
        return self.contests[self._contest(self.position(model))]

    def verdict(self, model: Hashable | None, min_skill: float, allow_missing: bool) -> Verdict:
        if number("min_skill", min_skill) >= 1:
            raise ArgumentError(Text(Argument("min_skill"), f" is a fraction below 1 (0.05 for 5%), not {min_skill}."))
        place, evidence = self.position(model), self.contest(model).evidence
        copied = self.copied.get(self.names[place])
        verdict = judge(self._row(place), evidence, copied, min_skill, flag("allow_missing", allow_missing))
        others = (each.verdict(place, min_skill) for each in self.checks if place in each.rows)
        return next((each for each in (verdict, *others) if each.outcome != PASS), verdict)

    def breakdown(self, table_of: Callable[[Contest], ScoreTable]) -> pd.DataFrame:
        """Each model's score and skill in each group of its contest's table."""
        tables = [table_of(contest) for contest in self.contests]
        refuse_clashes([*tables[0].labels, "model", "score", "skill", "n"])
        scores, rows = np.array([each.scores(self.spec) for each in tables]), np.array([each.rows for each in tables])
        skills = np.array([skill(own, own[each.best]) for own, each in zip(scores, self.contests, strict=True)])
        own = [self._contest(place) for place in range(len(self.names))], range(len(self.names))
        return tables[0].frame(scores[own], {"score": scores[own], "skill": skills[own], "n": rows[own]})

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
        ids: dict[Any, Any] = {name: take(values, lost) for name, values in self.main.by_series.labels.items()}
        figures = {"score": own[lost], "baseline_score": best[lost], "skill": skills[lost]}
        refuse_clashes([*ids, *figures])
        return pd.DataFrame({**ids, **figures})

    def _against_best(self, model: Hashable | None) -> tuple[Floats, Floats]:
        contest = self.contest(model)
        scores = contest.by_series.scores(self.spec)
        return scores[self.position(model)], scores[contest.best]
