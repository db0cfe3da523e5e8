"""The design of a user's backtest: its windows and steps, and so the rows that a complete model would have."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from ..engine.origins import at_dates, at_distances
from ..engine.schedule import Chunk, Cost, Schedule
from ..frames.panel import Panel
from ..frames.predictions import Aligned
from ..models import history
from ..runtime.jit import Ints
from ..runtime.sums import Sums, numbered


class CutoffAlignment(IntEnum):
    """What the cutoffs of one window have in common across series."""

    DATE = 0
    FROM_LAST_OBSERVATION = 1
    """They lie the same distance before each series' last observation."""
    FROM_LAST_ROW = 2


def window_labels(aligned: Aligned, panel: Panel, alignment: CutoffAlignment) -> Ints:
    """The window of each origin under an alignment. Later windows have higher labels."""
    if alignment == CutoffAlignment.DATE:
        assert aligned.cutoffs is not None
        return aligned.cutoffs
    ends = np.append(panel.observed if alignment == CutoffAlignment.FROM_LAST_OBSERVATION else panel.lengths, 0)
    return aligned.stops - ends[aligned.in_data[aligned.predictions.series]]


@dataclass(frozen=True)
class BacktestDesign:
    """Counts that merge across partitions. Rows without an actual, and series that the data lacks, are not in them."""

    windows: list[Sums]
    """Origins by label, under each alignment."""
    steps: Sums
    spacings: Sums
    """Periods between a series' cutoffs."""
    most_cutoffs: int
    known_series: int
    """How many series of the predictions the data has."""

    @classmethod
    def of(cls, aligned: Aligned, panel: Panel) -> BacktestDesign:
        scored = np.isfinite(aligned.best_actuals)
        known = (aligned.in_data[aligned.predictions.series] >= 0) & aligned.scored
        series, spacings = aligned.predictions.series[known], np.diff(aligned.stops[known])
        return cls(
            [Sums.counting(window_labels(aligned, panel, alignment)[known]) for alignment in CutoffAlignment],
            Sums.counting(np.flatnonzero(np.bincount(aligned.steps, scored))),
            Sums.counting(spacings[(np.diff(series) == 0) & (spacings > 0)]),
            int(np.bincount(series).max(initial=0)),
            int((aligned.in_data >= 0).sum()),
        )

    @classmethod
    def merge(cls, parts: Sequence[BacktestDesign]) -> BacktestDesign:
        return cls(
            [Sums.merge([part.windows[alignment] for part in parts]) for alignment in CutoffAlignment],
            Sums.merge([part.steps for part in parts]),
            Sums.merge([part.spacings for part in parts]),
            max(part.most_cutoffs for part in parts),
            sum(part.known_series for part in parts),
        )

    @property
    def step_range(self) -> tuple[int, int]:
        """Of the rows that are scored. Others must not count, since ``Auto`` heeds its horizon."""
        return int(self.steps.keys[0, 0]), self.horizon

    @property
    def horizon(self) -> int:
        """The furthest step that is scored."""
        return int(self.steps.keys[0, -1])

    @property
    def spacing(self) -> int:
        """The median number of periods between cutoffs; with one cutoff, the horizon."""
        if not len(self.spacings.values):
            return self.horizon
        below = np.cumsum(self.spacings.values)
        return max(int(self.spacings.keys[0, np.searchsorted(below, below[-1] / 2)]), 1)

    def expected_rows(self, holdout: bool) -> ExpectedRows:
        """The alignment that explains the predictions with the fewest windows.

        A holdout has one window. A model that drops a series' first rows moves that series' cutoff, so
        only the commonest one counts.
        """
        if holdout:
            alignment = max(CutoffAlignment, key=lambda each: self.windows[each].values.max())
            labels = self.windows[alignment].keys[0, [self.windows[alignment].values.argmax()]]
        else:
            alignment = min(CutoffAlignment, key=lambda each: len(self.windows[each].values))
            labels = self.windows[alignment].keys[0]
        return ExpectedRows(alignment, labels, self.steps.keys[0], holdout)


@dataclass(frozen=True)
class ExpectedRows:
    """A row for every series with history, at each of these windows and steps that has an actual."""

    alignment: CutoffAlignment
    labels: Ints
    steps: Ints
    holdout: bool

    def _schedule(self, panel: Panel) -> Schedule:
        h, lead = int(self.steps[-1] - self.steps[0]) + 1, int(self.steps[0]) - 1
        if self.alignment == CutoffAlignment.DATE:
            return at_dates(panel, self.labels, h, lead, distinct=False)
        ends = panel.observed if self.alignment == CutoffAlignment.FROM_LAST_OBSERVATION else panel.lengths
        return at_distances(panel, ends, self.labels, h, lead)

    def count(self, aligned: Aligned, panel: Panel, answers: list[np.ndarray]) -> tuple[int, Ints]:
        """The number of rows expected and, by model, how many of them are not among the rows that it answers."""
        schedule, read = self._schedule(panel), aligned.predictions

        def with_actuals(chunk: Chunk) -> int:
            batch = chunk.batch
            repeated = np.append(False, (np.diff(batch.stops) == 0) & (np.diff(batch.series) == 0))[: len(batch)]
            return int(np.isfinite(history.actuals(batch)[~repeated][:, self.steps - batch.lead - 1]).sum())

        counts: list[int] = []
        schedule.each(lambda chunk: counts.append(with_actuals(chunk)), Cost())
        sizes, stops = np.diff(read.offsets), aligned.stops
        wanted = in_data = np.isfinite(aligned.actuals)
        if self.holdout:
            due = np.zeros(len(panel) + 1, dtype=np.int64)
            due[np.flatnonzero(schedule.counts)] = schedule.first_origins().stops
            stops = due[aligned.in_data[read.series]]
            wanted = wanted & np.isin(aligned.steps + np.repeat(aligned.stops - stops, sizes), self.steps)
        wanted = wanted & np.repeat(stops > 0, sizes)
        # Forecasts made on several days of one period have the same cutoff, and one of them is enough.
        places = None
        if ((np.diff(aligned.stops) == 0) & (np.diff(read.series) == 0)).any():
            places = numbered(np.repeat(read.series, sizes), np.repeat(aligned.stops, sizes), aligned.steps)[0]

        def number_of(rows: np.ndarray) -> int:
            return int(np.count_nonzero(rows if places is None else np.bincount(places, rows)))

        if read.actuals is not None:  # The data may stop at the last cutoff, and leave the actuals to these.
            has_history = (aligned.stops > 0) & (aligned.in_data[read.series] >= 0)
            beyond = ~in_data & np.isfinite(read.actuals) & np.repeat(has_history, sizes)
            wanted = wanted | beyond
            counts.append(number_of(beyond))
        answered = [number_of(wanted & each) for each in answers]
        return sum(counts), sum(counts) - np.array(answered)
