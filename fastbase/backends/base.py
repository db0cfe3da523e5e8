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
from ..calendars.time_types import Clock
from ..forecasts.alignment import Aligned, align
from ..forecasts.predictions import Predictions, read_predictions
from ..panel.metadata import Setting
from ..panel.panel import Panel
from ..panel.schema import CUTOFF, Layout
from ..runtime.errors import Notes

Result = TypeVar("Result")


@dataclass
class Part:
    """Whole series: their data, if the call has any, and their predictions, if it has those."""

    layout: Layout
    clock: Clock | None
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
        return read_predictions(self.forecasts, self.layout, self.clock)

    def schedule(self, plan: Callable[[Panel], Schedule]) -> Schedule:
        """The call's one schedule, on which a pass may leave work for the next. That takes memory for each origin."""
        if self._schedule is None:
            self._schedule = replace(plan(self.panel), memos={})
        return self._schedule

    def aligned(self, calendar: Calendar | None) -> Aligned:
        if self._aligned is None:
            self._aligned = align(self.predictions, self.data, calendar)
        return self._aligned


class Source(ABC):
    """A panel and predictions for it, in one part or many. Leaving its ``with`` block issues the warnings."""

    layout: Layout
    setting: Setting | None
    """None if the call has no data."""
    data_columns: list[Hashable]
    sample: Any = None
    """A pandas frame with the columns and dtypes of the predictions, if the call has those."""
    notes: Notes

    @abstractmethod
    def gather(self, work: Callable[[Part], Result], columns: Sequence[Hashable] = ()) -> list[Result]:
        """Run ``work`` on every part, at least one. It reads ``columns`` of the data besides keys and target."""

    @abstractmethod
    def frame(self, work: Callable[[Part, Notes], pd.DataFrame], columns: Sequence[Hashable] = ()) -> Any:
        """The rows that ``work`` makes of each part, as the caller's kind of frame."""

    @abstractmethod
    def table(self, result: pd.DataFrame) -> Any:
        """A small result, as the caller expects it."""

    @property
    def season_length(self) -> int | None:
        return self.layout.season_length if self.setting is None else self.setting.season_length

    @property
    def other_columns(self) -> list[Hashable]:
        """Columns that are not a model's, unless the user says so."""
        return [*self.layout.ids, self.layout.time_col, self.layout.target_col, CUTOFF, *self.data_columns]

    @property
    def is_empty(self) -> bool:
        return self.setting is not None and not self.setting.rows

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        notes, self.notes = self.notes, Notes()
        if error is None:
            notes.emit()
