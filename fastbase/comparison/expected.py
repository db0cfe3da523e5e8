"""The rows that a complete model would have, so that one which leaves out the hard ones does not pass."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np

from ..engine.origins import ForecastOrigins, at_distances
from ..engine.schedule import Chunk, Cost
from ..frames.panel import Panel
from ..frames.predictions import Aligned
from ..models import history
from ..runtime.errors import DataError
from ..runtime.jit import Ints
from ..runtime.limits import MAX_COUNT
from ..runtime.sums import numbered
from .windows import Alignment, BacktestDesign, BacktestWindows, counted_origins


@dataclass(frozen=True, kw_only=True)
class ExpectedRows:
    """Every series with history has each window, at those of its steps that have an actual.

    Some series may be forecast on Mondays and others on Wednesdays. So a series is excused a window if it has a cutoff
    of its own that is less than the windows' usual spacing away.
    """

    alignment: Alignment
    windows: BacktestWindows
    steps: Ints
    """Those that any window has."""
    holdout: bool
    lead: int
    cumulative: bool

    @classmethod
    def of(cls, design: BacktestDesign, holdout: bool) -> ExpectedRows:
        if len(design.leads) > 1:
            raise DataError("The running totals of predictions must all begin equally long after their cutoffs.")
        if holdout:
            # A model that drops a series' first rows moves that series' cutoff, so only the commonest one counts.
            alignment = max(Alignment, key=lambda each: design.windows[each].origins.max())
            windows = design.windows[alignment].commonest()
        else:
            # The alignment that explains the predictions with the fewest windows is the one that made them.
            alignment = min(Alignment, key=lambda each: len(design.windows[each]))
            windows = design.windows[alignment].at_full_length()
        return cls(
            alignment=alignment,
            windows=windows,
            steps=design.steps,
            holdout=holdout,
            lead=min(design.leads, default=int(design.steps[0]) - 1),
            cumulative=bool(design.leads),
        )

    @property
    def horizon(self) -> int:
        """The furthest step that has an actual.

        ``Auto``'s forecasts depend on its horizon, so rows that cannot be scored yet must not lengthen it.
        """
        return int(self.steps[-1])

    def count(
        self, aligned: Aligned, panel: Panel, answers: dict[Hashable, np.ndarray]
    ) -> tuple[int, dict[Hashable, int]]:
        """The number of rows expected, and how many of them each model lacks, given the rows that it answers."""
        read = aligned.predictions
        sizes = np.diff(read.offsets)
        has_history = (aligned.stops > 0) & (aligned.in_data[read.series] >= 0)
        actual_in_data = np.isfinite(aligned.actuals)
        # The data may stop at the last cutoff, and leave the actuals to the predictions.
        past_the_data = ~actual_in_data & np.isfinite(aligned.best_actuals) & np.repeat(has_history, sizes)
        in_a_window = self._in_holdout(aligned, panel) if self.holdout else np.repeat(has_history, sizes)
        is_expected = (actual_in_data & in_a_window) | past_the_data

        # Forecasts made on several days of one period have the same cutoff, and one of them is enough.
        same_forecast = None
        if ((np.diff(aligned.stops) == 0) & (np.diff(read.series) == 0)).any():
            same_forecast = numbered(np.repeat(read.series, sizes), np.repeat(aligned.stops, sizes), aligned.steps)[0]

        def number_of(rows: np.ndarray) -> int:
            return int(np.count_nonzero(rows if same_forecast is None else np.bincount(same_forecast, rows)))

        expected = self._count_in_data(aligned, panel) + number_of(past_the_data)
        return expected, {name: expected - number_of(is_expected & rows) for name, rows in answers.items()}

    def _in_holdout(self, aligned: Aligned, panel: Panel) -> np.ndarray:
        """By row: whether it lies in the one window, counted from that window's cutoff and not from its own."""
        sizes = np.diff(aligned.predictions.offsets)
        late_by = self.alignment.labels(aligned, panel) - self.windows.labels
        steps = aligned.steps + np.repeat(late_by, sizes)
        has_history = np.repeat(aligned.stops - late_by > 0, sizes)
        is_spanned = (self.windows.first_step <= steps) & (steps <= self.windows.last_step)
        return has_history & is_spanned & np.isin(steps, self.steps)

    def _count_in_data(self, aligned: Aligned, panel: Panel) -> int:
        """How many of the expected rows have an actual in the data."""
        windows = self.windows
        references = self.alignment.references(panel)
        # By window: the range of the windows that can stand for it. It is among them itself.
        reach = np.where(windows.spacing == MAX_COUNT, 1, windows.spacing)
        first_near = np.searchsorted(windows.labels, windows.labels - reach + 1)
        after_near = np.searchsorted(windows.labels, windows.labels + reach)

        def code(series: Ints, window: Ints) -> Ints:
            """One number for each pair, in order of series and then of window."""
            return series * (len(windows) + 1) + window

        counted = counted_origins(aligned)
        given_series = aligned.in_data[aligned.predictions.series[counted]]
        given_windows = np.searchsorted(windows.labels, self.alignment.labels(aligned, panel)[counted])
        given = np.sort(code(given_series, given_windows))

        def has_any(series: Ints, first: Ints, after: Ints) -> np.ndarray:
            """Whether the predictions have a window in this range, for each of these series."""
            return np.searchsorted(given, code(series, first)) < np.searchsorted(given, code(series, after))

        def count(chunk: Chunk) -> int:
            batch = chunk.batch
            series = chunk.origin_series
            window = np.searchsorted(windows.labels, batch.stops - references[series])
            has_this = has_any(series, window, window + 1)
            has_near = has_any(series, first_near[window], after_near[window])
            due = np.flatnonzero(has_this | ~has_near)
            first_step = windows.first_step[window[due], None]
            last_step = windows.last_step[window[due], None]
            is_spanned = (first_step <= self.steps) & (self.steps <= last_step)
            actuals = history.actuals(batch.only(due), self.cumulative)[:, self.steps - batch.lead - 1]
            return int(np.count_nonzero(np.isfinite(actuals) & is_spanned))

        every_series = ForecastOrigins(1).schedule(panel)
        every_window = at_distances(every_series, references, windows.labels, self.horizon - self.lead, self.lead)
        return every_window.total(count, Cost())
