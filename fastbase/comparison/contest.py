"""The user's models that answer the same rows, against the baselines on those rows: scores, skill and its interval."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from ..backends.base import Backend
from ..metrics.base import MetricSpec
from ..metrics.point import PBIAS
from ..models import Auto
from ..panel.keys import Keys
from ..panel.schema import CUTOFF, STEP
from ..runtime.errors import DataError
from ..scoring.groups import WINDOW, GroupBy
from ..scoring.scorer import score
from ..scoring.table import ScoreTable
from .diebold_mariano import Interval
from .influence import weight_factors
from .intervals import choose_test
from .setup import Setup
from .verdict import Evidence, SummaryRow


@dataclass(frozen=True)
class Contest:
    """Its tables have a place for every model, and NaN for those of other contests."""

    rows: dict[int, SummaryRow]
    """By place: of its own models and the baselines."""
    best: int
    """The best baseline's place."""
    evidence: Evidence
    by_series: ScoreTable
    by_cutoff: ScoreTable
    by_step: ScoreTable

    @classmethod
    def run(cls, backend: Backend, setup: Setup, models: list[int], first: bool) -> Contest:
        """The first contest issues the warnings."""
        plan, [spec], names = setup.make_source, setup.evaluation.specs, setup.evaluation.names
        evaluation = setup.evaluation.without([i for i in range(plan.own) if i not in models])
        groupings = [GroupBy(backend.schema.ids), GroupBy((CUTOFF,)), GroupBy((STEP,))]
        groupings.append(GroupBy((CUTOFF, WINDOW), shares=True))
        tables = score(backend, evaluation, plan, groupings, warn=first)
        bias = tables[0].grouped({}).scores(MetricSpec(PBIAS))[:, 0]

        ids = Keys(tables[0].labels, len(tables[0]))
        factors = weight_factors(tables[0], spec, plan.own, setup.design.most_cutoffs)
        if len(reined := np.argsort(factors, kind="stable")[: np.count_nonzero(factors < 1)]):
            evaluation = replace(tables[0].evaluation, reined=(Keys(ids.take(reined), len(reined)), factors[reined]))
            tables = score(backend, evaluation, plan, groupings, warn=False)
        by_series, by_cutoff, by_step, by_window = tables

        overall = by_series.grouped({})
        scores, n_rows = overall.scores(spec)[:, 0], int((overall.rows - overall.skipped(spec)).max())
        if first and np.isnan(scores[plan.own :]).all():
            raise DataError(
                f"No row could be scored on {spec.label}. A row needs a forecast, an actual, and history in data up "
                "to its cutoff."
            )
        ranks = np.argsort(scores, kind="stable").tolist()
        best = next(i for i in ranks if i >= plan.own)
        run = dict(enumerate(plan.baselines.models, len(plan.columns.names)))
        simple = [(names[i], float(scores[i])) for i in ranks if i in run and not isinstance(run[i], Auto)]
        test, interval = choose_test(backend, setup, by_window, by_series, best, scores, n_rows)

        own = by_series.scores(spec)
        theirs = own[best]
        n_series, skills = int(np.isfinite(theirs).sum()), skill(scores, scores[best])
        won, lost = (each.sum(axis=1) / max(n_series, 1) for each in (is_lower(own, theirs), is_lower(theirs, own)))

        def row(i: int) -> SummaryRow:
            scored = math.isfinite(scores[i])
            low, high, p_value = interval(i) if scored else Interval()
            return SummaryRow(
                model=names[i],
                score=float(scores[i]),
                skill=float(skills[i]),
                skill_lo=float(np.minimum(low, skills[i])),
                skill_hi=float(np.maximum(high, skills[i])),
                share_won=float(won[i]) if scored else math.nan,
                share_tied=round(1 - float(won[i] + lost[i]), 12) + 0.0 if scored else math.nan,
                pbias=float(bias[i]),
                p_value=p_value,
                left_out=int(setup.audit.left_out[i]) if i < plan.own else 0,
                baseline=i >= plan.own,
            )

        evidence = Evidence(
            metric=spec.label,
            best=names[best],
            columns=plan.baseline_columns,
            filled=setup.audit.filled.get(names[best], 0),
            any_run=bool(run),
            simple=simple[0] if simple and isinstance(run.get(best), Auto) else None,
            found_season=setup.found_season if run else None,
            reined=[ids.label(int(each)) for each in reined],
            n_series=n_series,
            scored=n_rows,
            expected=setup.audit.expected,
            cutoffs=test.cutoffs,
            needed=test.needed,
        )
        rows = {i: row(i) for i in (*models, *range(plan.own, len(names)))}
        return cls(rows, best, evidence, by_series, by_cutoff, by_step)


def skill(scores: np.ndarray, baseline: np.ndarray) -> np.ndarray:
    """``1 - score / baseline``. NaN where the baseline is perfect and the model is not."""
    return np.where(scores == baseline, 0.0, 1 - scores / np.where(baseline > 0, baseline, np.nan))


def is_lower(scores: np.ndarray, others: np.ndarray) -> np.ndarray:
    """By more than rounding error."""
    return scores < others * (1 - 1e-12)
