"""The files of ``--events`` and ``--covariates``: which of their columns hold ids, times, labels and numbers."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from ..frames.known.events import EVENTS, LOWER_WINDOW, UPPER_WINDOW
from ..frames.known.tables import END, START, holds_dates
from ..frames.time.text_dates import are_dates
from .files import STANDARD, File
from .keys import matched
from .tables import Table, TextTable, open_table
from .terminal import BadInput, InputWarning, listed

ROLES = "events", "covariates"


class Sources(NamedTuple):
    """What one of the two options names."""

    paths: list[str]
    data_columns: list[str]

    @classmethod
    def of(cls, values: Sequence[str] | None) -> Sources:
        """What is no file is taken for columns of the data, with commas between them."""
        paths = [value for value in values or () if value == STANDARD or Path(value).exists()]
        return cls(paths, [name.strip() for value in values or () if value not in paths for name in value.split(",")])


class Layout(NamedTuple):
    table: Table
    ids: list[str]
    times: list[str]
    numbers: list[str]
    labels: list[str]


def layout_of(file: File, role: str, data_ids: list[str], data_times: list[str]) -> Layout:
    table = open_table(file, {}, [*data_ids, *data_times, "ds", START, END, LOWER_WINDOW, UPPER_WINDOW])
    if isinstance(table, TextTable) and (dated := [name for name in table.names if name and are_dates([name])]):
        if len(table.names) > 1:
            raise BadInput(f"{file} has the date {dated[0]!r} in its header. Add a row that names its columns.")
        table.take_header_as_row(data_times[0] if len(data_times) == 1 else "ds")
    ids = [name for name in data_ids if name in table.names]
    times = _times(file, table, ids, data_times)
    others = [name for name in table.names if name and name not in (*ids, *times)]
    if role == "covariates":
        return Layout(table, ids, times, numbers=others, labels=[])
    if END in others:
        others.remove(END)
        times.append(END)
    numbers = only_numbers(table, others)
    return Layout(table, ids, times, numbers, labels=[name for name in others if name not in numbers])


def _times(file: File, table: Table, ids: list[str], data_times: list[str]) -> list[str]:
    """Those of the data, or else ``start``, or else the only column of dates."""
    if set(data_times) <= set(table.names):
        return list(data_times)
    for name in ("ds", START):
        if name in table.names:
            return [name]
    if table.names[0] == "" and not table.is_numeric(""):  # Where pandas writes an index.
        table.name_first("ds")
        return ["ds"]
    dated = [name for name in table.names if name and name not in ids]
    if len(dated) > 1:
        texts = table.frame([], [], [], dated)
        dated = [name for name in dated if holds_dates(texts[name])]
    if len(dated) != 1:
        raise BadInput(
            f"{file} has no column {listed(data_times)} among {listed([name for name in table.names if name])}. "
            f"Call its time so or, for events that last, call their first and last days {START!r} and {END!r}."
        )
    return dated


def only_numbers(table: Table, names: list[str]) -> list[str]:
    """The columns of text without any name of an event in them. As text, "2,50" would pass for one."""
    if not (names and isinstance(table, TextTable)):
        return []
    texts = table.frame([], [], [], names)
    distinct = {name: texts[name].dropna().drop_duplicates() for name in names}
    return [name for name in names if distinct[name].str.fullmatch(r"[-+]?\d[\d.,]*").all()]


def named_after(file: File, frame: pd.DataFrame) -> pd.DataFrame:
    """A bare list of dates is one event, which takes the name of its file."""
    name = Path(file.path).name.partition(".")[0]
    return frame if file.path == STANDARD or not name else frame.assign(**{EVENTS.unnamed: name})


def with_ids_of_data(frame: pd.DataFrame, role: str, ids: list[str], known: Callable[[str], pd.Series]) -> pd.DataFrame:
    """Without the rows of series that the data lacks, unless that leaves none, which the library refuses."""
    for name in (name for name in ids if name in frame):
        is_unknown = matched(frame[name], known(name))[1]
        if is_unknown.all():
            continue
        if is_unknown.any():
            spare = frame[name][is_unknown].drop_duplicates().tolist()
            message = f"--{role} has rows for the {name} {listed(spare)}, which DATA lacks, and they are left out."
            warnings.warn(message, InputWarning, stacklevel=1)
        frame = frame[~is_unknown]
        frame = frame.assign(**{name: matched(frame[name], known(name))[0]})
    return frame
