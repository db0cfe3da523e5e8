"""The two origins of rows to score: a backtest run on the spot, and a user's predictions."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..backtesting.forecaster import Forecaster
from ..backtesting.origins import Windows
from ..backtesting.schedule import Chunk, Cost, Schedule
from ..calendars.time_types import TimeType
from ..columns.selection import take
from ..forecasts.alignment import Aligned
from ..forecasts.predictions import ModelColumns
from ..models import Model, history
from ..models.walks import Batch
from ..panel.descriptors import describing
from ..panel.keys import Keys
from ..panel.panel import Panel
from ..panel.schema import has_column
from ..runtime.errors import DataError
from ..runtime.jit import Ints
from ..runtime.warning import Warnings
from .scorer import Block

NOT_IN_DATA = "predictions has {count} rows for {series} that data lacks, so nothing is known of their history."


@dataclass(frozen=True)
class Needs:
    """What scoring asks of each block, so that nothing else is worked out."""

    levels: tuple[float, ...]
    powers: set[int]
    season_length: int
    cutoffs: bool
    steps: bool
    reference: Model | None
    """A last model, run on the whole history, to which a metric is relative."""

    def scales(self, batch: Batch) -> dict[int, np.ndarray]:
        return {power: history.scales(batch, self.season_length, power) for power in self.powers}


class Feed(ABC):
    """One part's rows, block by block."""

    keys: Keys
    time_type: TimeType
    schedule: Schedule
    cost: Cost

    @abstractmethod
    def block(self, piece: Chunk, needs: Needs) -> Block: ...

    @abstractmethod
    def describing(self, name: Hashable) -> pd.Series:
        """A column's value for each series."""

    @abstractmethod
    def note(self, warnings: Warnings) -> None:
        """Record what is left out before scoring begins."""


def _with_scoring(cost: Cost) -> Cost:
    """Scoring passes over each row several times. Smaller blocks keep those in cache, and memory flat."""
    return Cost(cost.passes, 4 * cost.rows)


def _from_data(panel: Panel | None, name: Hashable) -> pd.Series:
    source = None if panel is None else panel.source
    assert source is not None, "the column was checked to be there"
    return describing(*source, name)


class BacktestFeed(Feed):
    def __init__(self, panel: Panel, windows: Windows, forecaster: Forecaster) -> None:
        self.panel, self.windows, self.forecaster = panel, windows, forecaster
        self.keys, self.time_type = panel.keys, panel.metadata.time_type
        self.schedule, self.cost = windows.schedule(panel), _with_scoring(forecaster.cost)

    def block(self, piece: Chunk, needs: Needs) -> Block:
        batch, models = piece.batch, len(self.forecaster.models)
        out = np.empty((self.forecaster.layers, models + (needs.reference is not None), len(batch), batch.h))
        self.forecaster.predict(batch, out[:, :models])
        if needs.reference is not None:
            out[:, -1] = needs.reference.points(batch)
        return Block(
            piece.owners,
            self.panel.timeline.ticks(piece.owners, batch.stops - 1) if needs.cutoffs else None,
            np.arange(len(batch) + 1) * batch.h,
            np.tile(np.arange(batch.h) + batch.lead + 1, len(batch)) if needs.steps else None,
            history.actuals(batch).ravel(),
            out.reshape(*out.shape[:2], len(batch) * batch.h),
            needs.scales(batch),
        )

    def describing(self, name: Hashable) -> pd.Series:
        return _from_data(self.panel, name)

    def note(self, warnings: Warnings) -> None:
        self.windows.note_short(self.panel, self.schedule, warnings)


@dataclass(frozen=True)
class Rivals:
    """Baselines to run beside a user's models, from step ``reach[0]`` to step ``reach[1]``."""

    forecaster: Forecaster
    reach: tuple[int, int]


