"""Known events: from a user's tables and mappings to the periods of a panel in which each event falls."""

from __future__ import annotations

import datetime as dt
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from ..runtime import threads
from ..runtime.arguments import several
from ..runtime.caching import cached_property
from ..runtime.errors import Argument, ArgumentTypeError, DataError, Text
from ..runtime.jit import Ints
from ..runtime.sums import numbered, offsets_of, ranges, run_starts
from .arrow import as_pandas, library, type_name
from .columns import distinct_numbers, is_null, take
from .keys import Keys
from .locating import locate
from .metadata import Metadata
from .ranking import rank_rows
from .scatter import Slots
from .schema import InMemoryFrame, LazyFrame, Schema, column, has_column
from .time import parts, time_types
from .time.calendars import Timeline
from .time.spans import Spans, first_positions, period_days, spans_of

Table: TypeAlias = InMemoryFrame | LazyFrame | pd.Series | Mapping[Any, Any]
Events: TypeAlias = Table | Sequence[Table] | None
EVENTS = Argument("events")
TAKEN = Text(
    EVENTS, " takes a frame with the time, any of the ids, and a column of flags or names for each kind of event; a "
    "mapping from date to name; or a list of those.",
)  # fmt: skip
_YES, _NO = ("true", "yes"), ("false", "no", "", "none", "null", "na", "n/a", "#n/a", "nan", "-")
_MAPPED = "event"
_MOST, _NEARLY_ALL, _SEVERAL = 0.75, 0.9, 24
_SHORTEST_SPAN, _WORKING_WEEK = 60, 0.55
_EVEN = 1.2
"""Times up to this many of their shortest step apart follow each other, as months do."""


