"""Put each row's value at its period, leaving room for the periods that have no row."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from .. import limits, threads
from ..errors import DataError, Notes
from ..jit import Floats, Ints
from ..screening import observed_span
from ..sums import offsets, ranges
from .clock import NULL
from .listed import Listed
from .rows import Rows, in_series
from .setting import Setting
from .timeline import Timeline

ABSENT = (
    "{count} periods have no row in {series}, and are treated as missing. If absent means zero, pass "
    "gaps='zero'; gaps='raise' makes it an error."
)


@dataclass(frozen=True)
class Placed:
    """Series ``s`` is ``values[starts[s]:ends[s]]``, from its first observation on."""

    values: Floats
    starts: Ints
    ends: Ints
    observed: Ints
    """Periods up to each series' last observation."""
    timeline: Timeline


def place(rows: Rows, setting: Setting, notes: Notes) -> Placed:
    calendar, gaps = setting.calendar, setting.layout.gaps
    starts, ends = rows.starts, rows.groups.ends
    timeline = _timeline(rows, setting)
    sizes = ends - starts
    lengths = spans = (calendar.locate(rows.tick(ends - 1))[0] - timeline.positions) // calendar.step + 1
    if gaps == "zero":
        lengths = np.maximum(lengths, timeline.floor(np.arange(len(sizes)), setting.last) + 1)
    absent = lengths - sizes
    if not absent.any():
        stamps = None if calendar.exact else (rows.ticks, starts, ends)
        return Placed(rows.values, starts, ends, rows.observed_ends - starts, replace(timeline, stamps=stamps))

    _check_absent(rows, setting, timeline, absent, spans - sizes)
    if gaps == "missing":
        notes.count(ABSENT, absent, rows.groups.keys.labeller)
    bounds = offsets(lengths)
    values = np.empty(bounds[-1])
    own_ticks = None if calendar.exact else np.full(bounds[-1], NULL)

    def fill(series: slice) -> None:
        source = ranges(starts[series], sizes[series])
        ticks = rows.tick(source)
        target = calendar.locate(ticks)[0] - np.repeat(timeline.positions[series], sizes[series])
        target //= calendar.step
        target += np.repeat(bounds[series], sizes[series])
        values[bounds[series.start] : bounds[series.stop]] = 0.0 if gaps == "zero" else np.nan
        values[target] = rows.values[source]
        if own_ticks is not None:
            own_ticks[target] = ticks

    threads.run(fill, threads.balanced(lengths, threads.PIECE // 8))
    # A series with no value at all may have gained zeros, before which its NaN is padding.
    ends = bounds[1:]
    starts, observed_ends = observed_span(values, bounds[:-1], ends)
    positions = timeline.positions + (starts - bounds[:-1]) * calendar.step
    timeline = replace(timeline, positions=positions, stamps=None if own_ticks is None else (own_ticks, starts, ends))
    return Placed(values, starts, ends, observed_ends - starts, timeline)


def _timeline(rows: Rows, setting: Setting) -> Timeline:
    calendar, clock = setting.calendar, setting.clock
    first = rows.tick(rows.starts)
    # Links vouch for every other row, unless a step too short to be days stood in for others of its length.
    unchecked = rows.ticks.astype(np.int64, copy=False) if isinstance(calendar, Listed) else first
    odd = unchecked[~calendar.admits(unchecked)]
    if len(odd):
        freq = setting.layout.freq
        step = f"The step of the other series, {calendar.name(setting.first)}," if freq is None else f"freq={freq!r}"
        raise DataError(
            f"{step} contradicts the date {clock.show(odd[0])}{rows.owner(odd[0])}, in column {clock.name!r}. "
            "Correct it, or pass a freq that fits every date."
        )
    positions, anchors = calendar.locate(first)
    anchors = calendar.anchors(rows.ticks, rows.starts, rows.groups.ends, anchors)
    if anchors.min(initial=0) < 0:
        series = int(anchors.argmin())
        raise DataError(
            f"The dates from {clock.show(first[series])} to {clock.show(rows.ticks[rows.groups.ends[series] - 1])}"
            f"{in_series(rows.groups, series)} are about monthly, but stray over three days from any one day "
            f"of the month. Move column {clock.name!r} to the start of each month, or pass freq=."
        )
    return Timeline(calendar, positions, anchors)


def _check_absent(rows: Rows, setting: Setting, timeline: Timeline, absent: Ints, inner: Ints) -> None:
    """``inner`` of each series' absent periods lie between its own rows."""
    sizes = rows.groups.ends - rows.starts
    # A negative count has overflowed.
    excess = np.where(absent < 0, np.inf, absent - limits.absent_in_series(sizes))
    total, most = absent.sum(dtype=np.float64), limits.absent_in_panel(len(rows.ticks))
    too_many = excess.max() > 0 or total > most
    if not too_many and setting.layout.gaps != "raise":
        return
    # One mistyped date stretches every series under gaps="zero"; the culprit has the gap within its own rows.
    worst = inner.argmax() if 2 * inner.max() > absent.max() else excess.argmax()
    series = int(worst if too_many else (absent > 0).argmax())
    clock, calendar = setting.clock, setting.calendar
    ticks = rows.tick(np.arange(rows.starts[series], rows.groups.ends[series]))
    reaches_end = setting.layout.gaps == "zero" and ticks[-1] < setting.last
    ticks = np.append(ticks, setting.last) if reaches_end else ticks
    at = int(np.diff(calendar.locate(ticks)[0].astype(np.float64)).argmax())
    gap = f"between {clock.show(ticks[at])} and {clock.show(ticks[at + 1])}{in_series(rows.groups, series)}"
    if reaches_end and at == len(ticks) - 2:
        gap += f" (the panel's last date{rows.owner(setting.last) and ', found' + rows.owner(setting.last)})"
    if too_many:
        limit = limits.absent_in_series(int(sizes[series])) if excess.max() > 0 else most
        raise DataError(
            f"Column {clock.name!r} skips more than the limit of {limit:,} periods, most of all {gap}. "
            "Look for a mistyped date, or pass a coarser freq or fewer series."
        )
    first = timeline.ticks(np.array([series]), timeline.floor(np.array([series]), ticks[at]) + 1)[0]
    raise DataError(
        f"Column {clock.name!r} has no row for {clock.show(first)}, {gap}; {int(total):,} periods are absent "
        "in all. Add the rows, or pass gaps='missing' or gaps='zero'."
    )
