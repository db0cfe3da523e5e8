"""Some periods of each series: as a panel, or as the user's own rows."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import replace

import numpy as np
import pandas as pd

from ..calendars.time_types import LARGEST, NULL
from ..calendars.timeline import Timeline
from ..columns.numbers import as_floats
from ..columns.selection import take_rows
from ..runtime.jit import Ints
from ..runtime.scans import observed_span
from ..runtime.sums import Sums, offsets_of, ranges
from .grouping import Groups
from .keys import Keys
from .panel import Panel
from .rows import Source
from .schema import Schema, column, has_column


def sub_panel(panel: Panel, begin: Ints, end: Ints) -> Panel:
    """Periods ``begin[s]:end[s]`` of each series that has any. The values are shared, not copied."""
    kept = np.flatnonzero(end > begin)
    old, ends = panel.timeline, (panel.starts + end)[kept]
    starts, observed_ends = observed_span(panel.values, (panel.starts + begin)[kept], ends)
    positions = old.positions[kept] + (starts - panel.starts[kept]) * old.calendar.step
    timeline = Timeline(old.calendar, positions, old.anchors[kept], old.stamps and (old.stamps[0], starts, ends))
    series, observed = np.arange(len(kept)), observed_ends - starts
    firsts = timeline.ticks(series, np.zeros_like(series))
    last = int(timeline.ticks(series, ends - starts - 1).max(initial=NULL))
    keys, source = Keys(panel.keys.take(kept), len(kept)), None
    if panel.source is not None:
        frame, groups = panel.source.frame, panel.source.groups
        sizes = (groups.ends - groups.starts)[kept]
        rows = replace(groups, starts=groups.starts[kept], ends=groups.ends[kept]).rows()
        source = Source(frame, Groups(keys, offsets_of(sizes)[:-1], offsets_of(sizes)[1:], rows))
    part = Panel(panel.metadata, keys, panel.values, starts, ends, observed, timeline, source, panel.restore)
    metadata = replace(
        panel.metadata,
        rows=int((ends - starts).sum()),
        first=int(firsts.min(initial=LARGEST)),
        last=last,
        first_ticks=Sums.counting(firsts[observed > 0]),
        last_observed=part.last_observed() if observed.any() else last,
    )
    return replace(part, metadata=metadata)


def own_rows(panel: Panel, begin: Ints, end: Ints, padding: bool) -> tuple[pd.DataFrame, Ints]:
    """The source frame's rows in periods ``begin[s]:end[s]``, sorted, and the period after each series' last, or 0.

    ``padding`` adds the rows before period 0.
    """
    assert panel.source is not None
    frame, groups = panel.source.frame, panel.source.groups
    schema, time_type = panel.metadata.schema, panel.metadata.time_type
    rows = groups.rows()
    series = np.repeat(np.arange(len(panel)), groups.ends - groups.starts)
    ticks = time_type.ticks(column(frame, schema.time_col, "time_col"))[rows].astype(np.int64)
    periods = panel.timeline.find(series, ticks)[0]
    inside = (periods < end[series]) & (periods >= begin[series])
    chosen = inside | ((periods < 0) & (end > 0)[series] & padding)
    result = take_rows(frame, rows[chosen])
    if schema.gaps != "zero" or np.count_nonzero(inside) == (end - begin).sum():
        after = np.zeros_like(end)
        after[series[inside]] = periods[inside] + 1
        return _with_times(result, time_type.column(ticks[chosen])) if time_type.date_format else result, after

    padded = np.bincount(series[chosen & ~inside], minlength=len(panel))
    counts = padded + end - begin
    places = np.empty(len(rows), dtype=np.int64)
    places[chosen & ~inside] = ranges(offsets_of(counts)[:-1], padded)
    places[inside] = (offsets_of(counts)[1:] - end)[series[inside]] + periods[inside]
    times = panel.timeline.ticks(np.repeat(np.arange(len(panel)), counts), ranges(begin - padded, counts))
    times[places[chosen]] = ticks[chosen]
    keys = {**panel.keys.repeat(counts), schema.time_col: time_type.column(times)}
    return _with_zero_rows(result, places[chosen], keys, schema), np.where(end > begin, end, 0)


def _with_zero_rows(frame: pd.DataFrame, places: Ints, keys: dict[Hashable, pd.Series], schema: Schema) -> pd.DataFrame:
    """Move the rows to the row numbers ``places``. New rows between get an id, a time, a target of 0, and nulls."""
    everywhere = pd.RangeIndex(len(keys[schema.time_col]))

    def spread(values: pd.Series) -> pd.Series:
        if values.name in keys:
            return keys[values.name]
        if values.name != schema.target_col:
            return values.set_axis(places).reindex(everywhere)
        values = values if values.dtype.kind in "iuf" else pd.Series(as_floats(values))
        return values.set_axis(places).reindex(everywhere, fill_value=0)

    result = pd.DataFrame({i: spread(frame.iloc[:, i]) for i in range(frame.shape[1])}, copy=False)
    result.columns, index = frame.columns, frame.index
    if not has_column(frame, schema.time_col):
        result.index = pd.Index(keys[schema.time_col].array)
    elif any(name is not None for name in index.names):
        levels = [spread(pd.Series(index.get_level_values(i))) for i in range(index.nlevels)]
        result.index = pd.MultiIndex.from_arrays(levels) if len(levels) > 1 else pd.Index(levels[0])
        result.index.names = index.names
    return result


def _with_times(frame: pd.DataFrame, times: pd.Series) -> pd.DataFrame:
    """Replace text dates with the datetimes that they were read as: a training or test set alone may be ambiguous."""
    index = frame.index
    if times.name in frame.columns:
        frame[times.name] = times.array
    elif index.nlevels == 1:
        frame.index = pd.Index(times)
    else:
        levels = [times if name == times.name else index.get_level_values(i) for i, name in enumerate(index.names)]
        frame.index = pd.MultiIndex.from_arrays(levels, names=index.names)
    return frame
