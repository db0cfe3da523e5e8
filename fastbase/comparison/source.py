"""A user's predictions, with the baselines beside them at the same origins."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..engine.backends.base import Backend, Partition
from ..engine.forecaster import Forecaster
from ..engine.known.inputs import Known
from ..engine.learning import Past
from ..engine.model_set import ModelSet
from ..engine.origins import of_predictions
from ..engine.schedule import Chunk, Schedule
from ..engine.scoring.sources import Source, UserColumns
from ..engine.wrappers import ByRow, RunningTotals, Wrapper, predicted
from ..frames.model_columns import ModelColumns
from ..frames.time.calendars import Calendar
from ..models.forecast import Forecast


@dataclass(frozen=True)
class WithBaselines:
    """Opens a partition. The models are the user's own, then the columns that are baselines, then ``baselines``."""

    calendar: Calendar
    columns: ModelColumns
    own: int
    """How many of the columns are the user's own models."""
    baselines: ModelSet
    """Its fallback fills the gaps of every baseline."""
    steps: tuple[int, int]
    """The first and the last that is scored."""
    known: Known | None
    members: Sequence[Forecaster] = ()
    """Those of ``baselines``, once they have learned."""

    @property
    def baseline_columns(self) -> list[Hashable]:
        return self.columns.names[self.own :]

    def schedule(self, partition: Partition) -> Schedule:
        return of_predictions(partition.aligned(self.calendar), self.steps)

    def learned(self, backend: Backend) -> WithBaselines:
        past = Past.of(backend, self.schedule, self.known)
        return replace(self, members=self.baselines.with_quantiles(self.baselines.learned(past), past))

    def answers(self, partition: Partition, model: Hashable) -> np.ndarray:
        """The rows on which one of the columns' models has all that is scored."""
        return UserColumns.of(partition.predictions, self.columns, model).answers(
            self.baselines.quantiles.probabilities
        )

    def __call__(self, partition: Partition) -> Source:
        source = Source.of_predictions(partition, self.calendar, self.columns, self.known)
        spare = ByRow(RunningTotals(self.members[-1]) if self.baselines.cumulative else self.members[-1])
        completed = [
            _Completed(each, spare, name in self.columns.points)
            for name, each in zip(self.baseline_columns, source.forecasters[self.own :], strict=True)
        ]
        run = map(ByRow, self.baselines.wrapped(list(self.members)))
        return replace(
            source, schedule=self.schedule(partition), forecasters=[*source.forecasters[: self.own], *completed, *run],
            cost=self.baselines.cost, actuals=partition.aligned(self.calendar).best_actuals,
            probabilities=self.baselines.quantiles.probabilities,
        )  # fmt: skip


@dataclass(frozen=True, eq=False)
class _Completed(Wrapper):
    """A baseline's columns. A row that lacks any of them is taken whole from the fallback."""

    fallback: Forecaster
    has_point: bool

    def predict(self, chunk: Chunk, out: Forecast) -> None:
        self.inner.predict(chunk, out)
        gaps = (~np.isfinite(out.point) & self.has_point) | ~np.isfinite(out.quantiles).all(axis=0)
        if gaps.any():
            out[gaps] = predicted(chunk, self.fallback, gaps.shape)[gaps]
