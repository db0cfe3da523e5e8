"""A panel of series, read once."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Generic, Unpack

import numpy as np
import pandas as pd

from ..calendars.time_types import NULL
from ..calendars.timeline import Timeline
from ..columns.arrow import Restore, as_pandas, unchanged
from ..runtime.errors import ArgumentError
from ..runtime.jit import Floats, Ints
from ..runtime.messages import Argument, Code, Text
from ..runtime.scans import Census, first_infinite
from ..runtime.sums import ranges
from ..runtime.warning import Warnings
from .coarser import refuse_coarser_series
from .frame_types import Frame, Table
from .grid import Grid, read_grid
from .keys import Keys
from .metadata import Metadata, TimeSummary
from .placement import ABSENT, Placed, place
from .rows import Rows, Source, read_rows
from .schema import ReadOptions, Schema, series_as_frame
from .wide import read_wide


@dataclass(frozen=True, eq=False, repr=False)
class Panel(Generic[Frame]):
    """Many series on one calendar. Pass it in place of a frame, to read the frame only once for many calls.

    A sorted frame without gaps is not copied, so do not change it while its panel is in use.

    Examples
    --------
    >>> sales = pd.DataFrame({"unique_id": "a", "ds": ["2025-01", "2025-02", "2025-03"], "y": [3, 1, 4]})
    >>> Panel.from_frame(sales)
    <Panel of 1 series, 2025-01-01 to 2025-03-01, freq='MS', season_length=12>
    """

    metadata: Metadata
    keys: Keys
    values: Floats
    """Series ``s`` is ``values[starts[s]:ends[s]]``, from its first observation on. NaN is missing."""
    starts: Ints
    ends: Ints
    observed: Ints
    """Each series' length without its trailing NaN."""
    timeline: Timeline
    source: Source | None = None
    restore: Restore = field(default=unchanged)
    check_finite: Callable[[], object] | None = None
    """The check for infinite values, if it is still to be made."""
    census: Census | None = None
    """Of the rows that were read, once that check is made."""

    @classmethod
    def from_frame(cls, data: Table | pd.Series, **options: Unpack[ReadOptions]) -> Panel[Table]:
        """Read a long pandas, Polars or PyArrow frame, or a Series with a time index.

        Parameters
        ----------
        id_col
            A name, a list of names, or ``None`` for one series. Default ``"unique_id"``.
        time_col, target_col
            Defaults ``"ds"`` and ``"y"``. Ids and time may also be levels of the index. A list of columns such as
            ``["year", "month"]`` becomes ``ds``.
        freq
            Any pandas offset, a list of dates, or a whole number for integer time. Inferred by default.
        season_length
            By default it follows from the step: 24 hourly, 7 daily, 52 weekly, 12 monthly, 4 quarterly.
        gaps
            What an absent row means: ``"missing"`` (the default, with a warning), ``"zero"`` or ``"raise"``.
        date_format
            A ``strftime`` format for text dates, needed only where they are ambiguous or unusual.
        whole_series
            For Dask and Spark frames: no series spans two partitions, so the shuffle can be skipped.
        """
        warnings = Warnings()
        panel = read_panel(data, options, warnings)
        warnings.emit()
        return panel

    @classmethod
    def from_wide(cls, data: Table, **options: Unpack[ReadOptions]) -> Panel[Table]:
        """Read a frame with a column per series, and time in the index or in the column ``time_col``.

        The options are those of ``from_frame``; ``id_col`` and ``target_col`` name the columns of results.
        """
        frame, restore = as_pandas("data", data)
        schema, rows = read_wide(frame, options)
        warnings = Warnings()
        panel = cls.whole(rows, schema, warnings)
        warnings.emit()
        return replace(panel, source=None, restore=restore)

    @classmethod
    def whole(cls, rows: Rows, schema: Schema, warnings: Warnings) -> Panel:
        """The panel of these rows, which hold all its series."""
        return cls.placed(rows, Metadata.of(schema, TimeSummary.of(rows), rows.lookup), warnings).with_zeros_observed()

    def with_zeros_observed(self) -> Panel:
        if not self.metadata.may_end_in_zeros:
            return self
        return replace(self, metadata=replace(self.metadata, last_observed=self.last_observed()))

    @classmethod
    def placed(cls, rows: Rows, metadata: Metadata, warnings: Warnings) -> Panel:
        """The panel of these rows, which hold some or all of the series that ``metadata`` describes."""
        at = place(rows, metadata, warnings)
        return cls.of(at, rows.groups.keys, metadata, Source(rows.frame, rows.groups), at.values is not rows.values)

    @classmethod
    def of(cls, at: Placed, keys: Keys, metadata: Metadata, source: Source, has_gaps: bool) -> Panel:
        refuse_coarser_series(at.values, at.starts, at.observed, at.timeline, keys, metadata, has_gaps)
        return cls(metadata, keys, at.values, at.starts, at.ends, at.observed, at.timeline, source)

    def __len__(self) -> int:
        return len(self.keys)

    def __repr__(self) -> str:
        if not len(self):
            return "<Panel of 0 series>"
        metadata = self.metadata
        first, last = metadata.time_type.show(metadata.first), metadata.time_type.show(metadata.last)
        freq = metadata.calendar.name(metadata.first)
        return f"<Panel of {len(self):,} series, {first} to {last}, freq={freq}, season_length={self.season_length}>"

    @property
    def season_length(self) -> int | None:
        return self.metadata.season_length

    @property
    def lengths(self) -> Ints:
        return self.ends - self.starts

    def last_observed(self) -> int:
        """The tick of the latest value, or ``NULL``."""
        series = np.flatnonzero(self.observed)
        return int(self.timeline.ticks(series, self.observed[series] - 1).max(initial=NULL))

    def to_frame(self) -> Frame:
        """A long frame with a row for every period of every series."""
        return self.restore(self.long())

    def long(self) -> pd.DataFrame:
        """``to_frame``, in pandas."""
        series, periods = (
            np.repeat(np.arange(len(self)), self.lengths),
            ranges(np.zeros_like(self.starts), self.lengths),
        )
        schema = self.metadata.schema
        times = self.metadata.time_type.column(self.timeline.ticks(series, periods))
        values = self.values[self.starts[series] + periods]
        return pd.DataFrame({**self.keys.take(series), schema.time_col: times, schema.target_col: values}, copy=False)


