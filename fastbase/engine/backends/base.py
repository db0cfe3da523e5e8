"""What a call needs of its data, wherever that is: to run a function on each partition."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any, Self, TypeVar

import numpy as np
import pandas as pd

from ...frames.arrow import as_pandas, unchanged
from ...frames.columns import take_rows
from ...frames.metadata import Metadata
from ...frames.panel import Panel
from ...frames.predictions import Aligned, Predictions, align, read_predictions
from ...frames.schema import CUTOFF, STEP, SUMMED, Schema, has_column
from ...frames.time.calendars import BusinessDays, Calendar
from ...frames.time.opening import OpeningHours
from ...frames.time.time_types import TimeType
from ...models.base import Model
from ...runtime.caching import cached_property
from ...runtime.scans import ValueCounts
from ...runtime.warning import Warnings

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
        assert self.predictions_frame is not None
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
    value_counts: ValueCounts | None = None
    """Of the data's rows, if reading has counted them."""

    @abstractmethod
    def map(self, work: Callable[[Partition], Result], columns: Sequence[Hashable] = ()) -> list[Result]:
        """Run ``work`` on each partition, of which there is at least one.

        ``columns`` are those of the data that it reads besides ids, time and target.
        """

    @abstractmethod
    def frame(self, work: Callable[[Partition, Warnings], pd.DataFrame]) -> Any:
        """The rows that ``work`` makes of each partition, predictions included, as the caller's kind of frame."""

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
        return [*schema.own_columns, CUTOFF, STEP, SUMMED, schema.origin_col, *self.data_columns]

    @property
    def has_windows(self) -> bool:
        """Whether the predictions say when each was made: by cutoff, by day or by fold."""
        sample = self.predictions_sample
        return has_column(sample, self.schema.origin_col) or self.schema.has_folds(sample)

    @property
    def is_empty(self) -> bool:
        return self.metadata is not None and not self.metadata.rows

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        warnings, self.warnings = self.warnings, Warnings()
        if error is None:
            warnings.emit()


class LocalBackend(Backend):
    def __init__(self, panel: Panel | None, predictions: Any, schema: Schema, warnings: Warnings) -> None:
        """``warnings`` has those of reading the panel."""
        self.warnings = warnings
        self.metadata = None if panel is None else panel.metadata
        self.schema = schema
        self.data_columns = [] if panel is None or panel.source is None else list(panel.source.frame.columns)
        self.value_counts = None if panel is None else panel.value_counts
        self._restore = unchanged if panel is None else panel.restore
        if predictions is not None:
            frame, self._restore = as_pandas("predictions", predictions)
            self.predictions_sample = frame.copy(deep=False)
        time_type = panel.metadata.time_type if panel is not None and len(panel) else None
        self.partition = Partition(self.schema, time_type, panel, self.predictions_sample)

    def map(self, work: Callable[[Partition], Result], columns: Sequence[Hashable] = ()) -> list[Result]:
        return [work(self.partition)]

    def frame(self, work: Callable[[Partition, Warnings], pd.DataFrame]) -> Any:
        return self._restore(work(self.partition, self.warnings))

    def table(self, result: pd.DataFrame) -> Any:
        return self._restore(result)