class PredictionsFeed(Feed):
    def __init__(
        self, aligned: Aligned, panel: Panel | None, target: Hashable, columns: ModelColumns,
        rivals: Rivals | None = None, windows: Ints | None = None,
    ) -> None:  # fmt: skip
        self.aligned, self.panel, self.columns, self.rivals = aligned, panel, columns, rivals
        read = self.read = aligned.predictions
        self.keys, self.time_type = read.groups.keys, read.time_type
        reach = (int(aligned.steps.min(initial=1)), int(aligned.steps.max(initial=1)))
        if aligned.timeline is None:
            reach = (1, int(np.diff(read.bounds).max(initial=1)))
        self.schedule = aligned.schedule(reach if rivals is None else rivals.reach, windows)
        self.cost = _with_scoring(Cost() if rivals is None else rivals.forecaster.cost)
        self.target = read.numbers(target) if has_column(read.frame, target) else None
        if self.target is not None and (infinite := np.flatnonzero(np.isinf(self.target[read.rows]))).size:
            raise DataError(f"Column {target!r} is infinite at {read.place(infinite[0])}. Replace it, or make it NaN.")
        self._numbers: dict[Hashable, np.ndarray] = {name: read.numbers(name) for name in columns.names}
        self._numbers |= {name: read.numbers(name) for pair in columns.bounds.values() for name in pair}

    def block(self, piece: Chunk, needs: Needs) -> Block:
        batch, aligned = piece.batch, self.aligned
        bounds = self.read.bounds[piece.origins.start : piece.origins.stop + 1]
        rows = slice(int(bounds[0]), int(bounds[-1]))
        at, steps, own = self.read.positions(rows), aligned.steps[rows], len(self.columns.names)
        rivals = () if self.rivals is None else self.rivals.forecaster.models
        out = np.empty((1 + 2 * len(needs.levels), own + len(rivals) + (needs.reference is not None), len(steps)))
        for i, model in enumerate(self.columns.names):
            pairs = [self.columns.bounds.get((model, level), (None, None)) for level in needs.levels]
            for layer, name in enumerate([model, *(name for pair in pairs for name in pair)]):
                out[layer, i] = np.nan if name is None else self._numbers[name][at]
        if rivals or needs.reference is not None:
            cells = np.repeat(np.arange(len(batch)) * batch.h, np.diff(bounds)) + steps - batch.lead - 1
            if self.rivals is not None:
                grid = np.empty((len(out), len(rivals), len(batch), batch.h))
                self.rivals.forecaster.predict(batch, grid)
                flat = grid.reshape(len(out), len(rivals), -1 if len(batch) else 0)
                out[:, own : own + len(rivals)] = flat if len(cells) == flat.shape[2] else flat[:, :, cells]
            if needs.reference is not None:
                out[:, -1] = needs.reference.points(batch).ravel()[cells]
        cutoffs = aligned.cutoffs if needs.cutoffs else None
        return Block(
            piece.owners,
            None if cutoffs is None else cutoffs[piece.origins],
            bounds - bounds[0],
            steps,
            self._actuals(piece.origins, at),
            out,
            needs.scales(batch),
        )

    def _actuals(self, origins: slice, at: Ints | slice) -> np.ndarray:
        if self.target is None:
            return self.aligned.actuals(origins)
        given = self.target[at]
        # In a contest, blanking an actual must not hide a row that the data has.
        blank = self.rivals is not None and np.isnan(given).any()
        return np.where(np.isnan(given), self.aligned.actuals(origins), given) if blank else given

    def answers(self, model: Hashable, levels: tuple[float, ...]) -> np.ndarray:
        """Which rows have the model's forecast, and its bounds at these levels."""
        bounds = [name for level in levels for name in self.columns.bounds.get((model, level), ())]
        return np.logical_and.reduce([np.isfinite(self._numbers[name][self.read.rows]) for name in (model, *bounds)])

    def describing(self, name: Hashable) -> pd.Series:
        if has_column(self.read.frame, name):
            return describing(self.read.frame, self.read.groups, name)
        values = _from_data(self.panel, name)
        known = self.aligned.in_data >= 0
        return (
            take(values, self.aligned.in_data)
            if known.all()
            else values.reindex(self.aligned.in_data).reset_index(drop=True)
        )

    def note(self, warnings: Warnings) -> None:
        if self.panel is not None:
            groups = self.read.groups
            warnings.count(NOT_IN_DATA, (groups.ends - groups.starts) * (self.aligned.in_data < 0), self.keys.labeller)
