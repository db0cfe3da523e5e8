"""A guess at a panel's periods, from its distinct times alone."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..calendars.differences import count_differences
from ..calendars.misfits import Lookup
from ..calendars.time_types import NULL, TimeType
from ..calendars.timeline import Timeline
from ..runtime.jit import Ints
from ..runtime.sums import Sums
from .metadata import Metadata, TimeSummary
from .schema import Schema

SPARSEST = 6
"""The most periods for each time, and the most cells of a grid for each row."""
_MOST_TICKS = 1 << 20


class GiveUp(Exception):
    """This frame is left to the general reader."""


@dataclass(frozen=True)
class Periods:
    """Every period from the first time to the last. That of a time is ``places[(tick - ticks[0]) / size]``."""

    metadata: Metadata
    timeline: Timeline
    ticks: Ints
    size: int
    places: Ints
    adjacent: Ints
    """The periods that have rows, as the next one has too."""

    @classmethod
    def of(cls, schema: Schema, time_type: TimeType, times: Ints) -> Periods:
        zero = np.zeros(1, dtype=np.int64)
        if len(times) < 2 or times[0] == NULL or (differences := count_differences(times, zero, time_type)) is None:
            raise GiveUp
        size, first, last = int(np.gcd.reduce(np.diff(times))), int(times[0]), int(times[-1])
        if not 0 < last - first < min(size * _MOST_TICKS, 1 << 62):
            raise GiveUp
        summary = TimeSummary(time_type, differences, len(times), first, last, last, Sums.counting(times[:1]))
        metadata = Metadata.of(schema, summary, Lookup(lambda _: "", lambda: times))
        calendar = metadata.calendar
        positions, anchors = calendar.locate(times[:1])
        timeline = Timeline(calendar, positions, calendar.anchors(times, zero, zero + len(times), anchors))
        periods = timeline.floor(np.zeros_like(times), times)
        if periods[0] or periods[-1] > SPARSEST * len(times):
            raise GiveUp
        ticks, places = timeline.ticks(zero, zero, int(periods[-1]) + 1), np.empty((last - first) // size + 1, np.int64)
        if (ticks[periods] != times).any():
            raise GiveUp
        places[(times - first) // size] = periods
        return cls(metadata, timeline, ticks, size, places, periods[:-1][np.diff(periods) == 1])
