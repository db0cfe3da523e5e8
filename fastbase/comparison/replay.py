"""How sure a difference in score is when there are too few windows to tell: replay it in the history.

A model's difference from the best baseline is added to that baseline's forecasts in earlier windows. How much the
gain varies there shows what luck alone can do.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ..engine.backends.base import Backend, Partition
from ..engine.forecaster import Forecaster
from ..engine.learning import Past
from ..engine.schedule import Chunk, Cost, ListedRows, Schedule
from ..engine.scoring.evaluation import Evaluation
from ..engine.scoring.groups import WINDOW, GroupBy
from ..engine.scoring.scorer import score
from ..engine.scoring.sources import Source, by_row
from ..engine.wrappers import ByRow, Wrapper, predicted
from ..models import Auto, default_models, history
from ..models.forecast import Forecast
from ..runtime.caching import shared
from ..runtime.jit import Ints, Matrix
from ..runtime.sums import offsets_of, ranges
from ..runtime.warning import Warnings
from .diebold_mariano import THIN, Interval
from .source import WithBaselines

REPLAYS, LEAST_REPLAYS = 12, 4
"""The most and the fewest earlier windows."""

_KEPT = 4
"""No replay starts in the first quarter of a history, where the baselines know too little."""


@dataclass(frozen=True)
class Replay:
    """What the earlier windows showed."""

    gains: Matrix
    """By model and window: its score less the best baseline's, as a share of the latter's usual score."""
    between_baselines: float
    """The variance of the log ratio of two close baselines' scores. It is what real models' skill varies by."""

    @classmethod
    def of(
        cls, backend: Backend, plan: WithBaselines, evaluation: Evaluation, best: int, best_score: float, horizon: int,
        rows: float,
    ) -> Replay | None:  # fmt: skip
        """None if the history is too short. ``rows`` are those of one of the model's own windows."""
        baselines, columns = plan.baselines, len(plan.columns.names)
        # What a column would have forecast earlier is unknown.
        stand_in = baselines.models[best - columns] if best >= columns else Auto()
        models = [
            each.for_season(baselines.season_length, backend.long_season)
            for each in (stand_in, *default_models(baselines.season_length))
        ]
        rivals = replace(baselines, models=tuple(models))
        forecasters = rivals.forecasters(Past.of(backend, lambda part: _earlier_windows(plan, horizon, part)[0]))
        opener = partial(_replayed, plan, horizon, best, [ByRow(each) for each in forecasters], rivals.cost)
        own = len(evaluation.names)
        longer = replace(evaluation, names=[*evaluation.names, *rivals.names], extra_specs=())
        [table] = score(backend, longer, opener, [GroupBy((WINDOW,))], warn=False)
        scores = table.scores(evaluation.specs[0])[:, table.sums.rows > THIN * rows]
        if scores.shape[1] < LEAST_REPLAYS or not scores[own].mean() > 0:
            return None
        with np.errstate(all="ignore"):
            ratios = np.log(scores[own + 1 :] / scores[own])
        ratios = ratios[np.isfinite(ratios).all(axis=1) & (np.abs(ratios) > 1e-9).any(axis=1)]
        closest = float(ratios[np.abs(ratios.mean(axis=1)).argmin()].var(ddof=1)) if len(ratios) else 0.0
        return cls((scores[:own] - scores[own]) / min(scores[own].mean(), best_score), closest)

    def test(self, model: int, ratio: float, windows: float, between_windows: float, between_series: float) -> Interval:
        """The history's variance of one window counts, or that of the model's own if it is larger."""
        # That between baselines is relative, so it is less for a model with under half the error.
        of_history = float(self.gains[model].var(ddof=1)) + self.between_baselines * min(2 * ratio, 1)
        of_one = max(of_history, between_windows)
        return Interval.around(ratio, math.sqrt(of_one / windows + between_series), self.gains.shape[1] - 1)


