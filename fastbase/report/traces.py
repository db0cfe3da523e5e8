"""The few series that a plot shows, fetched from wherever the data is."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..backends import Backend, Partition
from ..columns.arrow import as_pandas
from ..columns.ranking import rank_rows
from ..columns.selection import take
from ..panel.keys import Keys
from ..panel.schema import Schema, column, has_column
from ..runtime.arguments import several
from ..runtime.errors import DataError
from ..runtime.jit import Floats, Ints
from ..runtime.messages import SHOWN, listing

MOST_SERIES = 100
"""Most series in one figure."""

LEAST_HISTORY, MOST_HISTORY = 36, 500
"""The range of the default number of periods before the first forecast."""

_Forecasts = tuple[Ints, Ints, dict[Hashable, Floats]]
"""The period and the window of each row of a series, and its columns."""

_NONE: _Forecasts = (np.empty(0, np.int64), np.empty(0, np.int64), {})


@dataclass(frozen=True)
class Trace:
    """Some periods of one series, ascending, and the rows forecast for them."""

    ids: tuple[Any, ...]
    periods: Ints
    ticks: Ints
    actual: Floats
    at: Ints
    """By row: its place among the periods."""
    windows: Ints
    """By row: equal for those of one cutoff."""
    columns: dict[Hashable, Floats]


def named_series(ids: Any, schema: Schema) -> Keys:
    """The ``ids`` argument, in its own order and without repeats."""
    names = schema.ids
    if not names:
        raise ValueError("ids chooses among series, but this data is one series without an id. Leave ids out.")
    if hasattr(ids, "columns"):
        frame = as_pandas("ids", ids)[0]
        columns = [column(frame, name, "id_col") for name in names]
        firsts = np.sort(np.unique(rank_rows(columns, nulls=True)[0], return_index=True)[1])
        rows = list(zip(*(take(each, firsts).tolist() for each in columns), strict=True))
    else:
        given = ids.to_pylist() if hasattr(ids, "to_pylist") else several(ids)
        if len(names) > 1 and isinstance(ids, tuple) and not any(isinstance(each, tuple | list) for each in ids):
            given = [ids]
        rows = [tuple(each) if isinstance(each, tuple | list) else (each,) for each in given]
    for row in rows[: MOST_SERIES + 1]:
        if len(row) != len(names) or not all(isinstance(each, Hashable) for each in row):
            form = f"a tuple of values of {list(names)}" if len(names) > 1 else f"a value of {names[0]!r}"
            raise ValueError(f"Each of ids must be {form}, not {row if len(row) != 1 else row[0]!r}.")
    rows = list(dict.fromkeys(rows))
    if not 0 < len(rows) <= MOST_SERIES:
        raise ValueError(f"ids must name from 1 to {MOST_SERIES} series, but names {len(rows):,}.")
    return Keys({name: pd.Series([row[i] for row in rows]) for i, name in enumerate(names)}, len(rows))


def first_series(source: Backend, count: int) -> tuple[Keys, int]:
    """The first series by id, of those with forecasts if there are predictions, and how many there are in all."""

    def first(part: Partition) -> tuple[pd.DataFrame, int]:
        keys = part.panel.keys
        series = np.arange(len(keys))
        if part.forecasts is not None:
            series = np.flatnonzero(part.predictions.groups.keys.find(keys) >= 0)
        return pd.DataFrame(keys.take(series[:count])), len(series)

    frames, totals = zip(*source.gather(first), strict=True)
    if not sum(totals):
        raise DataError(f"predictions has no row for any series of data. Check that {list(source.schema.ids)} match.")
    if not source.schema.ids:
        return Keys({}, 1), 1
    rows = pd.concat([each for each in frames if len(each)], ignore_index=True)
    keys = Keys({name: rows[name] for name in source.schema.ids}, len(rows))
    order = np.argsort(rank_rows(list(keys.columns.values()))[0])[:count]
    return Keys(keys.take(order), len(order)), sum(totals)


def fetch(source: Backend, wanted: Keys, columns: Sequence[Hashable], history: int | None) -> list[Trace]:
    """The wanted series, with these columns of the predictions. Only they leave their partitions."""

    def look(part: Partition) -> tuple[dict[int, Trace], list[str]]:
        keys = part.panel.keys
        found = {i: series for i, series in enumerate(keys.find(wanted).tolist()) if series >= 0}
        forecasts = _forecasts(part, wanted, columns) if found and part.forecasts is not None else {}
        traces = {i: _trace(part, series, forecasts.get(i, _NONE), history) for i, series in found.items()}
        return traces, [keys.label(series) for series in range(min(len(keys), SHOWN))]

    parts, examples = zip(*source.gather(look), strict=True)
    traces = {i: trace for part in parts for i, trace in part.items()}
    if unknown := [wanted.label(i) for i in range(len(wanted)) if i not in traces]:
        known = [label for part in examples for label in part][:SHOWN]
        raise DataError(f"data has no series {listing(unknown)}. Give ids as they are there: {', '.join(known)}.")
    return [traces[i] for i in range(len(wanted))]


def _forecasts(part: Partition, wanted: Keys, columns: Sequence[Hashable]) -> dict[int, _Forecasts]:
    """By position among the wanted, for those series that have any."""
    aligned, read, target = part.aligned(part.panel.metadata.calendar), part.predictions, part.schema.target_col
    numbers = {name: read.numbers(name) for name in [*columns, *[target] * has_column(read.frame, target)]}

    def of(series: int) -> _Forecasts:
        begin, end = aligned.first[series : series + 2]
        rows = slice(read.bounds[begin], read.bounds[end])
        origins = np.repeat(np.arange(begin, end), np.diff(read.bounds[begin : end + 1]))
        own = {name: values[read.positions(rows)] for name, values in numbers.items()}
        return aligned.stops[origins] + aligned.steps[rows] - 1, origins, own

    return {i: of(series) for i, series in enumerate(read.groups.keys.find(wanted).tolist()) if series >= 0}


def _trace(part: Partition, series: int, forecasts: _Forecasts, history: int | None) -> Trace:
    panel, (tested, windows, columns) = part.panel, forecasts
    values = panel.values[panel.starts[series] : panel.ends[series]]
    first, end = (int(tested.min()), int(tested.max()) + 1) if len(tested) else (len(values), len(values))
    if history is None:
        enough = max(2 * (end - first), 3 * (panel.season_length or 1)) if len(tested) else MOST_HISTORY
        history = min(max(enough, LEAST_HISTORY), MOST_HISTORY)
    past = np.arange(max(min(first, len(values)) - history, 0), min(end, len(values)))
    # The period before each forecast tells how wide its shading is.
    periods = np.unique(np.concatenate([past, tested - 1, tested]))
    actual, at = np.full(len(periods), np.nan), np.searchsorted(periods, tested)
    if (stated := columns.get(part.schema.target_col)) is not None:
        actual[at[~np.isnan(stated)]] = stated[~np.isnan(stated)]
    observed = past[~np.isnan(values[past])]
    actual[np.searchsorted(periods, observed)] = values[observed]
    ids = tuple(each.tolist()[0] for each in panel.keys.take(np.array([series])).values())
    ticks = panel.timeline.ticks(np.full(len(periods), series), periods)
    return Trace(ids, periods, ticks, actual, at, windows, columns)
