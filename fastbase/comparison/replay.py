"""How sure a difference in score is when there are too few windows to tell: replay it in the history.

A model's difference from the best baseline is added to that baseline's forecasts in earlier windows. How much the
gain varies there shows what luck alone can do.
"""

from __future__ import annotations

import math
from collections.abc import Hashable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ..engine.backends.base import Backend, Partition
from ..engine.forecaster import Forecaster
from ..engine.learning import pooled
from ..engine.schedule import Chunk, Schedule
from ..engine.scoring.evaluation import Evaluation
from ..engine.scoring.groups import WINDOW, GroupBy
from ..engine.scoring.scorer import score
from ..engine.scoring.sources import ForecastSource
from ..models import Auto, default_models, history
from ..models.batch import Batch
from ..models.forecast import Forecast
from ..runtime.jit import Floats, Ints, Matrix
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
        opener = _Opener(plan, replace(baselines, models=tuple(models)), best, horizon)
        opener = replace(opener, rivals=pooled(backend, opener.rivals, lambda part: opener(part).schedule))
        own = len(evaluation.names)
        longer = replace(evaluation, names=[*evaluation.names, *opener.rivals.names], extra_specs=())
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


@dataclass(frozen=True)
class _Opener:
    plan: WithBaselines
    rivals: Forecaster
    """The best baseline, and then the simple ones."""
    best: int
    horizon: int

    def __call__(self, partition: Partition) -> _ReplaySource:
        return _ReplaySource(self, partition)


class _ReplaySource(ForecastSource):
    """The models of the comparison, and then the rivals. Each earlier window repeats one of the series' own.

    They end at its first cutoff or, on a short history, as late as its last. One that overlaps a window of its own
    then repeats a later one, so that the model's skill does not count as variance.
    """

    def __init__(self, opener: _Opener, partition: Partition) -> None:
        inner = self._inner = opener.plan(partition)
        self._opener, self.keys, self.time_type, self.cost = opener, inner.keys, inner.time_type, opener.rivals.cost
        aligned = inner.aligned
        scored = np.flatnonzero(aligned.scored & (aligned.stops > 0))
        available = np.bincount(inner.read.series[scored], minlength=len(self.keys))
        begins = offsets_of(available)[:-1]
        stops = np.append(aligned.stops[scored], 0)
        first, last = (stops[at] * (available > 0) for at in (begins, begins + available - 1))
        enough = math.ceil(LEAST_REPLAYS * opener.horizon * _KEPT / (_KEPT - 1))
        self._ends = ends = np.clip(enough, first, last)
        counts = np.clip((ends - np.maximum(ends // _KEPT, 2)) // opener.horizon, 0, REPLAYS)

        def locate(series: Ints, rank: Ints) -> Ints:
            return ends[series] - (counts[series] - rank) * opener.horizon

        self.schedule: Schedule = replace(inner.schedule, counts=counts, locate=locate)
        series = np.repeat(np.arange(len(counts)), counts)
        self._windows = ranges(-counts, counts)
        self._repeated = scored[begins[series] + self._windows % available[series]]

    def _rows(self, chunk: Chunk) -> Ints:
        """Those of the predictions that the chunk repeats."""
        return ranges(self._inner.read.offsets[self._repeated[chunk.origins]], np.diff(self.offsets(chunk)))

    def offsets(self, chunk: Chunk) -> Ints:
        offsets, origins = self._inner.read.offsets, self._repeated[chunk.origins]
        return offsets_of(offsets[origins + 1] - offsets[origins])

    def cutoffs(self, chunk: Chunk) -> Ints:
        return self._windows[chunk.origins]

    def scaled_by(self, chunk: Chunk) -> Batch:
        return replace(chunk.batch, stops=self._ends[chunk.origin_series])

    def steps(self, chunk: Chunk) -> Ints:
        return self._inner.aligned.steps[self._rows(chunk)]

    def actuals(self, chunk: Chunk) -> Floats:
        scored = np.isfinite(self._inner.row_actuals[self._rows(chunk)])
        return np.where(scored, history.actuals(chunk.batch)[self.places(chunk)], np.nan)

    def forecast(self, chunk: Chunk, out: Forecast) -> None:
        inner, own, best = self._inner, self._inner.n_models, self._opener.best
        whole = inner.schedule.chunk(chunk.series, 0, inner.schedule.counts[chunk.series])
        rows = inner.read.rows_of(whole.origins)
        made = Forecast.empty((own, rows.stop - rows.start), out.probabilities)
        inner.forecast(whole, made)
        made = made[:, self._rows(chunk) - rows.start]
        self.run(self._opener.rivals, chunk, out[own:])
        out.point[:own] = out.point[own] + made.point - np.nan_to_num(made.point[best])
        out.quantiles[:, :own] = out.quantiles[:, [own]] + made.quantiles - made.quantiles[:, [best]]

    def check(self, warnings: Warnings) -> None:
        """The comparison itself has done so."""

    def describing(self, name: Hashable) -> pd.Series:
        return self._inner.describing(name)
