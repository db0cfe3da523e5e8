"""Data in this process: one partition."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from ..columns.arrow import as_pandas, unchanged
from ..panel.panel import read_panel
from ..panel.schema import ReadOptions, Schema
from ..runtime.warning import Warnings
from .base import Backend, Partition, Result


class LocalBackend(Backend):
    def __init__(
        self, data: Any, predictions: Any, options: ReadOptions, check_finite: bool, made_on: Hashable | None
    ) -> None:
        self.warnings = Warnings()
        panel = None if data is None else read_panel(data, options, self.warnings, check_finite)
        self.metadata = None if panel is None else panel.metadata
        self.schema = replace(Schema.of(options) if panel is None else panel.metadata.schema, made_on=made_on)
        self.data_columns = [] if panel is None or panel.source is None else list(panel.source.frame.columns)
        self.census = None if panel is None else panel.census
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