def _earlier_windows(plan: WithBaselines, horizon: int, partition: Partition) -> tuple[Schedule, Ints, Ints, Ints]:
    """Their schedule; by series, where they end; by origin, its window; and by row, that of the predictions it repeats.

    They end at a series' first cutoff or, on a short history, as late as its last. Each repeats one of the series' own
    windows, and one that overlaps such a window repeats a later one, so that the model's skill is no variance.
    """
    aligned = partition.aligned(plan.calendar)
    read, scored = aligned.predictions, np.flatnonzero(aligned.scored & (aligned.stops > 0))
    available = np.bincount(read.series[scored], minlength=len(aligned.starts))
    begins = offsets_of(available)[:-1]
    stops = np.append(aligned.stops[scored], 0)
    first, last = (stops[at] * (available > 0) for at in (begins, begins + available - 1))
    ends = np.clip(math.ceil(LEAST_REPLAYS * horizon * _KEPT / (_KEPT - 1)), first, last)
    counts = np.clip((ends - np.maximum(ends // _KEPT, 2)) // horizon, 0, REPLAYS)

    def locate(series: Ints, rank: Ints) -> Ints:
        return ends[series] - (counts[series] - rank) * horizon

    series, windows = np.repeat(np.arange(len(counts)), counts), ranges(-counts, counts)
    repeated = scored[begins[series] + windows % available[series]]
    sizes = np.diff(read.offsets)[repeated]
    rows = ranges(read.offsets[repeated], sizes)
    listed = ListedRows(offsets_of(sizes), aligned.steps[rows])
    return replace(plan.schedule(partition), counts=counts, locate=locate, listed=listed), ends, windows, rows


def _replayed(
    plan: WithBaselines, horizon: int, best: int, rivals: Sequence[Forecaster], cost: Cost, partition: Partition
) -> Source:
    """The models of the comparison in earlier windows, and then the rivals: the best baseline and the simple ones."""
    source, (schedule, ends, windows, rows) = plan(partition), _earlier_windows(plan, horizon, partition)
    assert source.actuals is not None
    scored, actuals = np.isfinite(source.actuals), np.empty(len(rows))

    def look_up(chunk: Chunk) -> None:
        found = history.actuals(chunk.batch)
        found = found.ravel() if chunk.places is None else found[chunk.places]
        actuals[chunk.rows] = np.where(scored[rows[chunk.rows]], found, np.nan)

    schedule.each(look_up, Cost(reads=False))
    repeats = _Repeats(source, rows)
    models = [_Difference(repeats, i, best, rivals[0]) for i in range(len(source.forecasters))]
    return Source(
        source.keys, source.time_type, schedule, [*models, _Shared(rivals[0]), *rivals[1:]], cost, source.panel,
        Warnings(), actuals=actuals, cutoffs=windows, scale_stops=ends,
    )  # fmt: skip


@dataclass(frozen=True, eq=False)
class _Repeats:
    source: Source
    rows: Ints


@shared
def _repeated(chunk: Chunk, repeats: _Repeats, probabilities: tuple[float, ...]) -> Forecast:
    """By model and row of the chunk: the forecast in the comparison's own windows that it repeats."""
    schedule = repeats.source.schedule
    whole = schedule.chunk(chunk.series, 0, schedule.counts[chunk.series])
    return by_row(repeats.source.forecasters, whole, probabilities)[:, repeats.rows[chunk.rows] - whole.rows.start]


class _Shared(Wrapper):
    def predict(self, chunk: Chunk, out: Forecast) -> None:
        out[:] = predicted(chunk, self.inner, out.point.shape)


@dataclass(frozen=True, eq=False)
class _Difference(Forecaster):
    """A model's difference from the best baseline, added to that baseline's earlier forecast."""

    repeats: _Repeats
    model: int
    best: int
    baseline: Forecaster

    def predict(self, chunk: Chunk, out: Forecast) -> None:
        made, earlier = (
            _repeated(chunk, self.repeats, out.probabilities),
            predicted(chunk, self.baseline, out.point.shape),
        )
        out.point[:] = earlier.point + made.point[self.model] - np.nan_to_num(made.point[self.best])
        out.quantiles[:] = earlier.quantiles + made.quantiles[:, self.model] - made.quantiles[:, self.best]
