"""The windows that a user's backtest shows: their cutoffs and their steps.

A window is labelled by its cutoff, in periods from a reference: a fixed date, or each series' end.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from enum import Enum, auto

import numpy as np

from ..frames.panel import Panel
from ..frames.predictions import Aligned
from ..runtime.jit import Ints
from ..runtime.limits import MAX_COUNT
from ..runtime.sums import numbered

_UNEVEN = 1 / 8
"""A calendar makes a window at most this much shorter than the usual one: 28 days for 31, or 13 weeks for 14."""


class Alignment(Enum):
    """What the cutoffs of one window have in common across series."""

    DATE = auto()
    FROM_LAST_OBSERVATION = auto()
    FROM_LAST_ROW = auto()

    def references(self, panel: Panel) -> Ints:
        """By series of the data: the stop that has the label 0."""
        if self is Alignment.DATE:
            return -(panel.timeline.positions // panel.timeline.calendar.step)
        return panel.observed if self is Alignment.FROM_LAST_OBSERVATION else panel.lengths

    def of_predictions(self, aligned: Aligned, panel: Panel) -> Ints:
        """The same by series of the predictions. Those that the data lacks have only dates."""
        assert aligned.timeline is not None
        references = -(aligned.timeline.positions // aligned.timeline.calendar.step)
        is_in_data = aligned.in_data >= 0
        references[is_in_data] = self.references(panel)[aligned.in_data[is_in_data]]
        return references

    def labels(self, aligned: Aligned, panel: Panel) -> Ints:
        """By origin."""
        return aligned.stops - self.of_predictions(aligned, panel)[aligned.predictions.series]


@dataclass(frozen=True, kw_only=True)
class BacktestWindows:
    """The arrays are by window, in order of label."""

    labels: Ints
    origins: Ints
    """How many series have it."""
    first_step: Ints
    last_step: Ints
    spacing: Ints
    """The fewest periods from one of its cutoffs to another cutoff of the same series."""

    def __len__(self) -> int:
        return len(self.labels)

    @classmethod
    def merge(cls, parts: Sequence[BacktestWindows]) -> BacktestWindows:
        """Those with one label become one window, which spans the steps of all."""
        joined = {each.name: np.concatenate([getattr(part, each.name) for part in parts]) for each in fields(cls)}
        windows, examples = numbered(joined["labels"])

        def least(values: Ints) -> Ints:
            found = np.full(len(examples), MAX_COUNT)
            np.minimum.at(found, windows, values)
            return found

        return cls(
            labels=joined["labels"][examples],
            origins=np.bincount(windows, joined["origins"]).astype(np.int64),
            first_step=least(joined["first_step"]),
            last_step=-least(-joined["last_step"]),
            spacing=least(joined["spacing"]),
        )

    def commonest(self) -> BacktestWindows:
        """The window that most series have, alone. Its spacing is 1, so a series owes exactly that cutoff."""
        chosen = [self.origins.argmax()]
        return BacktestWindows(
            labels=self.labels[chosen],
            origins=self.origins[chosen],
            first_step=self.first_step[chosen],
            last_step=self.last_step[chosen],
            spacing=np.ones(1, np.int64),
        )

    def at_full_length(self) -> BacktestWindows:
        """A window that was cut short gets back the dates that it skips, so that dropping hard days wins nothing.

        Windows may honestly differ in length, as calendar months do. So one grows to at most the usual length, and
        only over dates that its neighbours do not forecast.
        """
        lengths = self.last_step - self.first_step + 1
        usual = np.argsort(lengths, kind="stable")[3 * len(lengths) // 4]
        begins = self.labels + self.first_step
        ends = self.labels + self.last_step

        # Where dates are skipped anyway, as they are after the last window, a calendar may shorten a window a little.
        skips_dates = (np.diff(self.labels).max(initial=0) > lengths[usual]) | (ends == ends.max())
        allowance = np.where(skips_dates, max(_UNEVEN * lengths[usual], 1), 0)
        # Windows that stop on one date, such as the end of a year, get shorter by design.
        same_end = numbered(ends)[0]
        shares_end = np.bincount(same_end)[same_end] > 1
        is_cut = (lengths < lengths[usual] - allowance) & ~shares_end

        end_of_earlier = np.append(begins[0] - MAX_COUNT, np.maximum.accumulate(ends)[:-1])
        begin_of_later = np.append(np.minimum.accumulate(begins[::-1])[::-1][1:], ends[-1] + MAX_COUNT)
        first_due = np.maximum(self.first_step[usual], end_of_earlier + 1 - self.labels)
        last_due = np.minimum(self.last_step[usual], begin_of_later - 1 - self.labels)
        return replace(
            self,
            first_step=np.where(is_cut, np.minimum(self.first_step, first_due), self.first_step),
            last_step=np.where(is_cut, np.maximum(self.last_step, last_due), self.last_step),
        )


@dataclass(frozen=True, kw_only=True)
class BacktestDesign:
    """Rows without an actual, and series that the data lacks, are not in it. It merges across partitions."""

    windows: dict[Alignment, BacktestWindows]
    steps: Ints
    """Those that any window has."""
    n_series: int
    leads: set[int]
    """For running totals: the periods between a cutoff and the first one that is added up."""

    @classmethod
    def of(cls, aligned: Aligned, panel: Panel) -> BacktestDesign:
        has_actual = np.isfinite(aligned.best_actuals)
        heads = aligned.predictions.offsets[:-1]
        counted = counted_origins(aligned)
        first_step = np.minimum.reduceat(np.where(has_actual, aligned.steps, MAX_COUNT), heads)[counted]
        last_step = np.maximum.reduceat(np.where(has_actual, aligned.steps, 0), heads)[counted]

        distances = np.diff(aligned.stops[counted])
        in_one_series = np.diff(aligned.predictions.series[counted]) == 0
        gaps = np.full(len(first_step) + 1, MAX_COUNT)
        gaps[1:-1] = np.where(in_one_series & (distances > 0), distances, MAX_COUNT)
        spacing = np.minimum(gaps[:-1], gaps[1:])

        def windows_under(alignment: Alignment) -> BacktestWindows:
            by_origin = BacktestWindows(
                labels=alignment.labels(aligned, panel)[counted],
                origins=np.ones_like(first_step),
                first_step=first_step,
                last_step=last_step,
                spacing=spacing,
            )
            return BacktestWindows.merge([by_origin])

        lead = aligned.totals_lead()
        return cls(
            windows={alignment: windows_under(alignment) for alignment in Alignment},
            steps=np.flatnonzero(np.bincount(aligned.steps, has_actual)),
            n_series=int((aligned.in_data >= 0).sum()),
            leads=set() if lead is None else {lead},
        )

    @classmethod
    def merge(cls, parts: Sequence[BacktestDesign]) -> BacktestDesign:
        return cls(
            windows={each: BacktestWindows.merge([part.windows[each] for part in parts]) for each in Alignment},
            steps=np.unique(np.concatenate([part.steps for part in parts])),
            n_series=sum(part.n_series for part in parts),
            leads=set().union(*(part.leads for part in parts)),
        )


def counted_origins(aligned: Aligned) -> np.ndarray:
    """By origin: whether it has an actual, and the data has its series."""
    return aligned.scored & (aligned.in_data[aligned.predictions.series] >= 0)
