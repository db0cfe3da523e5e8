"""Columns of numbers that are known ahead, such as prices, temperature or spend."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from ...runtime.errors import Argument, DataError, Text
from ...runtime.jit import Floats, Ints
from ...runtime.scans import first_infinite
from ..columns import numbers_in
from ..keys import Keys
from ..schema import InMemoryFrame, LazyFrame
from .periods import Periods
from .tables import DataColumns, Role, Table, gathered, reading, split_names

CovariatesItem: TypeAlias = InMemoryFrame | LazyFrame | pd.Series | str
Covariates: TypeAlias = CovariatesItem | Sequence[CovariatesItem] | None

COVARIATES = Role(
    argument=Argument("covariates"),
    taken=Text(
        Argument("covariates"),
        " takes a frame with the time, any of the ids, and columns of numbers; the name of a column of the data; or a "
        "list of those.",
    ),
    unnamed="covariate",
)

_STRAY_ZEROS = 0.05
"""Fewer zeros than this among positive numbers are slips or stand for "unknown", and do not turn the log off."""


@dataclass(frozen=True, eq=False)
class NumberColumn:
    """Key ``k`` has the rows ``starts[k]:ends[k]``, in order of time."""

    name: Hashable
    keys: Keys
    starts: Ints
    ends: Ints
    slots: Ints
    values: Floats
    """These two go by row. A value may be NaN."""
    begins: Floats
    last_positions: Ints
    """These two go by slot: the position at which a row takes effect, and the last one that it is for."""
    is_logged: bool
    """Whether it is positive, so that it acts through its ratios and its coefficient is an elasticity."""


def read_covariates(given: Any, periods: Periods, data_columns: DataColumns) -> list[NumberColumn]:
    found: list[NumberColumn] = []
    for each in gathered(given, COVARIATES, periods, data_columns):
        with reading(COVARIATES):
            found += _columns(Table.read(each, periods), periods)
    if not found and split_names(given)[1]:
        raise DataError(Text(COVARIATES.argument, " has no rows."), "Leave it out, or add the numbers.")
    names = [each.name for each in found]
    if twice := [name for name in names if names.count(name) > 1]:
        raise DataError(
            Text("Two tables in ", COVARIATES.argument, f" have the column {twice[0]!r}."),
            "If they are its past and its future, give both the same columns. Otherwise rename one.",
        )
    return sorted(found, key=lambda column: str(column.name))


def _columns(table: Table, periods: Periods) -> list[NumberColumn]:
    if not table.names:
        raise DataError(f"There is no column of numbers beside {list(table.rows.frame.columns)}.", COVARIATES.taken)
    grain = periods.grain_of([table.times])
    cells = grain.cells(table.times)
    begins = grain.begins(cells.firsts)
    last_positions = grain.positions(cells.lasts).lasts
    groups = table.groups
    repeats = np.setdiff1d(np.flatnonzero(table.slots[1:] == table.slots[:-1]) + 1, groups.starts)
    found = []
    for name in table.names:
        values = _numbers(table, name, repeats)
        positive = np.count_nonzero(values > 0)
        zeros = np.count_nonzero(values == 0)
        is_logged = bool(not (values < 0).any() and zeros < _STRAY_ZEROS * positive)
        found.append(
            NumberColumn(
                name, table.keys, groups.starts, groups.ends, table.slots, values, begins, last_positions, is_logged
            )
        )
    return found


def _numbers(table: Table, name: Hashable, repeats: Ints) -> Floats:
    """By arranged row. ``repeats`` are the rows that have the key and the time of the one before."""
    remedy = Text("Names belong in ", Argument("events"), ", and an id must be called as in the data.")
    values = table.groups.arrange(numbers_in(table.column(name), remedy=remedy))
    if (row := first_infinite(values)) >= 0:
        raise DataError(f"Column {name!r} is infinite at {table.place(row)}.", "Replace it, or make it NaN.")
    differing = repeats[np.abs(values[repeats] - values[repeats - 1]) > 0]
    if len(differing):
        row = differing[0]
        raise DataError(
            f"Column {name!r} is both {values[row - 1]:g} and {values[row]:g} at {table.place(row)}.",
            "Keep one row. If they belong to different series, give the table their ids, called as in the data.",
        )
    return values
