"""Events in a call: what the panel shows of their effects as of each cutoff, and batches without them."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..frames.columns import take
from ..frames.events import EVENTS, EventColumn, read_events
from ..frames.keys import Keys
from ..frames.metadata import Metadata
from ..frames.time.spans import first_positions, period_days
from ..models import history
from ..models.batch import Batch
from ..models.effects import EFFECT, EVENT, OFFSET, ORIGIN, SEEN, SHUT, Layout, Removed, panel_priors, without_events
from ..runtime import threads
from ..runtime.caching import cached_property, shared
from ..runtime.errors import DataError, Text
from ..runtime.jit import Ints, Matrix
from ..runtime.limits import MAX_COUNT
from ..runtime.sums import numbered
from .backends.base import Backend
from .sample import PanelTime, Pools, Sample
from .schedule import Chunk, Cost, Schedule

DAYS_AROUND, MOST_PARTS = 3, 24
"""A label has effects on up to so many periods before and after it. Within a day, each hour has its own instead."""
EFFECT_COLUMNS = "event", "offset", "effect", "n"
_NEIGHBOURS = 4
"""The periods to either side that show the level, in weekly and slower data."""


@dataclass(frozen=True, eq=False)
class KnownEvents:
    columns: list[EventColumn]
    metadata: Metadata
    lag: int
    """The season of the references."""
    ahead: int
    """How many periods past the data they are needed."""

    @classmethod
    def read(cls, given: Any, backend: Backend, ahead: int) -> KnownEvents | None:
        if given is None or backend.metadata is None or backend.is_empty:
            return None
        metadata, days = backend.metadata, period_days(backend.metadata.calendar, backend.metadata.first)
        lag = (backend.long_season if days < 1 else None) or backend.season_length or 1
        lag = 1 if 2 <= days < 28 else lag  # Holidays drift among the weeks of a year.
        columns = read_events(given, metadata, ahead, backend.data_columns)
        return cls(columns, metadata, lag, ahead) if columns else None

    @property
    def names(self) -> list[Hashable]:
        return [each.name for each in self.columns]

    @cached_property
    def _days(self) -> float:
        return period_days(self.metadata.calendar, self.metadata.first)

    @cached_property
    def _variants(self) -> tuple[Ints, Ints]:
        """As ``Layout.parts`` and ``Layout.reaches``."""
        lengths = [np.quantile(each.spans.ends - each.spans.begins, 0.9) for each in self.columns]
        parts = np.clip(lengths, 1, MOST_PARTS if 0 < self._days < 1 else 1).astype(np.int64)
        around = [0 if each.is_flag or self._days != 1 else each.room(DAYS_AROUND) for each in self.columns]
        return parts, np.array(around)

    @cached_property
    def numbering(self) -> tuple[Ints, Ints, Ints]:
        """For each effect: its column, its event there, and its part of the day or its distance from the event."""
        found = [
            (c, event, variant if parts > 1 else (variant + 1) // 2 * (1 if variant % 2 else -1))
            for c, (column, parts, reach) in enumerate(zip(self.columns, *self._variants, strict=True))
            for event in range(len(column.names))
            for variant in range(parts + 2 * reach)
        ]
        columns, events, offsets = np.array(found, dtype=np.int64).reshape(-1, 3).T
        return columns, events, offsets

    @cached_property
    def _layout(self) -> Layout:
        (parts, reaches), fields, rows, slots = self._variants, [], 0, 0
        for c, each in enumerate(self.columns):
            events = np.searchsorted(self.numbering[0], c) + each.events * (parts[c] + 2 * reaches[c])
            fields.append((each.runs[:-1] + rows, events, each.slots + slots if slots else each.slots, *each.spans))
            rows, slots = rows + len(each.slots), slots + len(each.spans.begins)
        runs, events, times, begins, ends = map(np.concatenate, zip(*fields, strict=True))
        return Layout(np.append(runs, rows), events, times, begins, ends, self.metadata.calendar.step, parts, reaches)

    def placed(self, schedule: Schedule | Chunk, series: Ints) -> Ints:
        """For some series of a schedule: what ``without_events`` takes as ``placed``."""
        line = schedule.timeline
        assert line is not None
        firsts = first_positions(line.calendar, line.positions[series], line.anchors[series])
        return np.column_stack([firsts, _runs(schedule.keys, self)[series]])

    def matched(self, schedule: Schedule) -> Ints:
        """By column: how many series its table has."""
        return np.array([np.count_nonzero(each >= 0) for each in _keys(schedule.keys, self)])

    def check(self, matched: Ints, time: PanelTime, last: int) -> None:
        """``last`` is the latest period of the panel that is forecast."""
        calendar, anchor = time.calendar, np.array([time.anchor])
        last = min(last, int(time.before(*calendar.locate(np.array([self.metadata.last])))[0]) + self.ahead)
        position = np.array([time.position + last * calendar.step])
        for column, count in zip(self.columns, matched, strict=True):
            if not count:
                raise DataError(
                    Text("None of the series in ", EVENTS, f", such as {column.keys.label(0)}, is in data."),
                    f"Check that {list(column.keys.columns)} match, in type too.",
                )
            if column.last is not None and column.last < first_positions(calendar, position, anchor)[0]:
                until = calendar.time_type.show(calendar.ticks(position, anchor)[0])
                raise DataError(
                    Text(
                        "The table of ", EVENTS, f" with the column {column.name!r} has a row for every period, but "
                        f"stops before {until}, the last one forecast.",
                    ),
                    "Add the periods to come. If nothing happens in those, keep only the rows that have an event.",
                )  # fmt: skip

    def removed(self, batch: Batch, placed: Ints, skipped: Ints, priors: Matrix, records: bool = False) -> Removed:
        """Each series of the batch has one origin, and lacks its first ``skipped`` periods."""
        placed[:, 0] += skipped * self.metadata.calendar.step
        reach = self.lag if self.lag > 1 and self._days < 2 else _NEIGHBOURS
        return without_events(batch, placed, self._layout, priors, self.lag, reach, records)

    def learned(self, sample: Sample, pools: Pools) -> Effects:
        columns, _, offsets = self.numbering
        families = numbered(columns, offsets)[0]

        def of_pool(pool: int) -> Matrix:
            found = self.removed(*sample.apart(pools, range(pool, pool + 1), 1, 0), np.empty((0, 0)), records=True)
            return panel_priors(found.records, found.shocks, families)

        found = threads.run(of_pool, range(len(pools)), large=True)
        return Effects(self, pools, np.concatenate([np.empty((0, len(families))), *found]))


@shared
def _keys(keys: Keys | None, events: KnownEvents) -> list[Ints]:
    assert keys is not None, "events run only on frames"
    return [column.keys_of(keys) for column in events.columns]


@shared
def _runs(keys: Keys | None, events: KnownEvents) -> Ints:
    found, done = [], 0
    for column, own in zip(events.columns, _keys(keys, events), strict=True):
        found += [(done + column.firsts[own + each]) * (own >= 0) for each in (0, 1)]
        done += len(column.events)
    return np.column_stack(found)


@dataclass(frozen=True, eq=False)
class Effects:
    events: KnownEvents
    pools: Pools
    priors: Matrix

    def of_chunk(self, chunk: Chunk, input_size: int | None, records: bool = False) -> Removed:
        """Each origin has its own effects, and so its own history."""
        batch = self.pools.placed(chunk)
        apart, placed = batch.sliding(input_size or MAX_COUNT), self.events.placed(chunk, chunk.origin_series)
        return self.events.removed(apart, placed, batch.stops - apart.stops, self.priors, records)

    def of_sample(self, batch: Batch, placed: Ints, skipped: Ints) -> Batch:
        return self.events.removed(batch, placed, skipped, self.priors).batch


def effects_frame(effects: Effects | None, schedule: Schedule) -> pd.DataFrame:
    """What ``fastbase.effects`` returns, from one origin for each series."""

    def of_chunk(chunk: Chunk) -> Matrix:
        assert effects is not None
        records, totals = effects.of_chunk(chunk, None, records=True).records, history.totals(chunk.batch)
        origins = records[:, ORIGIN].astype(np.int64)
        # A signed series' factor is of a large offset.
        units = np.where(records[:, OFFSET] > 0, records[:, OFFSET] * (totals.observed / totals.volume)[origins], 1)
        change = np.where(records[:, EFFECT] < SHUT, -1.0, (records[:, EFFECT] - 1) * units)
        return np.array([chunk.origin_series[origins], records[:, EVENT], change, records[:, SEEN]])

    found, names, offsets = np.empty((4, 0)), pd.Series([], dtype="string"), np.empty(0, dtype=np.int64)
    if effects is not None:
        found = schedule.fold(lambda chunks: np.hstack([*map(of_chunk, chunks)]), np.hstack, Cost(passes=8))
        columns, events, offsets = effects.events.numbering
        labels = [effects.events.columns[c].names[e] for c, e in zip(columns.tolist(), events.tolist(), strict=True)]
        names = pd.Series(labels, dtype="string")
    series, numbers, seen = found[[0, 1, 3]].astype(np.int64)
    kept = np.flatnonzero((found[2] != 0) | (offsets[numbers] == 0))
    kept = kept[np.lexsort((offsets[numbers[kept]], pd.factorize(names)[0][numbers[kept]], series[kept]))]
    assert schedule.keys is not None
    values = take(names, numbers[kept]), offsets[numbers[kept]], found[2, kept], seen[kept]
    return pd.DataFrame({**schedule.keys.take(series[kept]), **dict(zip(EFFECT_COLUMNS, values, strict=True))})