def read_panel(data: Any, options: ReadOptions, warnings: Warnings, check_finite: bool = True) -> Panel:
    """A frame, Series or panel as a ``Panel``.

    With ``check_finite=False``, infinite values are not looked for until the panel's own ``check_finite`` is called.
    """
    if isinstance(data, Panel):
        return _with_options(data, options)
    if isinstance(data, pd.Series):
        data, options = series_as_frame(data, options)
    schema = Schema.of(options)
    frame, restore = as_pandas("data", data)
    frame = schema.with_time(frame)
    pending: Callable[[], object]
    if (grid := read_grid(frame, schema)) is None:
        rows = read_rows(frame, replace(schema, time_parts=()))
        values = rows.values
        pending, make = partial(rows.checked_finite, schema), partial(Panel.whole, rows, schema)
    else:
        values = grid.placed.values
        pending, make = partial(_check_finite, values, frame, schema), partial(_of_grid, grid, frame)
    census = Census.of(values) if check_finite else None
    if census and census.infinite:
        pending()
    return replace(make(warnings), restore=restore, check_finite=None if check_finite else pending, census=census)


def _of_grid(grid: Grid, frame: pd.DataFrame, warnings: Warnings) -> Panel:
    schema = grid.metadata.schema
    if schema.gaps == "missing":
        warnings.count(ABSENT, grid.absent, grid.keys.labeller)
    return Panel.of(
        grid.placed, grid.keys, grid.metadata, Source(frame, schema), bool(grid.absent.any())
    ).with_zeros_observed()


def _check_finite(values: Floats, frame: pd.DataFrame, schema: Schema) -> None:
    if first_infinite(values) >= 0:
        read_rows(frame, schema).checked_finite(schema)


def _with_options(panel: Panel, options: ReadOptions) -> Panel:
    own, given = panel.metadata.schema, Schema.of(options)
    for option in options.keys() - {"season_length"}:
        names = {"id_col": ["ids"], "time_col": ["time_col", "time_parts"]}.get(option, [option])
        if any(getattr(given, name) != getattr(own, name) for name in names):
            raise ArgumentError(
                Text(Argument(option), " was settled when the Panel was read."),
                Text(Code("Pass it to Panel.from_frame instead.")),
            )
    schema = replace(own, season_length=given.season_length or own.season_length)
    if given.season_length is not None:
        panel.metadata.check_season(Argument("season_length"), given.season_length)
    return replace(panel, metadata=replace(panel.metadata, schema=schema))
