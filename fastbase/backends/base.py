"""What a call needs of its data, wherever that is: to run a function on each partition."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any, Self, TypeVar

import numpy as np
import pandas as pd

from ..calendars.base import BusinessDays, Calendar
from ..calendars.opening import OpeningHours
from ..calendars.time_types import TimeType
from ..columns.selection import take_rows
from ..forecasts.alignment import Aligned, align
from ..forecasts.predictions import Predictions, read_predictions
from ..models.base import Model
from ..panel.metadata import Metadata
from ..panel.panel import Panel
from ..panel.schema import CUTOFF, STEP, Schema, has_column
from ..runtime.caching import cached_property
from ..runtime.scans import Census
from ..runtime.warning import Warnings

Result = TypeVar("Result")


@dataclass
class Partition:
    """Some whole series: their data, if the call has any, and their predictions, if it has those."""

    schema: Schema
    time_type: TimeType | None
    data: Panel | None
    predictions_frame: pd.DataFrame | None
    _aligned: Aligned | None = None

    @property
    def panel(self) -> Panel:
        assert self.data is not None
        return self.data

    @cached_property
    def predictions(self) -> Predictions:
        read = read_predictions(self.predictions_frame, self.schema, self.time_type)
        calendar = None if self.data is None else self.data.metadata.calendar
        if isinstance(calendar, BusinessDays | OpeningHours):
            # Other libraries forecast closed times too. Such rows can have no actual, and so change no score.
            closed = ~calendar.admits(read.ticks) & (True if read.actuals is None else np.isnan(read.actuals))
            if closed.any() and not closed.all():
                frame = take_rows(read.frame, np.arange(len(read.frame))[read.rows][~closed])
                return read_predictions(frame, self.schema, self.time_type)
        return read

    def aligned(self, calendar: Calendar | None) -> Aligned:
        """The predictions, matched to the data."""
        if self._aligned is None:
            self._aligned = align(self.predictions, self.data, calendar)
        return self._aligned


class Backend(ABC):
    """A panel and predictions for it, in one partition or many. Leaving its ``with`` block issues the warnings."""

    schema: Schema
    metadata: Metadata | None
    """None if the call has no data."""
    data_columns: list[Hashable]
    predictions_sample: Any = None
    """A pandas frame with the columns and dtypes of the predictions, if the call has those."""
    warnings: Warnings
    census: Census | None = None
    """Of the data's rows, if reading has counted them."""

    @abstractmethod
    def map(self, work: Callable[[Partition], Result], columns: Sequence[Hashable] = ()) -> list[Result]:
        """Run ``work`` on each partition, of which there is at least one.

        ``columns`` are those of the data that it reads besides ids, time and target.
        """

    @abstractmethod
    def frame(self, work: Callable[[Partition, Warnings], pd.DataFrame]) -> Any:
        """The rows that ``work`` makes of each partition, as the caller's kind of frame."""

    @abstractmethod
    def table(self, result: pd.DataFrame) -> Any:
        """A small result, such as a table of scores, as the kind of frame that the caller expects."""

    @property
    def season_length(self) -> int | None:
        return self.schema.season_length if self.metadata is None else self.metadata.season_length

    @property
    def long_season(self) -> int | None:
        """The calendar's second season, unless the call has replaced its first."""
        if self.metadata is None or self.season_length != self.metadata.calendar.season_length:
            return None
        return self.metadata.calendar.long_season

    def check_seasons(self, models: Sequence[Model]) -> None:
        assert self.metadata is not None
        for model in models:
            self.metadata.check_season(model.name, model.stated_season or 1)

    @property
    def other_columns(self) -> list[Hashable]:
        """Columns that are not a model's, unless the user says so."""
        schema = self.schema
        return [*schema.own_columns, CUTOFF, STEP, schema.origin_col, *self.data_columns]

    @property
    def has_cutoffs(self) -> bool:
        """Whether the predictions say when each was made."""
        return has_column(self.predictions_sample, self.schema.origin_col)

    @property
    def is_empty(self) -> bool:
        return self.metadata is not None and not self.metadata.rows

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        warnings, self.warnings = self.warnings, Warnings()
        if error is None:
            warnings.emit()
