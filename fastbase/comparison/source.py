"""A user's predictions, with the baselines beside them at the same origins."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, replace

import numpy as np

from ..engine.backends.base import Partition
from ..engine.forecaster import Forecaster
from ..engine.origins import of_predictions
from ..engine.schedule import Chunk, Schedule
from ..engine.scoring.sources import PredictionsSource
from ..frames.model_columns import ModelColumns
from ..frames.time.calendars import Calendar
from ..models.forecast import Forecast
from ..runtime.jit import Ints
from .design import CutoffAlignment, window_labels


@dataclass(frozen=True)
class WithBaselines:
    """Opens a partition. The models are the user's own, then the columns that are baselines, then ``baselines``."""

    calendar: Calendar
    columns: ModelColumns
    own: int
    """How many of the columns are the user's own models."""
    baselines: Forecaster
    """Its fallback fills the gaps of every baseline."""
    step_range: tuple[int, int]
    alignment: CutoffAlignment
    rows_of: Hashable | None = None
    """A baseline's column, if only the rows that it has are to count."""
    without_history: bool = False
    """Whether rows before a series' first observation count, on which the baselines then forecast zero."""

    @property
    def baseline_columns(self) -> list[Hashable]:
        return self.columns.names[self.own :]

    def schedule(self, partition: Partition) -> Schedule:
        return of_predictions(partition.aligned(self.calendar), self.step_range)

    def __call__(self, partition: Partition) -> ComparedSource:
        return ComparedSource(self, partition)


class ComparedSource(PredictionsSource):
    def __init__(self, plan: WithBaselines, partition: Partition) -> None:
        super().__init__(partition.aligned(plan.calendar), partition, plan.columns)
        self.plan, self.schedule, self.cost = plan, plan.schedule(partition), plan.baselines.cost
        self.row_actuals = self.aligned.best_actuals
        if plan.rows_of is not None:
            self.row_actuals = np.where(self.answers(plan.rows_of, self.probabilities), self.row_actuals, np.nan)
        self._windows = window_labels(self.aligned, partition.panel, plan.alignment)

    @property
    def n_models(self) -> int:
        return len(self.columns.names) + len(self.plan.baselines.models)

    @property
    def probabilities(self) -> tuple[float, ...]:
        return self.plan.baselines.probabilities

    def windows(self, chunk: Chunk) -> Ints:
        return self._windows[chunk.origins]

    def forecast(self, chunk: Chunk, out: Forecast) -> None:
        super().forecast(chunk, out)
        baselines, columns = self.plan.baselines, len(self.columns.names)
        self.run(baselines, chunk, out[columns:])
        given = out[self.plan.own : columns]
        has_point = np.array([name in self.columns.points for name in self.plan.baseline_columns], dtype=bool)
        gaps = (~np.isfinite(given.point) & has_point[:, None]) | ~np.isfinite(given.quantiles).all(axis=0)
        if gaps.any():
            spare, (models, rows) = Forecast.empty((1, gaps.shape[1]), out.probabilities), np.nonzero(gaps)
            last = replace(baselines, models=baselines.members[-1:], calibrations=baselines.calibrations[-1:])
            self.run(replace(last, fallback=None), chunk, spare)
            given[models, rows] = spare[0, rows]
        if self.plan.without_history:
            new = np.repeat(self.aligned.before_history[chunk.origins], np.diff(self.offsets(chunk)))
            for values in (out.point[self.plan.own :], out.quantiles[:, self.plan.own :]):
                values[np.isnan(values) & new] = 0.0
