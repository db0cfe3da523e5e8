"""What a call needs of its data, wherever that is: to run a function on every part of it."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self, TypeVar

import pandas as pd

from ..backtesting.schedule import Schedule
from ..calendars.base import Calendar
from ..calendars.time_types import TimeType
from ..forecasts.alignment import Aligned, align
from ..forecasts.predictions import Predictions, read_predictions
from ..panel.metadata import Metadata
from ..panel.panel import Panel
from ..panel.schema import CUTOFF, Schema
from ..runtime.warning import Warnings

Result = TypeVar("Result")


@dataclass
class Partition:
    """Whole series: their data, if the call has any, and their predictions, if it has those."""

    schema: Schema
    time_type: TimeType | None
    data: Panel | None
    forecasts: pd.DataFrame | None
    _aligned: Aligned | None = None
    _schedule: Schedule | None = None

    @property
    def panel(self) -> Panel:
        assert self.data is not None
        return self.data

    @cached_property
    def predictions(self) -> Predictions:
        return read_predictions(self.forecasts, self.schema, self.time_type)

    def schedule(self, plan: Callable[[Panel], Schedule]) -> Schedule:
        """The call's one schedule, on which a pass may leave work for the next. That takes memory for each origin."""
        if self._schedule is None:
            self._schedule = replace(plan(self.panel), memos={})
        return self._schedule

    def aligned(self, calendar: Calendar | None) -> Aligned:
        if self._aligned is None:
            self._aligned = align(self.predictions, self.data, calendar)
        return self._aligned


class Backend(ABC):
    """A panel and predictions for it, in one part or many. Leaving its ``with`` block issues the warnings."""

    schema: Schema
    metadata: Metadata | None
    """None if the call has no data."""
    data_columns: list[Hashable]
    sample: Any = None
    """A pandas frame with the columns and dtypes of the predictions, if the call has those."""
    warnings: Warnings

    @abstractmethod
    def gather(self, work: Callable[[Partition], Result], columns: Sequence[Hashable] = ()) -> list[Result]:
        """Run ``work`` on every part, at least one. It reads ``columns`` of the data besides keys and target."""

    @abstractmethod
    def frame(self, work: Callable[[Partition, Warnings], pd.DataFrame], columns: Sequence[Hashable] = ()) -> Any:
        """The rows that ``work`` makes of each part, as the caller's kind of frame."""

    @abstractmethod
    def table(self, result: pd.DataFrame) -> Any:
        """A small result, as the caller expects it."""

    @property
    def season_length(self) -> int | None:
        return self.schema.season_length if self.metadata is None else self.metadata.season_length

    @property
    def other_columns(self) -> list[Hashable]:
        """Columns that are not a model's, unless the user says so."""
        return [*self.schema.ids, self.schema.time_col, self.schema.target_col, CUTOFF, *self.data_columns]

    @property
    def is_empty(self) -> bool:
        return self.metadata is not None and not self.metadata.rows

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        warnings, self.warnings = self.warnings, Warnings()
        if error is None:
            warnings.emit()
