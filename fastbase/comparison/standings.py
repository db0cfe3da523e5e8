"""Some of the user's models against the baselines, on one set of rows: scores, skill and its interval."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np

from ..engine.backends.base import Backend
from ..engine.scoring.table import ScoreTable
from ..metrics.base import GUARDED, METRICS, MetricSpec
from ..models import Auto
from ..runtime.errors import Argument, DataError, Text
from ..runtime.jit import Floats
from .actuals import OTHER_SCALE
from .earlier import earlier_scores
from .influence import Influence
from .row_sets import BIAS, TOTAL_ERROR, RowSet, RowSetScores, row_sets, score_row_sets
from .setup import Setup
from .significance import Interval, prior_of, skill_interval, windows_lacking
from .verdict import Bar, Evidence, SummaryRow, Verdict, judge


@dataclass(frozen=True, kw_only=True)
class Standings:
    row_set: RowSet
    scores: RowSetScores
    rows: dict[Hashable, SummaryRow]
    """Of the set's models, of those that cannot be scored, and of the baselines."""
    evidence: Evidence

    def verdict(self, model: Hashable, bar: Bar, copied_lag: int | None) -> Verdict | None:
        """None if these rows have nothing to say of that model."""
        if model not in self.rows or not self.evidence.scored:
            return None
        # Launches make any interval wide, so only a loss on them counts against a model.
        if self.row_set.with_launches and self.rows[model].skill >= 0:
            return None
        found = judge(self.rows[model], self.evidence, bar, copied_lag)
        scope = ""
        if self.row_set.with_launches:
            scope = " This counts series that had no history, on which baselines forecast zero."
        if self.row_set.champion is not None:
            scope = f" This is on the rows that {self.row_set.champion} has."
        return replace(found, text=Text(found.text, scope))


def all_standings(backend: Backend, setup: Setup) -> list[Standings]:
    """For each of ``row_sets``."""
    scores = score_row_sets(backend, setup)
    if scores[0].deviations.is_empty:
        raise _nothing_scored(setup.spec)
    if not setup.survey.data_has_actuals:
        _check_scale(setup, scores[0].by_series.grouped({}))
    earlier = cache(partial(earlier_scores, backend, setup))
    return [_standings(setup, row_set, own, earlier) for row_set, own in zip(row_sets(setup), scores, strict=True)]


def _standings(setup: Setup, row_set: RowSet, found: RowSetScores, earlier: Callable[[], Floats]) -> Standings:
    lineup = setup.lineup
    overall = found.by_series.grouped({})
    scores = _overall(overall, setup.spec)
    _refuse_negative(scores, setup.spec)
    biases = _overall(overall, BIAS)
    ranked = sorted(lineup.baselines, key=lambda name: np.nan_to_num(scores[name], nan=np.inf))
    best = ranked[0] if row_set.champion is None else row_set.champion

    by_series = found.by_series.by_model(setup.spec)
    n_series = int(np.isfinite(by_series[best]).sum())
    n_rows = int((overall.rows - overall.skipped(setup.spec)).max())
    test = _Test(setup, found, best, n_rows, earlier)

    def summary_row(name: Hashable) -> SummaryRow:
        left_out = setup.audit.left_out.get(name, 0)
        is_baseline = name in lineup.baselines
        if not math.isfinite(scores.get(name, math.nan)):
            return SummaryRow(model=name, left_out=left_out, baseline=is_baseline)
        own_skill = float(skill(np.array(scores[name]), np.array(scores[best])))
        interval = test.interval(name, ratio=1 - own_skill)
        won = np.count_nonzero(is_lower(by_series[name], by_series[best]))
        lost = np.count_nonzero(is_lower(by_series[best], by_series[name]))
        return SummaryRow(
            model=name,
            score=scores[name],
            skill=own_skill,
            skill_lo=float(np.minimum(interval.low, own_skill)),
            skill_hi=float(np.maximum(interval.high, own_skill)),
            share_won=float(won / max(n_series, 1)),
            share_tied=float((n_series - won - lost) / max(n_series, 1)),
            pbias=math.nan if name in lineup.columns.without_point else biases[name],
            p_value=interval.p_value,
            left_out=left_out,
            baseline=is_baseline,
        )

    simple = [name for name in ranked if name not in lineup.champions and not isinstance(lineup.model(name), Auto)]
    auto_is_best = isinstance(lineup.model(best), Auto)
    evidence = Evidence(
        metric=setup.spec.label,
        best=best,
        champions=lineup.champions,
        filled=setup.audit.champion_gaps.get(best, 0),
        knowledge=setup.knowledge,
        best_simple=(simple[0], scores[simple[0]]) if auto_is_best and simple else None,
        found_season=setup.found_season,
        n_series=n_series,
        scored=n_rows,
        expected=setup.audit.expected_rows,
        windows=round(test.windows),
    )
    if row_set.champion is not None:
        evidence = replace(evidence, champions=[best], filled=0, knowledge=None, found_season=None, expected=0)
    names = [*row_set.models, *setup.audit.unscored, *lineup.baselines]
    return Standings(row_set=row_set, scores=found, rows={name: summary_row(name) for name in names}, evidence=evidence)


