"""Put each row's value at its period, leaving room for the periods that have no row."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from ..runtime import limits
from ..runtime.errors import Argument, DataError, Text
from ..runtime.jit import Codes, Floats, Ints, OutFloats, kernel
from ..runtime.scans import observed_span
from ..runtime.sums import all_equal, offsets_of
from ..runtime.warning import Warnings
from .grouping import Owners
from .keys import Keys
from .metadata import Metadata
from .rows import Rows, in_series
from .scatter import scatter
from .time.calendars import Calendar, Timeline
from .time.listed import OffsetCalendar
from .time.time_types import NULL

ABSENT = Text(
    "{count} periods have no row in {series}, and are treated as missing. If absent means zero, pass ",
    Argument("gaps", "zero"), "; ", Argument("gaps", "raise"), " makes it an error.",
)  # fmt: skip


@dataclass(frozen=True)
class Placed:
    """Series ``s`` is ``values[starts[s]:ends[s]]``, from its first observation on."""

    values: Floats
    starts: Ints
    ends: Ints
    observed: Ints
    """Each series' length without its trailing NaN."""
    timeline: Timeline


def place(rows: Rows, metadata: Metadata, warnings: Warnings) -> Placed:
    calendar, gaps = metadata.calendar, metadata.schema.gaps
    starts, ends = rows.starts, rows.groups.ends
    timeline = _timeline(rows, metadata)
    sizes = ends - starts
    lengths = spans = (_locate_edges(calendar, rows.edges[1])[0] - timeline.positions) // calendar.step + 1
    if gaps == "zero":
        lengths = np.maximum(lengths, timeline.floor(np.arange(len(sizes)), metadata.last) + 1)
    absent = lengths - sizes
    if not absent.any():
        stamps = None if calendar.exact else (rows.ticks, starts, ends)
        return Placed(rows.values, starts, ends, rows.observed_ends - starts, replace(timeline, stamps=stamps))

    _check_absent(rows, metadata, timeline, absent, spans - sizes)
    if gaps == "missing":
        warnings.count(ABSENT, absent, rows.groups.keys.labeller)
    offsets = offsets_of(lengths)
    values = np.full(offsets[-1], 0.0 if gaps == "zero" else np.nan)
    own_ticks = None if calendar.exact else np.full(offsets[-1], NULL)
    runs = np.argsort(starts, kind="stable")
    owners = Owners(rows.groups.keys, runs.astype(np.int32), np.append(0, ends[runs]))

    def periods(some: slice, series: Codes) -> Ints:
        """Padding goes to the first period, whose own row comes after it."""
        positions = calendar.locate(rows.ticks[some].astype(np.int64, copy=False))[0]
        return np.maximum(positions - timeline.positions[series], 0) // calendar.step

    scatter(owners, offsets[:-1], periods, [rows.values], [values[None]])
    if own_ticks is not None:
        bits = rows.ticks.astype(np.int64, copy=False).view(np.float64)
        scatter(owners, offsets[:-1], periods, [bits], [own_ticks.view(np.float64)[None]])
    # A series with no value at all may have gained zeros, before which its NaN is padding.
    ends = offsets[1:]
    starts, observed_ends = observed_span(values, offsets[:-1], ends)
    positions = timeline.positions + (starts - offsets[:-1]) * calendar.step
    timeline = replace(timeline, positions=positions, stamps=None if own_ticks is None else (own_ticks, starts, ends))
    return Placed(values, starts, ends, observed_ends - starts, timeline)


def _locate_edges(calendar: Calendar, ticks: Ints) -> tuple[Ints, Ints]:
    """``calendar.locate``, with a shortcut for the usual case that all series begin, or end, on one date."""
    if not all_equal(ticks):
        return calendar.locate(ticks)
    position, anchor = calendar.locate(ticks[:1])
    return position.repeat(len(ticks)), anchor.repeat(len(ticks))


def _timeline(rows: Rows, metadata: Metadata) -> Timeline:
    calendar, time_type = metadata.calendar, metadata.time_type
    first = rows.edges[0]
    # Later rows were checked in pairs when the calendar was found. But pairs under a day apart were checked by one
    # example of each length, which is not enough for a listed calendar such as business hours.
    unchecked = rows.ticks.astype(np.int64, copy=False) if isinstance(calendar, OffsetCalendar) else first
    odd = unchecked[~calendar.admits(unchecked)]
    if len(odd):
        freq = metadata.schema.freq
        inferred = f"The step of the other series, {calendar.name(metadata.first)},"
        date = f"{time_type.show(odd[0])}{rows.owner(odd[0])}, in column {time_type.name!r}"
        raise DataError(
            Text(inferred if freq is None else Argument("freq", freq), f" contradicts the date {date}."),
            Text("Correct it, or pass a ", Argument("freq"), " that fits every date."),
        )
    positions, anchors = _locate_edges(calendar, first)
    anchors = calendar.anchors(rows.ticks, rows.starts, rows.groups.ends, anchors)
    if anchors.min(initial=0) < 0:
        series = int(anchors.argmin())
        raise DataError(
            f"The dates from {time_type.show(first[series])} to "
            f"{time_type.show(rows.ticks[rows.groups.ends[series] - 1])}"
            f"{in_series(rows.groups, series)} are about monthly, but stray over three days from any one day "
            "of the month.",
            Text(f"Move column {time_type.name!r} to the start of each month, or pass ", Argument("freq", ...), "."),
        )
    return Timeline(calendar, positions, anchors)


