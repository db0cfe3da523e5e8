"""A user's frame of forecasts, checked and put in order of series, cutoff and time."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..calendars import differences as differences
from ..calendars.time_types import LARGEST, NULL, TimeType
from ..columns.lookup import distinct_numbers
from ..columns.numbers import NotNumeric, as_floats
from ..columns.ranking import NullKey
from ..panel.grouping import Groups, group
from ..panel.metadata import TimeSummary
from ..panel.rows import in_series, read_times, without_empty_rows
from ..panel.schema import CUTOFF, Schema, column, has_column
from ..runtime.caching import cached_property
from ..runtime.errors import DataError
from ..runtime.jit import Floats, Ints
from ..runtime.messages import Argument, Text
from ..runtime.sums import Sums, offsets_of, run_starts


@dataclass(frozen=True)
class Predictions:
    """Origin ``o`` is the rows ``offsets[o]:offsets[o + 1]`` of series ``series[o]``, made at ``cutoffs[o]``."""

    frame: pd.DataFrame
    schema: Schema
    groups: Groups
    time_type: TimeType
    rows: Ints | slice
    """Positions in the frame."""
    ticks: Ints
    series: Ints
    cutoffs: Ints | None
    offsets: Ints

    @property
    def made_on(self) -> bool:
        """Whether ``cutoffs`` are the days on which the forecasts were made, not the last periods that they saw."""
        return self.schema.made_on is not None

    @cached_property
    def actuals(self) -> Floats | None:
        """By row: the frame's own target column, if it has one."""
        target = self.schema.target_col
        return self.numbers(target)[self.rows] if has_column(self.frame, target) else None

    def numbers(self, name: Hashable) -> Floats:
        """A column, in the order of the frame."""
        try:
            return as_floats(column(self.frame, name, "models"))
        except NotNumeric as odd:
            raise DataError(
                f"Column {name!r} of predictions must be numeric, but holds {odd.value!r} in row {odd.row}."
            ) from None

    def rows_of(self, origins: slice) -> slice:
        return slice(int(self.offsets[origins.start]), int(self.offsets[origins.stop]))

    def positions(self, rows: slice) -> Ints | slice:
        """Where these rows are in the frame."""
        return rows if isinstance(self.rows, slice) else self.rows[rows]

    def place(self, row: int) -> str:
        """A row's time and series, for a message."""
        origin = np.searchsorted(self.offsets, row, side="right") - 1
        return f"{self.time_type.show(self.ticks[row])}{in_series(self.groups, self.series[origin])}"

    def times(self) -> Ints:
        """The distinct ticks of rows and cutoffs."""
        return distinct_numbers(
            self.ticks if self.cutoffs is None or self.made_on else np.append(self.ticks, self.cutoffs)
        )

    def time_summary(self) -> TimeSummary:
        """The steps between each series' dates and cutoffs, from which a calendar is inferred if there is no data."""
        series, ticks = np.repeat(self.series, np.diff(self.offsets)), self.ticks
        if self.cutoffs is not None and not self.made_on:
            series, ticks = np.append(series, self.series), np.append(ticks, self.cutoffs)
        order = np.lexsort((ticks, series))
        order = order[run_starts(series[order], ticks[order])]
        found = differences.count_differences(ticks[order], run_starts(series[order]), self.time_type)
        assert found is not None
        last = int(ticks.max(initial=NULL))
        return TimeSummary(
            self.time_type, found, len(order), int(ticks.min(initial=LARGEST)), last, last, Sums.counting(ticks[:0])
        )


def read_predictions(frame: pd.DataFrame, schema: Schema, time_type: TimeType | None) -> Predictions:
    frame = schema.with_time(frame)
    times = [column(frame, schema.time_col, "time_col")]
    times += [column(frame, schema.origin_col, CUTOFF)] if has_column(frame, schema.origin_col) else []
    return without_empty_rows(frame, schema.id_columns(frame), times, lambda clean: _read(clean, schema, time_type))


def _read(frame: pd.DataFrame, schema: Schema, time_type: TimeType | None) -> Predictions:
    time_type, ticks = read_times(column(frame, schema.time_col, "time_col"), schema, time_type, spelled=False)
    has_cutoffs = has_column(frame, schema.origin_col)
    cutoffs = (
        time_type.ticks(column(frame, schema.origin_col, CUTOFF), schema.date_format, floor=schema.made_on is not None)
        if has_cutoffs
        else np.zeros_like(ticks)
    )
    if len(ticks) and NULL in (ticks.min(), cutoffs.min()):
        raise NullKey
    groups = group(schema.id_columns(frame), ticks)
    sizes = groups.ends - groups.starts
    first = offsets_of(sizes)[:-1]
    in_place = groups.order is None and np.array_equal(first, groups.starts)
    rows: Ints | slice = slice(None) if in_place else groups.rows()
    heads, backward = _origins(cutoffs[rows], ticks[rows], first)
    if backward.any():
        order = np.lexsort((ticks[rows], cutoffs[rows], np.repeat(np.arange(len(sizes)), sizes)))
        rows = order if isinstance(rows, slice) else rows[order]
        heads, backward = _origins(cutoffs[rows], ticks[rows], first)
    read = Predictions(
        frame, schema, groups, time_type, rows, ticks[rows].astype(np.int64, copy=False),
        np.searchsorted(first, heads, side="right") - 1,
        cutoffs[rows][heads].astype(np.int64) if has_cutoffs else None,
        np.append(heads, len(ticks)),
    )  # fmt: skip
    if backward.any():
        cause, remedy = (
            ("for one cutoff", "Drop the repeats") if has_cutoffs else (f"but no {CUTOFF!r} column", "Add one")
        )
        raise DataError(
            f"predictions has several rows for {read.place(int(backward.argmax()))}, {cause}.",
            Text(f"{remedy}, or name every id column in ", Argument("id_col", ...), "."),
        )
    if (
        read.cutoffs is not None
        and not read.made_on
        and (early := np.flatnonzero(read.ticks[heads] <= read.cutoffs)).size
    ):
        raise DataError(
            f"predictions has a row for {read.place(heads[early[0]])} that is not after its {CUTOFF!r} of "
            f"{time_type.show(read.cutoffs[early[0]])}.",
            Text(
                "A cutoff is the last period of training. If it is the day on which the forecast was made, pass ",
                Argument("made_on", CUTOFF),
                ".",
            ),
        )
    return read


def _origins(cutoffs: np.ndarray, ticks: np.ndarray, first: Ints) -> tuple[Ints, np.ndarray]:
    """The first row of each origin, and which rows fail to come after the one before."""
    fresh, backward = np.zeros((2, len(ticks)), dtype=bool)
    fresh[1:] = cutoffs[1:] != cutoffs[:-1]
    backward[1:] = (cutoffs[1:] < cutoffs[:-1]) | (~fresh[1:] & (ticks[1:] <= ticks[:-1]))
    fresh[first], backward[first] = True, False
    return np.flatnonzero(fresh), backward