class _Test:
    """The test of any model against the best baseline, on one set of rows."""

    def __init__(
        self, setup: Setup, found: RowSetScores, best: Hashable, n_rows: int, earlier: Callable[[], Floats]
    ) -> None:
        self._best = best
        self._n_rows = n_rows
        self._influence = None
        if not found.deviations.is_empty:
            self._influence = Influence(found.by_series, found.deviations, setup.expected.horizon)
        self.windows = 0.0 if self._influence is None else self._influence.windows

        is_champion = best in setup.lineup.champions
        # The history says little of a champion, whose own windows must do if there are several.
        needs_history = round(self.windows) == 1 if is_champion else windows_lacking(self.windows) > 0
        self._earlier_scores = earlier() if needs_history else np.empty(0)
        self._bias = 0.0
        if is_champion:
            overall = found.by_series.grouped({})
            errors, sizes = (overall.numerators(spec)[best][0] for spec in (BIAS, TOTAL_ERROR))
            self._bias = float(errors / sizes) if sizes > 0 else 0.0

    def interval(self, model: Hashable, ratio: float) -> Interval:
        if model == self._best:
            return Interval(low=0.0, high=0.0, p_value=1.0)
        if self._influence is None:
            return Interval()
        log_ratio = self._influence.log_ratio(model, self._best)
        prior = prior_of(self._earlier_scores, log_ratio, self.windows, self._bias)
        return skill_interval(ratio, log_ratio, self.windows, prior, self._n_rows)


def skill(scores: np.ndarray, baseline: np.ndarray) -> np.ndarray:
    """``1 - score / baseline``. NaN where the baseline is perfect and the model is not."""
    return np.where(scores == baseline, 0.0, 1 - scores / np.where(baseline > 0, baseline, np.nan))


def is_lower(scores: np.ndarray, others: np.ndarray) -> np.ndarray:
    """By more than rounding error."""
    return scores < others * (1 - 1e-12)


def _overall(table: ScoreTable, spec: MetricSpec) -> dict[Hashable, float]:
    """From a table of one group."""
    return {name: float(scores[0]) for name, scores in table.by_model(spec).items()}


def _nothing_scored(spec: MetricSpec) -> DataError:
    cause = (
        f"No row could be scored on {spec.label}. A row needs a forecast, an actual, and history in data up to its "
        "cutoff."
    )
    if (guarded := GUARDED + spec.metric.name) not in METRICS:
        return DataError(cause)
    return DataError(cause, Text("If the history is too short for a scale, pass ", Argument("metric", guarded), "."))


def _refuse_negative(scores: dict[Hashable, float], spec: MetricSpec) -> None:
    for name, score in scores.items():
        if score < 0:
            raise DataError(
                f"The {spec.label} of {name} is negative, so skill, a ratio, is undefined.",
                "Use a loss that is zero for a perfect forecast.",
            )


def _check_scale(setup: Setup, overall: ScoreTable) -> None:
    """Where the data lacks the actuals, only the baselines' forecasts can show that those are on another scale."""
    lineup = setup.lineup
    forecast_over_actual = {name: 1 + bias / 100 for name, bias in _overall(overall, BIAS).items()}
    near = {name for name, ratio in forecast_over_actual.items() if 1 / OTHER_SCALE < ratio < OTHER_SCALE}
    if lineup.to_run.names and near & set(lineup.user_models) and not near & set(lineup.to_run.names):
        raise DataError(
            f"The actuals in predictions are over {OTHER_SCALE} times too large or too small for the history in data.",
            "Give both the same scale. If they have it, extend data through the dates forecast.",
        )
