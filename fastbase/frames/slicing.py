"""Some periods of each series: as a panel, or as the user's own rows."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import pandas as pd

from ..jit import Ints
from ..screening import observed_span
from ..sums import offsets
from .clock import LARGEST, NULL
from .grouping import Groups
from .keys import Keys, take_rows
from .layout import column
from .panel import Panel
from .timeline import Timeline


def sub_panel(panel: Panel, begin: Ints, end: Ints) -> Panel:
    """Periods ``begin[s]:end[s]`` of each series that has any, over the same values."""
    kept = np.flatnonzero(end > begin)
    old, ends = panel.timeline, (panel.starts + end)[kept]
    starts, observed_ends = observed_span(panel.values, (panel.starts + begin)[kept], ends)
    positions = old.positions[kept] + (starts - panel.starts[kept]) * old.calendar.step
    timeline = Timeline(old.calendar, positions, old.anchors[kept], old.stamps and (old.stamps[0], starts, ends))
    series, observed = np.arange(len(kept)), observed_ends - starts
    last = int(timeline.ticks(series, ends - starts - 1).max(initial=NULL))
    setting = replace(
        panel.setting,
        rows=int((ends - starts).sum()),
        first=int(timeline.ticks(series, np.zeros_like(series)).min(initial=LARGEST)),
        last=last,
        last_observed=int(timeline.ticks(series, observed - 1)[observed > 0].max()) if observed.any() else last,
    )
    keys, source = Keys(panel.keys.take(kept), len(kept)), None
    if panel.source is not None:
        frame, groups = panel.source
        sizes = (groups.ends - groups.starts)[kept]
        rows = replace(groups, starts=groups.starts[kept], ends=groups.ends[kept]).rows()
        source = (frame, Groups(keys, offsets(sizes)[:-1], offsets(sizes)[1:], rows))
    return Panel(setting, keys, panel.values, starts, ends, observed, timeline, source, panel.restore)


def own_rows(panel: Panel, begin: Ints, end: Ints, padding: bool) -> pd.DataFrame:
    """The source frame's rows in periods ``begin[s]:end[s]``, sorted. ``padding`` adds those before period 0."""
    assert panel.source is not None
    frame, groups = panel.source
    layout, clock = panel.setting.layout, panel.setting.clock
    rows = groups.rows()
    series = np.repeat(np.arange(len(panel)), groups.ends - groups.starts)
    ticks = clock.ticks(column(frame, layout.time_col, "time_col"))[rows].astype(np.int64)
    periods = panel.timeline.find(series, ticks)[0]
    inside = (periods < end[series]) & (periods >= begin[series])
    chosen = inside | ((periods < 0) & (end > 0)[series] & padding)
    result = take_rows(frame, rows[chosen])
    if layout.gaps != "zero" or np.count_nonzero(inside) == (end - begin).sum():
        return _with_times(result, clock.column(ticks[chosen])) if clock.date_format else result

    dense = panel.long(begin, end - begin)
    at = np.full(len(dense), -1)
    at[(offsets(end - begin)[:-1] - begin)[series[inside]] + periods[inside]] = rows[inside]
    names = [name for name in frame.columns if name not in dense.columns]
    others = take_rows(frame[names], at[at >= 0]).set_axis(np.flatnonzero(at >= 0)).reindex(range(len(at)))
    result = pd.concat([dense, others], axis=1)
    keys = [name for name in dense.columns if name not in frame.columns]
    return result.set_index(keys)[list(frame.columns)] if keys else result[list(frame.columns)]


def _with_times(frame: pd.DataFrame, times: pd.Series) -> pd.DataFrame:
    """Text dates, as the datetimes that they were read as: a half alone might be ambiguous."""
    index = frame.index
    if times.name in frame.columns:
        frame[times.name] = times.array
    elif index.nlevels == 1:
        frame.index = pd.Index(times)
    else:
        levels = [times if name == times.name else index.get_level_values(i) for i, name in enumerate(index.names)]
        frame.index = pd.MultiIndex.from_arrays(levels, names=index.names)
    return frame
