"""The user's models that answer the same rows, against the baselines on those rows: scores, skill and its interval."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from ..engine.backends.base import Backend
from ..engine.scoring.groups import WINDOW, GroupBy
from ..engine.scoring.scorer import FAR, score
from ..engine.scoring.table import ScoreTable
from ..frames.keys import Keys
from ..frames.schema import CUTOFF, STEP
from ..metrics.base import MetricSpec
from ..metrics.point import MAE, PBIAS, WAPE
from ..models import Auto
from ..runtime.errors import DataError
from ..runtime.jit import Floats, Ints
from .design import CutoffAlignment
from .diebold_mariano import DieboldMariano, Interval, shares_shocks, variance_between
from .replay import Replay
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
        if (scores < 0).any():
            raise DataError(
                f"The {spec.label} of {names[int(np.nanargmin(scores))]} is negative, so skill, a ratio, is undefined.",
                "Use a loss that is zero for a perfect forecast.",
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


def choose_test(
    backend: Backend, setup: Setup, by_window: ScoreTable, by_series: ScoreTable, best: int, scores: Floats, n_rows: int
) -> tuple[DieboldMariano, Callable[[int], Interval]]:
    """The test over windows, and what gives each model its interval: that test or, if it is too short, a replay."""
    plan, design, [spec] = setup.make_source, setup.design, setup.evaluation.specs
    shares, weights = by_window.shares(spec)
    calendar, by_date = plan.calendar, plan.alignment == CutoffAlignment.DATE
    ticks: Ints = calendar.time_type.ticks(by_window.labels[CUTOFF]).astype(np.int64)
    dates = calendar.locate(ticks)[0] / calendar.step
    over_dates, test = (
        DieboldMariano.of(periods, weights, design.spacing, design.horizon, design.most_cutoffs)
        for periods in (dates, dates if by_date else by_window.labels[WINDOW].to_numpy(np.float64))
    )

    of_series = by_series.shares(spec)[0]

    def smeared(i: int) -> bool:
        """Whether each window's luck is spread over the others, as it is if ragged series share shocks."""
        return not by_date and shares_shocks((dates // design.spacing).astype(np.int64), shares[i], shares[best])

    def over_time(i: int) -> Interval:
        found = test.test(shares[i], shares[best], variance_between(of_series[i], of_series[best]))
        return found.widened(over_dates.test(shares[i], shares[best])) if smeared(i) else found

    if test.conclusive:
        return test, over_time
    replay = None
    if scores[best] > 0:
        rows = n_rows / max(test.cutoffs, 1)
        replay = Replay.of(backend, plan, by_series.evaluation, best, float(scores[best]), design.horizon, rows)

    unseen = _luck_of_bias(by_series, best) if test.cutoffs == 1 and best < len(plan.columns.names) else 0.0

    def replayed(i: int) -> Interval:
        if replay is None:
            return Interval()
        ratio, between_windows = float(scores[i] / scores[best]), test.variance(shares[i], shares[best]) + unseen
        between_series = variance_between(of_series[i], of_series[best])
        return replay.test(i, ratio, 1 if smeared(i) else test.windows, between_windows, between_series)

    return test, replayed


def _luck_of_bias(by_series: ScoreTable, column: int) -> float:
    """What stands in for the variance between windows, where a column has only one, and no history to replay.

    The part of its score that its bias makes may be one bad guess for all series, and counts as two standard errors.
    """
    overall = by_series.grouped({})
    bias, size = (overall.scores(MetricSpec(each))[column, 0] for each in (PBIAS, WAPE))
    return (1 - math.sqrt(max(1 - (bias / size) ** 2, 0))) ** 2 / 4 if size > 0 else 0.0


USUAL, MEDIANS = 0.9, 3
"""Scores are usual up to this quantile of the series', or this many medians if that is less, and always up to 1."""
SWAY = 0.02
"""An outlier is reined in if it adds more than this share to the panel's score."""
TINY = {WAPE: 0.05, MAE: 0.001}
"""A scale is tiny under this share of the median series': relative to the series' size, or as it is."""


def weight_factors(by_series: ScoreTable, spec: MetricSpec, own: int, windows: int) -> Floats:
    """By series: what its weight is to be multiplied by. The baselines come after the user's ``own`` models.

    An outlier of the best baseline is cut to a usual score, even were it all in one of the ``windows``. One of a user's
    model is excused only as far as the scale is tiny, so that nonsense on an ordinary series counts in full.
    """
    factors = np.ones(len(by_series))
    if not spec.metric.scale_power:
        return factors
    scores, weights = by_series.scores(spec.parts[-1]), by_series.weights(spec)
    scored = np.flatnonzero(np.isfinite(scores).any(axis=1))
    if not len(baselines := scored[scored >= own]) or not weights.any():
        return factors
    with np.errstate(all="ignore"):
        usual = np.ones((len(scores), 1))
        median, high = np.nanquantile(scores[scored], [0.5, USUAL], axis=1, method="lower", keepdims=True)
        usual[scored] = np.maximum(np.minimum(high, MEDIANS * median), 1)
        plain, capped = (np.nansum(weights * each, axis=1) for each in (scores, np.minimum(scores, usual)))
        outliers = (scores > FAR * usual) & (weights * (scores - usual) > SWAY * capped[:, None])
        needed = np.where(outliers, usual / scores / windows, 1.0)
        for totals in (plain, capped):
            factors = np.minimum(factors, needed[baselines[totals[baselines].argmin()]])
        for metric, tiny in TINY.items():
            scales = np.fmax.reduce(by_series.scores(MetricSpec(metric)) / scores, axis=0)
            if np.isfinite(scales).any():
                relative = scales / np.median(scales[np.isfinite(scales)])
                excused = np.maximum(needed[:own].min(axis=0), relative)
                factors = np.minimum(factors, np.where(relative < tiny, excused, 1.0))
    return factors
