"""Further contests that a pass must survive, so that no rows on which a baseline has no answer can make it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

from ..backends.base import Backend
from .contest import Contest
from .setup import Setup
from .verdict import Evidence, SummaryRow, Verdict, judge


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
        none_run = replace(plan.baselines, models=(), calibrations=plan.baselines.calibrations[-1:])
        own_rows = replace(setup, evaluation=alone, make_source=replace(plan, baselines=none_run, rows_of=column))
        contest = Contest.run(backend, own_rows, models, first=False)
        evidence = replace(contest.evidence, columns=[column], filled=0, expected=0)
        yield Check({i: contest.rows[i] for i in models}, evidence, f"This is on the rows that {column} has.")
    if setup.audit.any_before_history:
        contest = Contest.run(backend, replace(setup, make_source=replace(plan, without_history=True)), models, False)
        # Such rows make any interval wide, so only a loss counts against a model.
        rows = {i: contest.rows[i] for i in models if not contest.rows[i].skill >= 0}
        yield Check(rows, contest.evidence, "This counts series that had no history, on which baselines forecast zero.")
