"""What belongs to a whole panel, settled once from surveys of its parts."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from ..calendars.base import Calendar, Fixed
from ..calendars.differences import Links
from ..calendars.frequency import stated
from ..calendars.inference import infer
from ..calendars.misfits import Owner
from ..calendars.time_types import LARGEST, NULL, Clock
from .rows import Rows
from .schema import Layout


@dataclass(frozen=True)
class Survey:
    """The links of some series, and their earliest tick, latest tick, and latest observed tick."""

    clock: Clock
    links: Links
    rows: int
    first: int
    last: int
    last_observed: int

    @classmethod
    def of(cls, rows: Rows) -> Survey:
        first, last = rows.edges
        # Only a series that begins or ends with NaN needs another look at its rows.
        padded = rows.groups.starts[rows.groups.starts < rows.starts]
        complete = rows.observed_ends == rows.groups.ends
        cut_short = rows.observed_ends[~complete & (rows.observed_ends > rows.starts)]
        return cls(
            rows.clock,
            rows.links,
            len(rows.ticks),
            int(rows.tick(padded).min(initial=first.min(initial=LARGEST))),
            int(last.max(initial=NULL)),
            int(rows.tick(cut_short - 1).max(initial=last.max(initial=NULL, where=complete))),
        )

    @classmethod
    def merge(cls, parts: Sequence[Survey]) -> Survey:
        if len(parts) == 1:
            return parts[0]
        return cls(
            max(parts, key=lambda part: part.rows).clock,
            Links.merge([part.links for part in parts]),
            sum(part.rows for part in parts),
            min(part.first for part in parts),
            max(part.last for part in parts),
            max(part.last_observed for part in parts),
        )


@dataclass(frozen=True)
class Setting:
    layout: Layout
    calendar: Calendar
    rows: int
    first: int
    last: int
    last_observed: int

    @classmethod
    def of(cls, layout: Layout, survey: Survey, owner: Owner = lambda tick: "") -> Setting:
        clock, links = survey.clock, survey.links
        calendar: Calendar
        if not survey.rows:
            calendar = Fixed(clock, 1)
        elif layout.freq is None:
            calendar = infer(clock, links, owner)
        else:
            calendar = stated(clock, layout.freq, links, survey.first, layout.gaps, owner)
        last_observed = survey.last if survey.last_observed == NULL else survey.last_observed
        return cls(layout, calendar, survey.rows, survey.first, survey.last, last_observed)

    @property
    def clock(self) -> Clock:
        return self.calendar.clock

    @property
    def season_length(self) -> int | None:
        """None where neither the call nor the times give one."""
        return self.layout.season_length or (self.calendar.season_length if self.rows else None)
