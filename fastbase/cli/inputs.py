"""The data, predictions, weights and cutoffs that a command names, as the library takes them."""

from __future__ import annotations

import re
from argparse import Namespace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

import fastbase as fb

from ..columns.text import as_text
from ..forecasts.model_columns import ModelColumns
from .delimited import File
from .headers import require
from .keys import matched, read_times, refuse_likely_serials, stated_dates
from .messages import BadInput
from .model_names import no_such_model
from .options import SERIAL
from .tables import TextTable, open_table

CUTOFF, STEP, VOLUME, WEIGHT = "cutoff", "step", "volume", "weight"


class Inputs:
    """Reads the data at once, and the other files on request. Call ``panel`` last: ``predictions`` may change ids."""

    def __init__(self, args: Namespace) -> None:
        self._args = args
        self._ids: list[str] = [] if args.no_id else args.id_col or ["unique_id"]
        self._time: str = args.time_col or "ds"
        self._target: str = args.target_col
        if len({*self._ids, self._time, self._target}) < len(self._ids) + 2:
            raise BadInput("--id-col, --time-col and --target-col must name different columns.")
        keys = {*self._ids, self._time, self._target, CUTOFF}
        self._by = [name for name in dict.fromkeys(getattr(args, "by", None) or []) if name not in keys]
        self._data = self._wide() if args.wide else self._across() if args.time_across else self._long()
        if args.command != "compare":
            self._require_by()
        if self._data.empty:
            raise BadInput(f"{self._file('data')} has no rows of data.")

    def _file(self, role: str) -> File:
        prefix = "" if role == "data" else f"{role}_"
        settings = (getattr(self._args, prefix + name) for name in ("separator", "decimal", "encoding"))
        return File(getattr(self._args, role), "--" + prefix.replace("_", "-"), *settings)

    def _long(self) -> pd.DataFrame:
        no_ids = "Name the ids with --id-col, or pass --no-id for one series or --wide for a column per series."
        needed = dict.fromkeys(self._ids, no_ids)
        needed |= {self._time: "Name the times with --time-col.", self._target: "Name the values with --target-col."}
        table = open_table(self._file("data"), needed, self._by)
        self._columns = table.names
        labels = [name for name in self._by if name in table.names]
        frame = table.frame(self._ids, [self._time], [self._target], labels, self._args.date_format)
        self._check_times(table, frame)
        return frame

    def _wide(self) -> pd.DataFrame:
        file, stated = self._file("data"), self._args.time_col
        if len(self._ids) != 1:
            raise BadInput("With --wide, each column is a series: leave out --no-id, and give --id-col one name.")
        table = open_table(file, {stated: "Name the times with --time-col."} if stated else {}, [self._time])
        if self._time not in table.names:
            if re.search(r"^\d|\d\d", table.names[0]):
                raise BadInput(f"{file} starts with {table.names[0]!r}. Add a header, or pass --time-col.")
            self._time = table.names[0] or self._time
            table.name_first(self._time)
        if unnamed := table.unnamed():
            raise BadInput(f"Column {unnamed[0] + 1} of {file} has no name, so its series has no id.")
        self._columns = [*self._ids]
        series = [name for name in table.names if name and name != self._time]
        if not series:
            raise BadInput(f"{file} has no column but {self._time!r}. If that is several, pass --separator.")
        frame = table.frame([], [self._time], series, date_format=self._args.date_format)
        self._check_times(table, frame)
        return frame

    def _across(self) -> pd.DataFrame:
        file = self._file("data")
        if not self._ids:
            raise BadInput("With --time-across, each row is a series: name its ids with --id-col, not --no-id.")
        table = open_table(file, dict.fromkeys(self._ids, "Name the ids with --id-col."), self._by)
        labels = [name for name in self._by if name in table.names]
        others = [name for name in table.names if name not in ("", *self._ids, *labels)]
        periods = [name for name in others if re.search(r"\d", name) or table.is_numeric(name)]
        if unnamed := [i for i in table.unnamed() if i]:
            raise BadInput(f"Column {unnamed[0] + 1} of {file} has no name, so its period is unknown.")
        if not periods:
            raise BadInput(f"{file} has no column of numbers, so --time-across finds no periods.")
        self._columns = [name for name in table.names if name not in periods]
        rows = table.frame(self._ids, [], periods, labels)
        times = read_times(pa.chunked_array([periods]), self._args.date_format, lambda _: f"The header of {file}")
        series, period = np.divmod(np.arange(len(rows) * len(periods)), len(periods))
        frame = rows[[*self._ids, *labels]].take(series).reset_index(drop=True)
        frame[self._time], frame[self._target] = times.array.take(period), rows[periods].to_numpy().ravel()
        self._check_times(table, frame)
        return frame

    def _check_times(self, table: object, frame: pd.DataFrame) -> None:
        if isinstance(table, TextTable) and not isinstance(self._args.freq, int):
            refuse_likely_serials(self._file("data"), frame[self._time])

    def _require_by(self, *others: str) -> None:
        remedy = f"--by takes {STEP}, {CUTOFF}, or a column that describes a series."
        require(self._file("data"), [*self._columns, *others], {name: remedy for name in self._by if name != STEP})

    def _known(self, name: str) -> pd.Series:
        return pd.Series(self._data.columns.drop(self._time)) if self._args.wide else self._data[name]

    def predictions(self) -> pd.DataFrame:
        models, keys = self._args.models or [], [*self._ids, self._time]
        needed = dict.fromkeys(keys, "Its id and time columns must have the same names as the data's.")
        rivals = [each for each in self._args.baselines or [] if isinstance(each, str)]
        needed |= {name: no_such_model(name) for name in rivals}
        origin = self._args.made_on or CUTOFF
        needed |= {origin: "--made-on takes a column of dates."} if self._args.made_on else {}
        table = open_table(self._file("predictions"), needed, [CUTOFF, self._target, *self._by, *models])
        self._require_by(*table.names)
        times = [name for name in (self._time, origin) if name in table.names]
        labels = [name for name in self._by if name in table.names and name not in self._columns]
        names, others = (
            [name for name in table.names if name],
            [*keys, CUTOFF, STEP, origin, self._target, *self._by, *self._columns],
        )
        forecasts = ModelColumns.among(names, table.is_numeric, self._args.models, others).columns
        forecasts += ModelColumns.among(names, table.is_numeric, rivals, others).columns if rivals else []
        numbers = [name for name in names if name not in (*keys, CUTOFF, origin, *self._by)]
        numbers = [name for name in numbers if name == self._target or name in forecasts]
        remedy = "" if models else " If that column is not a model, name those that are with --models."
        own_format = self._args.predictions_date_format
        frame = table.frame(self._ids, times, numbers, labels, own_format or self._args.date_format, remedy)
        if frame.empty:
            raise BadInput(f"{self._file('predictions')} has no rows of data.")
        for name in times:
            if self._data[self._time].dtype.kind not in "iuf" and not (own_format or self._args.date_format):
                refuse_likely_serials(self._file("predictions"), frame[name])
            if own_format not in (None, SERIAL) and frame[name].dtype.kind != "M":
                frame[name] = stated_dates(self._file("predictions"), frame[name], own_format)
        for name in self._ids:
            known = self._known(name)
            frame[name], unknown = matched(frame[name], known)
            if unknown.any() and not pd.api.types.is_string_dtype(known):
                self._data[name] = as_text(known).where(known.notna())
        return frame

    def weights(self) -> pd.Series | str | None:
        if self._args.weights in (None, VOLUME):
            return self._args.weights
        if not self._ids:
            raise BadInput("With --no-id there is one series, so leave out --weights.")
        needed = dict.fromkeys([*self._ids, WEIGHT], f"--weights takes a file of the ids and {WEIGHT!r}, or {VOLUME}.")
        frame = open_table(self._file("weights"), needed).frame(self._ids, [], [WEIGHT])
        for name in self._ids:
            # A series that the data lacks needs no weight, and its id may not be of the data's type.
            frame = frame[~matched(frame[name], self._known(name))[1]]
            frame = frame.assign(**{name: matched(frame[name], self._known(name))[0]})
        return frame.set_index(self._ids)[WEIGHT]

    def cutoffs(self) -> list[Any] | None:
        if self._args.cutoffs is None:
            return None
        texts = pa.chunked_array([self._args.cutoffs], pa.string())
        return read_times(texts, self._args.date_format, lambda _: "--cutoffs").tolist()

    def panel(self) -> fb.Panel:
        args = self._args
        options: dict[str, Any] = {
            "id_col": self._ids,
            "time_col": self._time,
            "target_col": self._target,
            "freq": args.freq,
            "season_length": args.season_length,
            "gaps": args.gaps or "missing",
            "date_format": None if args.date_format == SERIAL else args.date_format,
        }
        return (fb.Panel.from_wide if args.wide else fb.Panel.from_frame)(self._data, **options)
