"""The windows of a user's backtest, and so the rows that a complete model would have.

A window is labelled by its cutoff, in periods from a reference: a fixed date, or each series' end.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import IntEnum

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

_UNEVEN = 1 / 8
"""A calendar makes a window this much shorter than the usual one: 28 days for 31, or 13 weeks for 14."""


class Alignment(IntEnum):
    """What the cutoffs of one window have in common across series."""

    DATE = 0
    FROM_LAST_OBSERVATION = 1
    FROM_LAST_ROW = 2

    def references(self, panel: Panel) -> Ints:
        """By series: the stop that has the label 0."""
        return (-(panel.timeline.positions // panel.timeline.calendar.step), panel.observed, panel.lengths)[self]

    def of_predictions(self, aligned: Aligned, panel: Panel) -> Ints:
        """The same for their series. Those that the data lacks have only dates."""
        assert aligned.timeline is not None
        references, known = -(aligned.timeline.positions // aligned.timeline.calendar.step), aligned.in_data >= 0
        references[known] = self.references(panel)[aligned.in_data[known]]
        return references

    def labels(self, aligned: Aligned, panel: Panel) -> Ints:
        """By origin."""
        return aligned.stops - self.of_predictions(aligned, panel)[aligned.predictions.series]


@dataclass(frozen=True)
class Windows:
    """By label, ascending. Rows without an actual, and series that the data lacks, are not in them."""

    labels: Ints
    origins: Ints
    """How many have it."""
    first: Ints
    last: Ints
    """The steps that they span."""
    before: Ints
    after: Ints
    """The fewest periods from one of them to another cutoff of its series."""

    @classmethod
    def merge(cls, parts: Sequence[Windows]) -> Windows:
        labels, origins, first, last, *gaps = map(
            np.concatenate, zip(*(vars(each).values() for each in parts), strict=True)
        )
        at, examples = numbered(labels)
        least = np.full((4, len(examples)), MAX_COUNT)
        for found, values in zip(least, (first, -last, *gaps), strict=True):
            np.minimum.at(found, at, values)
        return cls(labels[examples], np.bincount(at, origins).astype(np.int64), least[0], -least[1], *least[2:])

    def uncut(self) -> Windows:
        """With the steps that a short window skips, unless another window forecasts those dates or stops there too."""
        lengths = self.last - self.first + 1
        usual = np.argsort(lengths, kind="stable")[3 * len(lengths) // 4]
        begins, ends = self.labels + self.first, self.labels + self.last
        earliest = np.append(begins[0] - MAX_COUNT, np.maximum.accumulate(ends)[:-1] + 1) - self.labels
        latest = np.append(np.minimum.accumulate(begins[::-1])[-2::-1] - 1, ends[-1] + MAX_COUNT) - self.labels
        # Where dates are skipped anyway, as they are after the last window, a calendar may shorten a window a little.
        apart = (np.diff(self.labels).max(initial=0) > lengths[usual]) | (ends == ends.max())
        at = numbered(ends)[0]
        short = (lengths < lengths[usual] - apart * max(_UNEVEN * lengths[usual], 1)) & (np.bincount(at)[at] == 1)
        first = np.where(short, np.minimum(self.first, np.maximum(self.first[usual], earliest)), self.first)
        last = np.where(short, np.maximum(self.last, np.minimum(self.last[usual], latest)), self.last)
        return replace(self, first=first, last=last)


@dataclass(frozen=True)
class Design:
    """What a backtest shows of its own design. It merges across partitions."""

    windows: list[Windows]
    """Under each alignment."""
    steps: Ints
    known_series: int
    """How many series of the predictions the data has."""
    leads: set[int]
    """For running totals: the periods between a cutoff and the first one that is added up."""

    @classmethod
    def of(cls, aligned: Aligned, panel: Panel) -> Design:
        scored, heads, known = np.isfinite(aligned.best_actuals), aligned.predictions.offsets[:-1], _known(aligned)
        first = np.minimum.reduceat(np.where(scored, aligned.steps, MAX_COUNT), heads)[known]
        last = np.maximum.reduceat(aligned.steps * scored, heads)[known]
        gaps, series = np.full(len(first) + 1, MAX_COUNT), aligned.predictions.series[known]
        between = np.diff(aligned.stops[known])
        np.copyto(gaps[1:-1], between, where=(np.diff(series) == 0) & (between > 0))
        by_origin = np.ones_like(first), first, last, gaps[:-1], gaps[1:]
        return cls(
            [Windows.merge([Windows(each.labels(aligned, panel)[known], *by_origin)]) for each in Alignment],
            np.flatnonzero(np.bincount(aligned.steps, scored)),
            int((aligned.in_data >= 0).sum()),
            {each for each in [aligned.totals_lead()] if each is not None},
        )

    @classmethod
    def merge(cls, parts: Sequence[Design]) -> Design:
        return cls(
            [Windows.merge([part.windows[each] for part in parts]) for each in Alignment],
            np.unique(np.concatenate([part.steps for part in parts])),
            sum(part.known_series for part in parts),
            set().union(*(part.leads for part in parts)),
        )

    def expected_rows(self, holdout: bool) -> ExpectedRows:
        """Under the alignment that explains the predictions with the fewest windows.

        A holdout has one window. A model that drops a series' first rows moves that series' cutoff, so
        only the commonest one counts.
        """
        if len(self.leads) > 1:
            raise DataError("The running totals of predictions must all begin equally long after their cutoffs.")
        lead, cumulative = min(self.leads, default=int(self.steps[0]) - 1), bool(self.leads)
        if holdout:
            alignment = max(Alignment, key=lambda each: self.windows[each].origins.max())
            found = self.windows[alignment]
            windows = Windows(*(each[[found.origins.argmax()]] for each in vars(found).values()))
            windows = replace(windows, before=np.ones(1, np.int64))
            return ExpectedRows(alignment, windows, self.steps, holdout, lead, cumulative)
        alignment = min(Alignment, key=lambda each: len(self.windows[each].labels))
        return ExpectedRows(alignment, self.windows[alignment].uncut(), self.steps, holdout, lead, cumulative)


def _known(aligned: Aligned) -> np.ndarray:
    return (aligned.in_data[aligned.predictions.series] >= 0) & aligned.scored


@dataclass(frozen=True)
class ExpectedRows:
    """Every series with history has each window, at those of its steps that have an actual.

    A series that is forecast on other days has one of its own instead, nearer than that window's neighbours are.
    """

    alignment: Alignment
    windows: Windows
    steps: Ints
    """Those that any window has."""
    holdout: bool
    lead: int
    cumulative: bool

    @property
    def horizon(self) -> int:
        """The furthest step that is scored. Others must not count, since ``Auto`` heeds its horizon."""
        return int(self.steps[-1])

    def count(self, aligned: Aligned, panel: Panel, answers: list[np.ndarray]) -> tuple[int, Ints]:
        """The number of rows expected and, by model, how many of them are not among the rows that it answers."""
        read, sizes, stops = aligned.predictions, np.diff(aligned.predictions.offsets), aligned.stops
        expected, wanted = self._in_data(aligned, panel), np.isfinite(aligned.actuals)
        has_history = (stops > 0) & (aligned.in_data[read.series] >= 0)
        # The data may stop at the last cutoff, and leave the actuals to the predictions.
        beyond = ~wanted & np.isfinite(aligned.best_actuals) & np.repeat(has_history, sizes)
        if self.holdout:
            late = self.alignment.labels(aligned, panel) - self.windows.labels
            steps, stops = aligned.steps + np.repeat(late, sizes), stops - late
            wanted &= np.isin(steps, self.steps) & (self.windows.first <= steps) & (steps <= self.windows.last)
        wanted = wanted & np.repeat(stops > 0, sizes) | beyond
        # Forecasts made on several days of one period have the same cutoff, and one of them is enough.
        places = None
        if ((np.diff(aligned.stops) == 0) & (np.diff(read.series) == 0)).any():
            places = numbered(np.repeat(read.series, sizes), np.repeat(aligned.stops, sizes), aligned.steps)[0]

        def number_of(rows: np.ndarray) -> int:
            return int(np.count_nonzero(rows if places is None else np.bincount(places, rows)))

        expected += number_of(beyond)
        return expected, expected - np.array([number_of(wanted & each) for each in answers])

    def _in_data(self, aligned: Aligned, panel: Panel) -> int:
        """How many of the expected rows have an actual in the data."""
        windows, labels, references = self.windows, self.windows.labels, self.alignment.references(panel)
        reach = np.minimum(windows.before, windows.after)
        reach[reach == MAX_COUNT] = 1
        lowest, highest = np.searchsorted(labels, [labels - reach + 1, labels + reach])
        # Each origin of the predictions as one number, from its series and its window.
        known = _known(aligned)
        given = np.searchsorted(labels, self.alignment.labels(aligned, panel)[known])
        given = np.sort(aligned.in_data[aligned.predictions.series[known]] * (len(labels) + 1) + given)

        def count(chunk: Chunk) -> int:
            batch, series = chunk.batch, chunk.origin_series
            at = np.searchsorted(labels, batch.stops - references[series])
            edges = np.searchsorted(given, series * (len(labels) + 1) + [lowest[at], at, at + 1, highest[at]])
            due = np.flatnonzero((edges[1] < edges[2]) | (edges[0] == edges[3]))
            spanned = (windows.first[at[due], None] <= self.steps) & (self.steps <= windows.last[at[due], None])
            actuals = history.actuals(batch.only(due), self.cumulative)[:, self.steps - batch.lead - 1]
            return int(np.count_nonzero(np.isfinite(actuals) & spanned))

        every_series, lead = ForecastOrigins(1).schedule(panel), self.lead
        return at_distances(every_series, references, labels, self.horizon - lead, lead).total(count, Cost())
