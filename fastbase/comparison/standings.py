"""Some of the user's models against the baselines, on the rows of one mask: scores, skill and its interval."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np

from ..engine.backends.base import Backend
from ..frames.actuals import OTHER_SCALE
from ..models import Auto
from ..runtime.errors import DataError
from ..runtime.jit import Floats, Matrix
from .losses import Mask, Totals, earlier_scores, masks_of, totals
from .setup import Setup
from .significance import Interval, Luck, interval
from .verdict import Evidence, SummaryRow, Verdict, judge


@dataclass(frozen=True)
class Standings:
    mask: Mask
    rows: dict[int, SummaryRow]
    """By place: of the mask's models and the baselines."""
    best: int
    """The best baseline's place."""
    evidence: Evidence
    totals: Totals

    @classmethod
    def of_all(cls, backend: Backend, setup: Setup) -> list[Standings]:
        found, [spec] = totals(backend, setup), setup.evaluation.specs
        if not found[0].swings.keys.size:
            raise DataError(
                f"No row could be scored on {spec.label}. A row needs a forecast, an actual, and history in data up "
                "to its cutoff."
            )
        if not setup.confirmed:
            _check_scale(setup, found[0].errors)
        earlier = cache(partial(earlier_scores, backend, setup))
        return [cls.of(setup, mask, each, earlier) for mask, each in zip(masks_of(setup), found, strict=True)]

    @classmethod
    def of(cls, setup: Setup, mask: Mask, found: Totals, earlier: Callable[[], Floats]) -> Standings:
        plan, [spec], names = setup.plan, setup.evaluation.specs, setup.evaluation.names
        overall, baselines = found.by_series.grouped({}), range(plan.own, len(names))
        places = [*mask.models, *setup.audit.too_few, *baselines]
        scores, n_rows = overall.scores(spec)[:, 0], int((overall.rows - overall.skipped(spec)).max())
        if negative := [names[i] for i in places if scores[i] < 0]:
            raise DataError(
                f"The {spec.label} of {negative[0]} is negative, so skill, a ratio, is undefined.",
                "Use a loss that is zero for a perfect forecast.",
            )
        ranks = [i for i in np.argsort(scores, kind="stable").tolist() if i in baselines]
        best = ranks[0] if mask.column is None else mask.column
        run = dict(enumerate(plan.baselines.models, len(plan.columns.names)))
        simple = [(names[i], float(scores[i])) for i in ranks if i in run and not isinstance(run[i], Auto)]

        errors, actuals, sizes = found.errors
        luck = Luck.of(found.by_series, found.swings, setup.expected.horizon)
        # The history says little of a column, whose own windows must do if there are several.
        before = earlier() if luck and luck.lacking and (best in run or luck.windows < 1.5) else np.empty(0)
        bias = errors[best] / sizes[best] if best not in run and sizes[best] > 0 else 0.0

        own, skills = found.by_series.scores(spec), skill(scores, scores[best])
        n_series = int(np.isfinite(own[best]).sum())
        won, lost = np.sum([is_lower(own, own[best]), is_lower(own[best], own)], axis=2) / max(n_series, 1)

        def row(i: int) -> SummaryRow:
            scored = math.isfinite(scores[i])
            low, high, p_value = interval(luck, before, i, best, 1 - skills[i], n_rows, bias) if luck else Interval()
            return SummaryRow(
                model=names[i],
                score=float(scores[i]),
                skill=float(skills[i]),
                skill_lo=float(np.minimum(low, skills[i])),
                skill_hi=float(np.maximum(high, skills[i])),
                share_won=float(won[i]) if scored else math.nan,
                share_tied=round(1 - float(won[i] + lost[i]), 12) + 0.0 if scored else math.nan,
                pbias=float(errors[i] / actuals[i])
                if scored and actuals[i] and i not in setup.evaluation.without_point
                else math.nan,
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
            n_series=n_series,
            scored=n_rows,
            expected=setup.audit.expected,
            windows=round(luck.windows) if luck else 0,
        )
        if mask.column is not None:
            evidence = replace(evidence, columns=[names[best]], filled=0, any_run=False, expected=0)
        return cls(mask, {i: row(i) for i in places}, best, evidence, found)

    def verdict(self, place: int, copied: int | None, min_skill: float, allow_missing: bool) -> Verdict | None:
        """None if these rows have nothing to say of that model."""
        # Launches make any interval wide, so only a loss counts against a model.
        if place not in self.rows or (self.mask.launches and self.rows[place].skill >= 0) or not self.evidence.scored:
            return None
        found = judge(self.rows[place], self.evidence, copied, min_skill, allow_missing)
        scope = " This counts series that had no history, on which baselines forecast zero." * self.mask.launches
        scope += f" This is on the rows that {self.evidence.best} has." * (self.mask.column is not None)
        return replace(found, text=found.text + scope)


def skill(scores: Floats, baseline: Floats) -> Floats:
    """``1 - score / baseline``. NaN where the baseline is perfect and the model is not."""
    return np.where(scores == baseline, 0.0, 1 - scores / np.where(baseline > 0, baseline, np.nan))


def is_lower(scores: np.ndarray, others: np.ndarray) -> np.ndarray:
    """By more than rounding error."""
    return scores < others * (1 - 1e-12)


def _check_scale(setup: Setup, sums: Matrix) -> None:
    """Where the data lacks the actuals, only the baselines' forecasts can show that those are on another scale."""
    errors, actuals, _ = sums
    ratios, plan = 1 + errors / (100 * actuals), setup.plan
    near = (ratios < OTHER_SCALE) & (ratios > 1 / OTHER_SCALE)
    if plan.baselines.models and near[: plan.own].any() and not near[len(plan.columns.names) :].any():
        raise DataError(
            f"The actuals in predictions are over {OTHER_SCALE} times too large or too small for the history in data.",
            "Give both the same scale. If they have it, extend data through the dates forecast.",
        )
