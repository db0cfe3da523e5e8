"""Which test gives the intervals of skill in one contest."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from ..backends.base import Backend
from ..metrics.base import MetricSpec
from ..metrics.point import PBIAS, WAPE
from ..panel.schema import CUTOFF
from ..runtime.jit import Floats, Ints
from ..scoring.groups import WINDOW
from ..scoring.table import ScoreTable
from .design import CutoffAlignment
from .diebold_mariano import DieboldMariano, Interval, shares_shocks, variance_between
from .replay import Replay
from .setup import Setup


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