def _check_absent(rows: Rows, metadata: Metadata, timeline: Timeline, absent: Ints, inner: Ints) -> None:
    """Raise if too many periods have no row, or if any has none under ``gaps="raise"``.

    ``absent`` counts those periods in each series, and ``inner`` only the ones between the series' own rows.
    """
    sizes = rows.groups.ends - rows.starts
    # A negative count has overflowed.
    excess = np.where(absent < 0, np.inf, absent - limits.absent_in_series(sizes))
    total, most = absent.sum(dtype=np.float64), limits.absent_in_panel(len(rows.ticks))
    too_many = excess.max() > 0 or total > most
    if not too_many and metadata.schema.gaps != "raise":
        return
    # One mistyped date stretches every series under gaps="zero"; the culprit has the gap within its own rows.
    worst = inner.argmax() if 2 * inner.max() > absent.max() else excess.argmax()
    series = int(worst if too_many else (absent > 0).argmax())
    time_type, calendar = metadata.time_type, metadata.calendar
    ticks = rows.tick(np.arange(rows.starts[series], rows.groups.ends[series]))
    reaches_end = metadata.schema.gaps == "zero" and ticks[-1] < metadata.last
    ticks = np.append(ticks, metadata.last) if reaches_end else ticks
    at = int(np.diff(calendar.locate(ticks)[0].astype(np.float64)).argmax())
    gap = f"between {time_type.show(ticks[at])} and {time_type.show(ticks[at + 1])}{in_series(rows.groups, series)}"
    if reaches_end and at == len(ticks) - 2:
        gap += f" (the panel's last date{rows.owner(metadata.last) and ', found' + rows.owner(metadata.last)})"
    if too_many:
        limit = limits.absent_in_series(int(sizes[series])) if excess.max() > 0 else most
        raise DataError(
            f"Column {time_type.name!r} skips more than the limit of {limit:,} periods, most of all {gap}.",
            Text("Look for a mistyped date, or pass a coarser ", Argument("freq"), " or fewer series."),
        )
    first = timeline.ticks(np.array([series]), timeline.floor(np.array([series]), ticks[at]) + 1)[0]
    raise DataError(
        f"Column {time_type.name!r} has no row for {time_type.show(first)}, {gap}; {int(total):,} periods are absent "
        "in all.",
        Text("Add the rows, or pass ", Argument("gaps", "missing"), " or ", Argument("gaps", "zero"), "."),
    )


_SURE = 10.0
"""Gaps at random make a series of the panel look that even once in e to this power."""
_EVEN = 1.3
"""Distances up to this many times the shortest are the same step, as those of months and fiscal periods are."""
_ODD_COST = 1.5
_MONTH = 27


def refuse_coarser_series(
    values: Floats, starts: Ints, observed: Ints, timeline: Timeline, keys: Keys, metadata: Metadata, has_gaps: bool
) -> None:
    """A stated ``freq`` is doubted only for monthly or longer steps. NaN in every other row is taken as meant."""
    time_type, suspects = metadata.time_type, np.flatnonzero(np.isnan(values.take(starts + 1, mode="clip")))
    if time_type.kind == "integer" or not len(suspects):
        return
    evidence, steps = np.empty((2, len(suspects)))
    _evenness(values, starts[suspects], observed[suspects], evidence, steps)
    sure = (evidence > _SURE + math.log(max(metadata.series, 1))) & (steps > 2 - has_gaps)
    series, apart = suspects[sure], steps[sure].astype(np.int64)
    first, second = timeline.ticks(series, 0 * apart), timeline.ticks(series, apart)
    monthly = second - first >= _MONTH * (time_type.per_day or np.inf)
    if (doubted := (metadata.schema.freq is None) | monthly).any():
        at = int(doubted.argmax())
        readings = "" if monthly[at] else Text("; if they are readings taken less often, state ", Argument("freq"))
        raise DataError(
            f"Series {keys.label(int(series[at]))} has a longer step than the panel's "
            f"{metadata.calendar.name(metadata.first)}: from {time_type.show(first[at])} on it has a value about every "
            f"{apart[at]} periods, each of which would be taken for one period's.",
            Text(
                "Forecast such series apart from the others. If they are zero in between, drop any NaN rows and pass ",
                Argument("gaps", "zero"), readings, ".",
            ),
        )  # fmt: skip


@kernel
def _evenness(values: Floats, starts: Ints, lengths: Ints, out: OutFloats, steps: OutFloats) -> None:
    """Each series' shortest step, and minus the log of the chance that gaps at random are as even as its own are."""
    for s in range(len(starts)):
        y = values[starts[s] :][: lengths[s]]
        shortest, last = len(y), 0
        for t in range(1, len(y)):
            if y[t] == y[t]:
                shortest, last = min(shortest, t - last), t
                if shortest == 1:
                    break
        even = odd = last = 0
        longest = shortest
        for t in range(1, len(y) if shortest > 1 else 0):
            if y[t] == y[t]:
                if t - last <= _EVEN * shortest:
                    even, longest = even + 1, max(longest, t - last)
                else:
                    odd += 1
                last = t
        # At the rate of gaps that makes such a step likeliest. The first step only sets the pattern.
        each = 1 + math.log((max(shortest, 1) - 0.5) / (longest - shortest + 1))
        out[s], steps[s] = max(even - 1, 0) * each - _ODD_COST * odd, shortest
