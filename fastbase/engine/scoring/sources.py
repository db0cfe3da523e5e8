"""Where the rows to score come from: a backtest run on the spot, or a user's predictions."""

from __future__ import annotations

import threading
from abc import ABC, abstractmethod
from collections.abc import Hashable
from dataclasses import replace

import numpy as np
import pandas as pd

from ...frames.columns import take
from ...frames.descriptors import describing
from ...frames.keys import Keys
from ...frames.model_columns import ModelColumns
from ...frames.panel import Panel
from ...frames.predictions import Aligned
from ...frames.ranking import number_rows
from ...frames.schema import CUTOFF, column, has_column
from ...frames.time.time_types import TimeType
from ...models import history
from ...models.batch import Batch
from ...models.forecast import Forecast
from ...runtime.errors import Argument, DataError, Text
from ...runtime.jit import Floats, Ints
from ...runtime.scans import first_infinite
from ...runtime.warning import Warnings
from ..backends.base import Partition
from ..forecaster import Forecaster
from ..origins import BacktestOrigins, of_predictions
from ..schedule import Chunk, Cost, Schedule

NOT_IN_DATA = "predictions has {count} rows for {series} that data lacks, so nothing is known of their history."
INSIDE_PERIODS = Text(
    "{count} cutoffs of {series} fall inside a period, all of which counts as known. If they are the days on which "
    "the forecasts were made, pass ",
    Argument("made_on", CUTOFF),
    ".",
)


class ForecastSource(ABC):
    """One partition's forecasts, chunk by chunk. Rows are in order of series, cutoff and step."""

    keys: Keys
    time_type: TimeType
    schedule: Schedule
    cost: Cost

    @abstractmethod
    def offsets(self, chunk: Chunk) -> Ints:
        """Where each origin's rows begin."""

    @abstractmethod
    def cutoffs(self, chunk: Chunk) -> Ints:
        """Each origin's cutoff, as an integer timestamp (a tick)."""

    def windows(self, chunk: Chunk) -> Ints:
        """Each origin's window, as a number that grows with time."""
        return self.cutoffs(chunk)

    def scaled_by(self, chunk: Chunk) -> Batch:
        """The histories that give each origin its scale."""
        return chunk.batch

    @abstractmethod
    def steps(self, chunk: Chunk) -> Ints:
        """By row: periods after the cutoff."""

    @abstractmethod
    def actuals(self, chunk: Chunk) -> Floats: ...

    @abstractmethod
    def forecast(self, chunk: Chunk, out: Forecast) -> None:
        """Write ``out[model, row]``."""

    def run(self, forecaster: Forecaster, chunk: Chunk, out: Forecast) -> None:
        """Write what some other models forecast for the same rows."""
        batch, models, (origins, steps) = chunk.batch, len(forecaster.models), self.places(chunk)
        if len(steps) == len(batch) * batch.h and (steps >= 0).all():  # Every origin has every step.
            forecaster.predict(chunk, out.reshape(models, len(batch), batch.h))
            return
        every_step = Forecast.empty((models, len(batch), batch.h), out.probabilities)
        forecaster.predict(chunk, every_step)
        out[:] = every_step[:, origins, steps]
        out.point[:, steps < 0] = out.quantiles[:, :, steps < 0] = np.nan

    def places(self, chunk: Chunk) -> tuple[Ints, Ints]:
        """By row: its origin in the chunk's batch, and its place among the batch's steps, or -1."""
        origins = np.repeat(np.arange(len(chunk.batch)), np.diff(self.offsets(chunk)))
        steps = self.steps(chunk) - chunk.batch.lead - 1
        return origins, np.where((steps >= 0) & (steps < chunk.batch.h), steps, -1)

    @abstractmethod
    def describing(self, name: Hashable) -> pd.Series:
        """A column's one value for each series."""

    def has_by_row(self, name: Hashable) -> bool:
        """Whether a column may vary within a series."""
        return name == self.time_type.name

    def row_keys(self, chunk: Chunk, names: tuple[Hashable, ...]) -> Ints:
        """By row: a number that stands for its values in such columns. Here that is the time's tick."""
        assert chunk.timeline is not None
        batch = chunk.batch
        return chunk.timeline.ticks(chunk.origin_series, batch.stops + batch.lead, batch.h)

    def row_labels(self, keys: Ints, names: tuple[Hashable, ...]) -> dict[Hashable, pd.Series]:
        """The reverse of ``row_keys``."""
        return {self.time_type.name: self.time_type.column(keys)}

    @abstractmethod
    def check(self, warnings: Warnings) -> None:
        """Refuse what cannot be scored, and record what is left out."""


def _from_data(panel: Panel | None, name: Hashable) -> pd.Series:
    source = None if panel is None else panel.source
    assert source is not None, "the column was checked to be there"
    return describing(source.frame, source.groups, name)


