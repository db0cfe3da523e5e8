"""Files with a column per series, or a row per series, as frames that the library takes."""

from __future__ import annotations

import calendar
import re
import warnings
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import pandas as pd

from ..frames.time import parts
from ..runtime.errors import InputError
from .files import File
from .tables import Table
from .terminal import BadInput, InputWarning, listed

_TIME_WORDS = {
    *(
        name.lower()
        for kind in ("month_abbr", "month_name", "day_abbr", "day_name")
        for name in getattr(calendar, kind)
    ),
    *("sept", "q", "w", "m", "t", "z", "am", "pm", "utc"),
}


def first_as_time(file: File, table: Table, default: str) -> str:
    """The name of a wide file's first column, which holds its times."""
    first = table.names[0]
    if re.search(r"^\d|\d\d", first):
        raise BadInput(f"{file} starts with {first!r}. Add a header, or pass --time-col.")
    # Row numbers or a series may come first, and would pass for periods.
    others = [name for name in table.names[1:20] if name and (_NAMES_TIME.search(name) or not table.is_numeric(name))]
    if others and not _NAMES_TIME.search(first) and table.is_numeric(first):
        raise BadInput(
            f"--wide takes the times from the first column, but that of {file} holds numbers. If they are in "
            f"{others[0]!r}, pass --time-col {others[0]!r}."
        )
    if len(several := _parts_of_time(table.names)) > 1 and not table.frame([], [], [], [first])[first].is_unique:
        raise BadInput(f"{file} has its times in several columns. Pass --time-col {' '.join(map(repr, several))}.")
    table.name_first(first or default)
    return first or default


_NAMES_TIME = re.compile(r"(?i)^(date|datetime|time|timestamp|period|year|quarter|month|week|day)$")


def _parts_of_time(names: Sequence[str]) -> Sequence[str]:
    """The first columns, if together they make a time."""
    for count in range(6, 1, -1):
        with suppress(InputError):
            return names[: len(parts.recognised(names[:count]))]
    return []


def periods_across(file: File, table: Table, others: Sequence[str], date_format: str | None) -> list[str]:
    """The columns that are named after times. The rest describe the series, as ``Lat`` does."""
    if unnamed := [i for i in table.unnamed() if i]:
        raise BadInput(f"Column {unnamed[0] + 1} of {file} has no name, so its period is unknown.")
    names = [name for name in table.names if name not in ("", *others) and re.search(r"\d", name)]
    known = _TIME_WORDS | set(_words(re.sub("%.", " ", date_format or "")))
    plain = [i for i, name in enumerate(names) if name[0].isdigit() or known.issuperset(_words(name))]
    if not plain:
        example = f" such as {names[0]!r}. If that is one, pass --date-format" if names else ""
        raise BadInput(f"--time-across finds no periods in {file}: its columns are not named after times{example}.")
    # An odd name among the times is a mistyped one, and is kept so as to be refused.
    periods = names[plain[0] : plain[-1] + 1]
    if doubtful := [name for name in (*names[: plain[0]], *names[plain[-1] + 1 :]) if table.is_numeric(name)]:
        message = f"The columns {listed(doubtful)} of {file} are passed over, since their names are not times."
        warnings.warn(message, InputWarning, stacklevel=1)
    return periods


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W\d_]+", text.lower())


def melted(rows: pd.DataFrame, columns: Sequence[str], labels: pd.Series, target: str) -> pd.DataFrame:
    """A row for each of ``rows`` and ``columns``, with that column's label and its value."""
    row, column = np.divmod(np.arange(len(rows) * len(columns)), len(columns))
    frame = rows.drop(columns=columns).take(row).reset_index(drop=True)
    frame[labels.name], frame[target] = labels.array.take(column), rows[columns].to_numpy().ravel()
    return frame