@dataclass(frozen=True, eq=False)
class EventColumn:
    """Key ``k`` has the runs ``firsts[k]:firsts[k + 1]``. Run ``r`` is one event, at ``slots[runs[r]:runs[r + 1]]``."""

    name: Hashable
    names: list[str]
    """Of its events."""
    is_flag: bool
    keys: Keys
    firsts: Ints
    runs: Ints
    events: Ints
    slots: Ints
    spans: Spans
    """By slot."""
    last: int | None
    """The position of its last period, if its table has a row for every one."""

    def room(self, most: int) -> int:
        """How many periods before and after its events can be set apart too, leaving half of all periods plain."""
        begins, ends = self.spans
        periods = max(int(ends[-1] - begins[0]), _SHORTEST_SPAN) * np.count_nonzero(np.diff(self.firsts))
        spells = 1 + np.count_nonzero(begins[self.slots[1:]] != ends[self.slots[:-1]])
        return int(np.clip((periods // 2 - len(self.slots)) // (2 * spells), 0, most))

    def keys_of(self, series: Keys) -> Ints:
        """The key of each series, or -1."""
        if not self.keys.columns:
            return np.full(len(series), len(self.keys) - 1)
        return self.keys.find(Keys({name: series.columns[name] for name in self.keys.columns}, len(series)))

    def at(self, ids: Keys, timeline: Timeline, series: Ints, periods: Ints) -> pd.Series:
        """The name of the event in these periods of these series, if there is one."""
        keys, step = self.keys_of(ids)[series], timeline.calendar.step
        firsts = first_positions(timeline.calendar, timeline.positions, timeline.anchors)[series] + periods * step
        wanted, width = distinct_numbers(keys[keys >= 0]), len(self.spans.ends) + 1
        runs = ranges(self.firsts[wanted], counts := np.diff(self.firsts)[wanted])
        slots = self.slots[ranges(self.runs[runs], sizes := np.diff(self.runs)[runs])]
        order = np.argsort(listed := wanted.repeat(counts).repeat(sizes) * width + slots, kind="stable")
        # Of each key's times, the first that ends after the period begins.
        at = np.searchsorted(listed[order], keys * width + np.searchsorted(self.spans.ends, firsts, side="right"))
        owners, begins, events = (
            np.append(each[order], -2)[at]
            for each in (listed // width, self.spans.begins[slots], self.events[runs].repeat(sizes))
        )
        found = (owners == keys) & (begins < firsts + step)
        return pd.Series([*self.names, None], dtype="string").take(np.where(found, events, -1)).reset_index(drop=True)


def read_events(given: Any, metadata: Metadata, ahead: int, data_columns: Sequence[Hashable]) -> list[EventColumn]:
    """Flags come first, the commonest leading. ``ahead`` is how many periods past the data they may be needed."""
    frames: dict[Hashable, list[pd.DataFrame]] = {}
    for i, each in enumerate(given if isinstance(given, list | tuple) else [given]):
        frame = _mapped(each, metadata, ahead) if isinstance(each, Mapping) else _in_memory(each, metadata.schema)
        # Frames with the same columns are parts of one table, such as its past and its future.
        frames.setdefault(i if isinstance(each, Mapping) else frozenset(frame.columns), []).append(frame)
    try:
        tables = [each[0] if len(each) == 1 else pd.concat(each) for each in frames.values()]
        found = [each for table in tables if len(table) for each in _Table(table, metadata).columns(data_columns)]
    except DataError as error:
        remedy = TAKEN if error.argument == "time_col" else error.remedy
        raise DataError(Text("In ", EVENTS, ": ", error.cause), remedy) from None
    return sorted(found, key=lambda each: -len(each.slots) / max(len(each.keys), 1) if each.is_flag else 1)


def _in_memory(table: Any, schema: Schema) -> pd.DataFrame:
    if isinstance(table, pd.Series):
        return table.to_frame(_MAPPED if table.name is None else table.name)
    if type(table).__name__ not in ("DataFrame", "LazyFrame", "Table", "RecordBatch"):
        raise ArgumentTypeError(Text(EVENTS, f" cannot use a {type_name(table)}."), TAKEN)
    if library(table) in ("dask", "dask_expr", "pyspark"):
        table = table.toArrow() if library(table) == "pyspark" else table.compute()
    return as_pandas("events", table)[0]


def _mapped(mapping: Mapping[Any, Any], metadata: Metadata, ahead: int) -> pd.DataFrame:
    if days := period_days(metadata.calendar, metadata.first):
        first, last = (int(metadata.time_type.show(tick)[:4]) for tick in (metadata.first, metadata.last))
        # A calendar of holidays fills in a year when it is asked for a date of it.
        for year in range(max(first - 1, 1), min(last + 2 + int(ahead * days / 365), last + 100, dt.MAXYEAR)):
            mapping.get(dt.date(year, 1, 1))
    if any(isinstance(each, dt.date) for names in mapping.values() for each in several(names)):
        raise DataError(
            Text("In ", EVENTS, ", a mapping must give a name for each key, not a date."),
            "Turn it round, from each date to its name.",
        )
    rows = [
        (time, name)
        for time, names in mapping.items()
        for name in (names.split("; ") if isinstance(names, str) else several(names))
    ]
    return pd.DataFrame(rows, columns=pd.Index([metadata.schema.time_col, _MAPPED]), dtype=object)


@dataclass(frozen=True)
class _Coded:
    """A column by row: ``codes`` number its values, and ``names`` says what event each of those is, if any."""

    codes: np.ndarray
    names: list[str | None]

    @classmethod
    def of(cls, values: pd.Series) -> _Coded:
        if values.dtype == bool:
            return cls(values.to_numpy().view(np.uint8), [None, str(values.name)])
        codes, examples = rank_rows([values], np.int32)
        given = zip(distinct := take(values, examples), is_null(distinct), strict=True)
        return cls(codes, [None if null else _name(each, values.name) for each, null in given])

    @cached_property
    def has_event(self) -> np.ndarray:
        """By row."""
        is_event = np.array([name is not None for name in self.names])
        return self.codes == int(is_event.argmax()) if is_event.sum() == 1 else is_event[self.codes]

    def without_usual(self) -> _Coded:
        """What most rows hold, such as "open", is no event, and its absence is one."""
        if 2 * np.count_nonzero(self.has_event) <= len(self.codes):
            return self
        usual = self.names[np.bincount(self.codes).argmax()]
        return replace(self, names=[None if name == usual else name or f"not {usual}" for name in self.names])


def _name(value: Any, column: Hashable) -> str | None:
    text = str(value).strip()
    if text.lower() in (*_YES, *_NO):
        return str(column) if text.lower() in _YES else None
    try:
        if float(text) in (0, 1):
            return str(column) if float(text) else None
    except ValueError:
        if isinstance(value, str):
            return text
    raise DataError(f"Column {column!r} is no id of the data, and its value {text} is no flag and no name.", TAKEN)


class _Table:
    def __init__(self, frame: pd.DataFrame, metadata: Metadata) -> None:
        schema, self.metadata = metadata.schema, metadata
        if not all(has_column(frame, name) for name in schema.time_parts):
            date = parts.recognised(schema.time_parts).get(parts.DATE)
            schema = replace(schema, time_parts=(), time_col=date if has_column(frame, date) else schema.time_col)
        schema = replace(schema, ids=tuple(name for name in schema.ids if has_column(frame, name)))
        frame, dated = schema.with_time(frame), metadata.time_type.kind != "integer"
        time_type = time_types.read(column(frame, schema.time_col, "time_col"), schema.date_format, True, dated)[0]
        self.rows = rows = locate(frame, schema, time_type)
        names = [name for name in frame.columns if name not in (*schema.ids, schema.time_col, *schema.time_parts)]
        if not names:
            raise DataError(f"There is no column of events beside {list(frame.columns)}.", TAKEN)
        self.coded = {name: _Coded.of(column(rows.frame, name, "events")) for name in names}
        self.times = distinct_numbers(rows.ticks)
        self.spans = spans_of(time_type, self.times, metadata.calendar, metadata.first)

    def columns(self, data_columns: Sequence[Hashable]) -> list[EventColumn]:
        metadata, (begins, ends), gaps = self.metadata, self.spans, np.diff(self.times.astype(np.float64))
        self._refuse_other_ids(data_columns)
        follows = begins[1:] - ends[:-1] < metadata.calendar.step
        unbroken = follows & (gaps <= _EVEN * gaps.min(initial=np.inf))
        within_days = 0 < period_days(metadata.calendar, metadata.first) < 1
        periods = np.ptp(metadata.calendar.locate(np.array([metadata.first, metadata.last]))[0])
        is_long = 2 * (ends[-1] - begins[0]) >= periods
        # A table has a row for every period if it says where nothing happens, or has no room for that.
        is_full = is_long and len(self.rows.ticks) >= _NEARLY_ALL * len(self.rows.owners.keys) * len(self.times)
        # Campaigns follow each other day by day too, but for little of the time.
        is_dense = gaps[unbroken].sum() > _WORKING_WEEK * gaps.sum() or (within_days and follows.all())
        is_regular = (len(gaps) > 1 and unbroken.mean() >= _MOST and is_dense) and (
            not reduce(np.logical_or, [each.has_event for each in self.coded.values()]).all()
            or (is_full and any(np.ptp(each.codes) for each in self.coded.values()))
        )
        last = (self._earliest_end() if is_full else int(ends[-1] - 1)) if is_regular else None
        return [
            self._column(name, each.without_usual() if is_regular and is_long else each, last)
            for name, each in self.coded.items()
        ]

    def _earliest_end(self) -> int:
        """The last position that the table has for all those of its keys that it has up to the end of the data."""
        calendar, ends = self.metadata.calendar, self.spans.ends
        last = first_positions(calendar, *calendar.locate(np.array([self.metadata.last])))[0]
        since = self.times[min(int(np.searchsorted(ends, last, side="right")), len(ends) - 1)]
        latest = np.full(len(self.rows.owners.keys), since - 1)
        for piece in threads.slices(len(self.rows.ticks)):
            rows = np.flatnonzero(self.rows.ticks[piece] >= since)
            np.maximum.at(latest, self.rows.owners.of_rows(piece)[rows], self.rows.ticks[piece][rows])
        return int(ends[np.searchsorted(self.times, latest[latest >= since].min())] - 1)

    def _refuse_other_ids(self, data_columns: Sequence[Hashable]) -> None:
        """A column of names that tells rows apart would give one shop's events to all."""
        ids = self.metadata.schema.ids
        if len(self.coded) == 1 or 0 < len(ids) == len(self.rows.owners.keys.columns):
            return
        for name, each in self.coded.items():
            if len(each.names) > 1 and all(each.names):
                cells = numbered(self.rows.owners.of_rows().astype(np.int64), Slots(self.times)(self.rows.ticks))[1]
                if name in (*data_columns, *Schema().ids) or len(cells) < _NEARLY_ALL * len(self.rows.ticks):
                    raise DataError(
                        f"Column {name!r} looks like an id, but those of the data are {list(ids)}.",
                        "Join the table to those. If the column does name events, pass it in a table of its own.",
                    )

    def _column(self, name: Hashable, coded: _Coded, last: int | None) -> EventColumn:
        names, keys = sorted({each for each in coded.names if each}), self.rows.owners.keys
        places, count = {each: i for i, each in enumerate([*names, None])}, max(len(names), 1)
        numbers, bits = np.array([places[each] for each in coded.names]), len(self.times).bit_length()
        slots = Slots(self.times)

        def pack(piece: slice) -> Ints:
            """Key, event and time as one number, which sorts in that order."""
            rows = np.flatnonzero(coded.has_event[piece])
            runs = self.rows.owners.of_rows(piece)[rows].astype(np.int64)
            runs = runs * count + numbers[coded.codes[piece][rows]] if count > 1 else runs
            return runs << bits | slots(self.rows.ticks[piece][rows])

        packed = np.concatenate(threads.run(pack, threads.slices(len(coded.codes), threads.PIECE // 8)))
        if (packed[1:] < packed[:-1]).any():
            packed.sort()
        is_flag = names in ([str(name)], [f"not {name}"])
        packed = self._beyond_usual(packed, bits) if is_flag else packed
        runs = run_starts(packed >> bits)
        owners, events = np.divmod(packed[runs] >> bits, count)
        return EventColumn(
            name, names, is_flag, keys, offsets_of(np.bincount(owners, minlength=len(keys))),
            np.append(runs, len(packed)), events, packed & ((1 << bits) - 1), self.spans, last,
        )  # fmt: skip

    def _beyond_usual(self, packed: Ints, bits: int) -> Ints:
        """A flag that nearly every week has on some day, as "closed" does, marks the weeks with more such days."""
        calendar = self.metadata.calendar
        first = first_positions(calendar, *calendar.locate(np.array([self.metadata.first])))
        periods = (self.spans.begins - first) // calendar.step
        if not len(packed) or (np.diff(periods[self.spans.ends > self.spans.begins]) > 0).all():
            return packed
        owners, periods = packed >> bits, periods[packed & ((1 << bits) - 1)]
        runs, counts = run_starts(owners), np.diff(run_starts(owners, periods), append=len(packed))
        spanned = periods[np.append(runs[1:], len(packed)) - 1] - periods[runs] + 1
        is_common = len(counts) > _NEARLY_ALL * spanned.sum() and spanned.max() > _SEVERAL
        return packed[np.repeat(counts > np.median(counts), counts)] if is_common else packed
