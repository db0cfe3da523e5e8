"""Series whose own step is plainly longer than the panel's, as that of a monthly series among daily ones is."""

from __future__ import annotations

import math

import numpy as np

from ..calendars.timeline import Timeline
from ..runtime.errors import DataError
from ..runtime.jit import Floats, Ints, OutFloats, kernel
from ..runtime.messages import Argument, Text
from .keys import Keys
from .metadata import Metadata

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
