"""The windows and steps that some predictions cover, and the rows that a model left out of them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..backtesting.origins import at_dates, at_distances
from ..backtesting.schedule import Chunk, Cost, Schedule
from ..forecasts.alignment import Aligned
from ..models import history
from ..panel.panel import Panel
from ..runtime.jit import Ints
from ..runtime.sums import Sums
from ..scoring.sources import PredictionsFeed

DATE, FROM_LAST_OBSERVATION, FROM_LAST_ROW = SCHEMES = range(3)
"""Windows are the same dates for all series, or lie the same distance before each series' end."""


def _frequencies(numbers: Ints) -> Sums:
    distinct, counts = np.unique(numbers, return_counts=True)
    return Sums(distinct[None], counts)


def window_labels(aligned: Aligned, panel: Panel, scheme: int) -> Ints:
    """The window of each origin under a scheme. Later windows have higher labels."""
    if scheme == DATE:
        assert aligned.cutoffs is not None
        return aligned.cutoffs
    ends = np.append(panel.observed if scheme == FROM_LAST_OBSERVATION else panel.lengths, 0)
    return aligned.stops - ends[aligned.in_data[aligned.predictions.series]]


@dataclass(frozen=True)
class BacktestDesign:
    """Counts that merge across the parts of a panel. Series that the data lacks are not in them."""

    windows: list[Sums]
    """Origins by label, under each scheme."""
    steps: Sums
    spacings: Sums
    """Periods between a series' cutoffs."""
    most_cutoffs: int

    @classmethod
    def of(cls, aligned: Aligned, panel: Panel) -> BacktestDesign:
        series = aligned.predictions.series
        known = aligned.in_data[series] >= 0
        steps = np.flatnonzero(np.bincount(aligned.steps))
        return cls(
            [_frequencies(window_labels(aligned, panel, scheme)[known]) for scheme in SCHEMES],
            _frequencies(steps),
            _frequencies(np.diff(aligned.stops)[np.diff(series) == 0]),
            int(np.bincount(series[known]).max(initial=0)),
        )

    @classmethod
    def merge(cls, parts: Sequence[BacktestDesign]) -> BacktestDesign:
        return cls(
            [Sums.merge([part.windows[scheme] for part in parts]) for scheme in SCHEMES],
            Sums.merge([part.steps for part in parts]),
            Sums.merge([part.spacings for part in parts]),
            max(part.most_cutoffs for part in parts),
        )

    @property
    def reach(self) -> tuple[int, int]:
        return int(self.steps.keys[0, 0]), int(self.steps.keys[0, -1])

    @property
    def spacing(self) -> int:
        """The median number of periods between cutoffs; with one cutoff, the horizon."""
        if self.most_cutoffs < 2:
            return self.reach[1]
        below = np.cumsum(self.spacings.values)
        return max(int(self.spacings.keys[0, np.searchsorted(below, below[-1] / 2)]), 1)

    def expected(self, holdout: bool) -> Expected:
        """The scheme that explains the predictions with the fewest windows.

        A holdout has one window. A model that drops a series' first rows moves that series' cutoff, so
        only the commonest one counts.
        """
        if holdout:
            scheme = max(SCHEMES, key=lambda each: self.windows[each].values.max())
            labels = self.windows[scheme].keys[0, [self.windows[scheme].values.argmax()]]
        else:
            scheme = min(SCHEMES, key=lambda each: len(self.windows[each].values))
            labels = self.windows[scheme].keys[0]
        return Expected(scheme, labels, self.steps.keys[0], holdout)


@dataclass(frozen=True)
class Expected:
    """A row for every series with history, at each of these windows and steps that has an actual."""

    scheme: int
    labels: Ints
    steps: Ints
    holdout: bool

    def _schedule(self, panel: Panel) -> Schedule:
        h, lead = int(self.steps[-1] - self.steps[0]) + 1, int(self.steps[0]) - 1
        if self.scheme == DATE:
            return at_dates(panel, self.labels, h, lead, distinct=False)
        ends = panel.observed if self.scheme == FROM_LAST_OBSERVATION else panel.lengths
        return at_distances(panel, ends, self.labels, h, lead)

    def count(self, feed: PredictionsFeed, panel: Panel, levels: tuple[float, ...]) -> Ints:
        """How many rows are expected, then for how many of them each model lacks a forecast or these bounds."""
        schedule, aligned, read = self._schedule(panel), feed.aligned, feed.read

        def count(piece: Chunk) -> int:
            batch = piece.batch
            repeated = np.append(False, (np.diff(batch.stops) == 0) & (np.diff(batch.owners) == 0))[: len(batch)]
            return int(np.isfinite(history.actuals(batch)[~repeated][:, self.steps - batch.lead - 1]).sum())

        counts: list[int] = []
        schedule.each(lambda piece: counts.append(count(piece)), Cost())
        sizes, stops = np.diff(read.bounds), aligned.stops
        wanted = in_data = np.isfinite(aligned.actuals(slice(0, len(sizes))))
        if self.holdout:
            due = np.zeros(len(panel) + 1, dtype=np.int64)
            due[np.flatnonzero(schedule.counts)] = schedule.firsts().stops
            stops = due[aligned.in_data[read.series]]
            wanted = wanted & np.isin(aligned.steps + np.repeat(aligned.stops - stops, sizes), self.steps)
        wanted = wanted & np.repeat(stops > 0, sizes)
        if feed.target is not None:  # The data may stop at the last cutoff, and leave the actuals to these rows.
            has_history = (aligned.stops > 0) & (aligned.in_data[read.series] >= 0)
            beyond = ~in_data & np.isfinite(feed.target[read.rows]) & np.repeat(has_history, sizes)
            wanted = wanted | beyond
            counts.append(int(beyond.sum()))
        answered = [np.count_nonzero(wanted & feed.answers(name, levels)) for name in feed.columns.names]
        return sum(counts) - np.array([0, *answered])