class BacktestSource(ForecastSource):
    def __init__(self, panel: Panel, origins: BacktestOrigins, forecaster: Forecaster) -> None:
        self.panel, self.origins, self.forecaster = panel, origins, forecaster
        self.keys, self.time_type = panel.keys, panel.metadata.time_type
        self.schedule, self.cost = origins.schedule(panel), forecaster.cost

    def offsets(self, chunk: Chunk) -> Ints:
        return np.arange(len(chunk.batch) + 1) * chunk.batch.h

    def cutoffs(self, chunk: Chunk) -> Ints:
        return self.panel.timeline.ticks(chunk.origin_series, chunk.batch.stops - 1)

    def steps(self, chunk: Chunk) -> Ints:
        return np.tile(np.arange(chunk.batch.h) + chunk.batch.lead + 1, len(chunk.batch))

    def actuals(self, chunk: Chunk) -> Floats:
        return history.actuals(chunk.batch, self.forecaster.cumulative).ravel()

    def forecast(self, chunk: Chunk, out: Forecast) -> None:
        self.run(self.forecaster, chunk, out)

    def run(self, forecaster: Forecaster, chunk: Chunk, out: Forecast) -> None:
        every_step = out.reshape(len(forecaster.models), len(chunk.batch), chunk.batch.h)
        replace(forecaster, cumulative=self.forecaster.cumulative).predict(chunk, every_step)

    def describing(self, name: Hashable) -> pd.Series:
        return _from_data(self.panel, name)

    def check(self, warnings: Warnings) -> None:
        self.origins.warn_of_short_series(self.panel, self.schedule, warnings)


class PredictionsSource(ForecastSource):
    """The models in ``columns``."""

    def __init__(self, aligned: Aligned, partition: Partition, columns: ModelColumns) -> None:
        self.aligned, self.panel, self.columns = aligned, partition.data, columns
        read = self.read = aligned.predictions
        self.keys, self.time_type = read.groups.keys, read.time_type
        self.schedule = of_predictions(aligned, (1, aligned.last_step))
        self.cost = Cost()
        self.row_actuals = aligned.actuals if read.actuals is None else read.actuals
        self.numbers = {name: read.numbers(name) for name in columns.columns}
        self._by_row: dict[tuple[Hashable, ...], tuple[dict[Hashable, pd.Series], Ints]] = {}
        self._lock = threading.Lock()

    @property
    def n_models(self) -> int:
        return len(self.columns.names)

    @property
    def probabilities(self) -> tuple[float, ...]:
        """Those of the quantiles that it can give."""
        return self.columns.probabilities

    def offsets(self, chunk: Chunk) -> Ints:
        offsets = self.read.offsets[chunk.origins.start : chunk.origins.stop + 1]
        return offsets - offsets[0]

    def cutoffs(self, chunk: Chunk) -> Ints:
        assert self.aligned.cutoffs is not None, "the column was checked to be there"
        return self.aligned.cutoffs[chunk.origins]

    def steps(self, chunk: Chunk) -> Ints:
        return self.aligned.steps[self.read.rows_of(chunk.origins)]

    def actuals(self, chunk: Chunk) -> Floats:
        return self.row_actuals[self.read.rows_of(chunk.origins)]

    def forecast(self, chunk: Chunk, out: Forecast) -> None:
        at = self.read.positions(self.read.rows_of(chunk.origins))
        for i, model in enumerate(self.columns.names):
            name = self.columns.points.get(model)
            out.point[i] = np.nan if name is None else self.numbers[name][at]
            for p in out.probabilities:
                name = self.columns.quantiles.get((model, p))
                out.quantile(p)[i] = np.nan if name is None else self.numbers[name][at]

    def answers(self, model: Hashable, probabilities: tuple[float, ...]) -> np.ndarray:
        """Which rows have these quantiles of the model, and its point forecast unless it is scored without one."""
        names = [self.columns.quantiles.get((model, p)) for p in probabilities]
        if model in self.columns.points or not probabilities:
            names.append(self.columns.points.get(model))
        if None in names:
            return np.zeros(len(self.read.ticks), dtype=bool)
        return np.logical_and.reduce([np.isfinite(self.numbers[name][self.read.rows]) for name in names])

    def has_by_row(self, name: Hashable) -> bool:
        return super().has_by_row(name) or has_column(self.read.frame, name)

    def _numbered(self, names: tuple[Hashable, ...]) -> tuple[dict[Hashable, pd.Series], Ints]:
        """The distinct rows of some columns, and the place of each row among them."""
        with self._lock:
            if names not in self._by_row:
                read, rows = self.read, np.arange(len(self.read.frame))[self.read.rows]
                columns = {
                    name: read.time_type.column(read.ticks) if name == read.schema.time_col
                    else take(column(read.frame, name, "by"), rows)
                    for name in names
                }  # fmt: skip
                numbers, examples = number_rows(list(columns.values()))
                self._by_row[names] = {name: take(values, examples) for name, values in columns.items()}, numbers
            return self._by_row[names]

    def row_keys(self, chunk: Chunk, names: tuple[Hashable, ...]) -> Ints:
        return self._numbered(names)[1][self.read.rows_of(chunk.origins)]

    def row_labels(self, keys: Ints, names: tuple[Hashable, ...]) -> dict[Hashable, pd.Series]:
        return {name: take(values, keys) for name, values in self._numbered(names)[0].items()}

    def describing(self, name: Hashable) -> pd.Series:
        if has_column(self.read.frame, name):
            return describing(self.read.frame, self.read.groups, name, nulls=True)
        values, in_data = _from_data(self.panel, name), self.aligned.in_data
        return take(values, in_data) if (in_data >= 0).all() else values.reindex(in_data).reset_index(drop=True)

    def check(self, warnings: Warnings) -> None:
        if self.read.actuals is not None and (row := first_infinite(self.read.actuals)) >= 0:
            cause = f"Column {self.read.schema.target_col!r} is infinite at {self.read.place(row)}."
            raise DataError(cause, "Replace it, or make it NaN.")
        if self.panel is not None:
            groups = self.read.groups
            warnings.count(NOT_IN_DATA, (groups.ends - groups.starts) * (self.aligned.in_data < 0), self.keys.labeller)
        warnings.count(INSIDE_PERIODS, self.aligned.cutoffs_inside_periods(), self.keys.labeller)
