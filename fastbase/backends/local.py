"""Data in this process: one part."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from typing import Any

import pandas as pd

from ..columns.arrow import as_pandas, unchanged
from ..panel.panel import read_panel
from ..panel.schema import Layout, ReadOptions
from ..runtime.errors import Notes
from .base import Part, Result, Source


class Local(Source):
    def __init__(self, data: Any, predictions: Any, options: ReadOptions, screen: bool) -> None:
        self.notes = Notes()
        panel = None if data is None else read_panel(data, options, self.notes, screen)
        self.setting = None if panel is None else panel.setting
        self.layout = Layout.of(options) if panel is None else panel.setting.layout
        self.data_columns = [] if panel is None or panel.source is None else list(panel.source[0].columns)
        self._restore = unchanged if panel is None else panel.restore
        if predictions is not None:
            frame, self._restore = as_pandas("predictions", predictions)
            self.sample = frame.copy(deep=False)
        clock = panel.setting.clock if panel is not None and len(panel) else None
        self.part = Part(self.layout, clock, panel, self.sample)

    def gather(self, work: Callable[[Part], Result], columns: Sequence[Hashable] = ()) -> list[Result]:
        return [work(self.part)]

    def frame(self, work: Callable[[Part, Notes], pd.DataFrame], columns: Sequence[Hashable] = ()) -> Any:
        return self._restore(work(self.part, self.notes))

    def table(self, result: pd.DataFrame) -> Any:
        return self._restore(result)
