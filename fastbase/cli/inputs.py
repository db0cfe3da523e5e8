"""The data, predictions, weights and cutoffs that a command names, as the library takes them."""

from __future__ import annotations

import re
import warnings
from argparse import Namespace
from contextlib import suppress
from typing import Any

import pandas as pd
import pyarrow as pa

import fastbase as fb

from ..frames.columns import as_text
from ..frames.model_columns import ModelColumns
from ..frames.schema import FOLD, SUMMED, Schema
from ..frames.time import parts
from ..frames.totals.request import looks_like_forecast, refuse_unknown_series
from .files import File, require
from .keys import in_zone, matched, read_times, refuse_likely_serials, stated_dates
from .known import ROLES, Sources, layout_of, named_after, only_numbers, with_ids_of_data
from .model_names import no_such_model
from .options import SERIAL
from .shapes import first_as_time, melted, periods_across
from .tables import Table, TextTable, open_table
from .terminal import BadInput

CUTOFF, STEP, VOLUME, WEIGHT = "cutoff", "step", "volume", "weight"


class Inputs:
    """Reads the data at once, and the other files on request. Call ``panel`` last: ``predictions`` may change ids."""

    def __init__(self, args: Namespace) -> None:
        self._args = args
        self._ids: list[str] = [] if args.no_id else args.id_col or ["unique_id"]
        self._times: list[str] = args.time_col or ["ds"]
        self._target: str = args.target_col
        if len({*self._ids, *self._times, self._target}) < len(self._ids) + len(self._times) + 1:
            raise BadInput("--id-col, --time-col and --target-col must name different columns.")
        keys = {*self._ids, *self._times, self._target, CUTOFF}
        by = getattr(args, "by", None) or []
        by = [name for each in by for name in each] if args.command == "aggregate" else by
        self._by = [name for name in dict.fromkeys(by) if name not in keys]
        self._columns: list[str] = []
        self._sources = {role: Sources.of(getattr(args, role, None)) for role in ROLES}
        self._tables: dict[str, list[pd.DataFrame]] = {role: [] for role in ROLES}
        if args.data is None and args.events:
            raise BadInput("--events are matched to the periods of DATA, so name that too.")
        if args.data is None:
            return
        self._data = self._wide() if args.wide else self._across() if args.time_across else self._long()
        for role, (paths, names) in self._sources.items():
            if absent := [name for name in names if args.wide or name not in self._data]:
                raise BadInput(f"There is no file {absent[0]!r} for --{role}, and no such column in DATA.")
            self._tables[role] = [self._read_known(role, path) for path in paths]
        if "predictions" not in args:
            self._require_by(self._file("data"))
        if self._data.empty:
            raise BadInput(f"{self._file('data')} has no rows of data.")

    def _file(self, role: str, path: str | None = None) -> File:
        prefix = "" if role == "data" else f"{role}_"
        settings = {name: getattr(self._args, prefix + name) for name in ("separator", "decimal", "encoding", "sheet")}
        marks = self._args.na_values or ()
        return File(path or getattr(self._args, role), "--" + prefix.replace("_", "-"), **settings, na_values=marks)

    def _frame(
        self, table: Table, ids: list[str], times: list[str], numbers: list[str], labels: list[str], remedy: str = "",
        date_format: str | None = None,
    ) -> pd.DataFrame:  # fmt: skip
        """Parts of a time other than its date are left as text, for the library to read."""
        made_from = parts.recognised(self._times) if len(self._times) > 1 else {}
        as_text = [name for name in times if name in made_from.values() and name != made_from.get(parts.DATE)]
        times = [name for name in times if name not in as_text]
        date_format, zone = date_format or self._args.date_format, self._args.timezone
        frame = table.frame(ids, times, numbers, [*labels, *as_text], date_format, remedy)
        marks = pd.to_numeric(pd.Series(self._args.na_values or []), errors="coerce").dropna()
        for name in numbers if len(marks) else ():
            frame[name] = frame[name].mask(frame[name].isin(marks))
        for name in times if zone else ():
            frame[name] = in_zone(frame[name], zone, date_format)
        return frame

    def _with_times(self, file: File, needed: dict[str, str], optional: list[str]) -> Table:
        """Unless they are named, they may be in an unnamed first column, where pandas writes an index."""
        others = self._args.command in ("aggregate", "compare")
        if self._args.time_col:
            return open_table(file, needed, optional, others)
        table = open_table(
            file, {name: advice for name, advice in needed.items() if name != "ds"}, ["ds", *optional], others
        )
        if "ds" not in table.names and table.names[0] == "" and not table.is_numeric(""):
            table.name_first("ds")
        require(file, table.names, needed)
        return table

    def _long(self) -> pd.DataFrame:
        args, file = self._args, self._file("data")
        no_ids = "Name the ids with --id-col, or pass --no-id for one series or --wide for a column per series."
        events, covariates = (self._sources[role].data_columns for role in ROLES)
        values = {self._target: "Name the values with --target-col."}
        needed = dict.fromkeys(self._ids, no_ids) | dict.fromkeys(self._times, "Name the times with --time-col.")
        if args.command != "aggregate":
            table = self._with_times(file, needed | values, [*self._by, *events, *covariates])
        else:
            spare = self._ids if args.by is not None and args.id_col is None else []
            needed = {name: advice for name, advice in needed.items() if name not in spare}
            table = self._with_times(file, needed, [*spare, *values, *self._by, CUTOFF, *(args.models or [])])
            self._ids = [name for name in self._ids if name in table.names]
            if spare and not self._ids:
                used = {*self._times, self._target, CUTOFF, *self._by}
                refuse_unknown_series(args.how, [name for name in table.names if name and name not in used])
            unnamed = looks_like_forecast(table.names, Schema((), self._times[0], self._target))
            if {CUTOFF, SUMMED} & set(table.names) or args.models or unnamed:
                frame = self._forecasts(file, table, self._times, CUTOFF, [], None)
                self._columns = table.names
                return frame
            require(file, table.names, values)
        self._columns = table.names
        present = [name for name in table.names if name not in (*self._ids, *self._times, self._target)]
        numbers = [name for name in present if name in covariates]
        numbers += only_numbers(table, [name for name in present if name in events and name not in numbers])
        labels = [name for name in present if name in (*self._by, *events) and name not in numbers]
        frame = self._frame(table, self._ids, self._times, [self._target, *numbers], labels)
        self._check_times(table, frame)
        if args.command == "compare":  # Its verdict names the columns that the baselines did not see.
            for name in present:
                if name and name not in frame and (other := self._other_column(table, name)) is not None:
                    frame[name] = other
        return frame

    def _other_column(self, table: Table, name: str) -> pd.Series | None:
        """As numbers or else as labels. Nothing is computed from it, so one that cannot be read is no error."""
        with warnings.catch_warnings(action="ignore"):
            with suppress(BadInput):
                return self._frame(table, [], self._times, numbers=[name], labels=[])[name]
            with suppress(BadInput):
                return self._frame(table, [], self._times, numbers=[], labels=[name])[name]
        return None

    def _wide(self) -> pd.DataFrame:
        file, stated = self._file("data"), self._args.time_col or []
        if len(self._ids) != 1:
            raise BadInput("With --wide, each column is a series: leave out --no-id, and give --id-col one name.")
        table = open_table(file, dict.fromkeys(stated, "Name the times with --time-col."), self._times)
        remedy = ""
        if self._times[0] not in table.names:
            self._times = [first_as_time(file, table, self._times[0])]
            remedy = " If that column has the times, name it with --time-col."
        if unnamed := table.unnamed():
            raise BadInput(f"Column {unnamed[0] + 1} of {file} has no name, so its series has no id.")
        self._columns = [*self._ids]
        series = [name for name in table.names if name and name not in self._times]
        if not series:
            raise BadInput(f"{file} has no column but {self._times[0]!r}. If that is several, pass --separator.")
        frame = self._frame(table, [], self._times, series, [], remedy)
        self._check_times(table, frame)
        return frame

    def _across(self) -> pd.DataFrame:
        file, date_format = self._file("data"), self._args.date_format
        if not self._ids or len(self._times) > 1:
            raise BadInput("With --time-across, each row is a series: name its ids with --id-col, and one --time-col.")
        table = open_table(file, dict.fromkeys(self._ids, "Name the ids with --id-col."), self._by)
        labels = [name for name in self._by if name in table.names]
        periods = periods_across(file, table, [*self._ids, *labels], date_format)
        self._columns = pd.Index(table.names).difference(periods, sort=False).tolist()
        times = read_times(pa.array(periods), date_format, lambda _: f"The header of {file}").rename(self._times[0])
        frame = melted(table.frame(self._ids, [], periods, labels), periods, times, self._target)
        self._check_times(table, frame)
        return frame

    def _check_times(self, table: Table, frame: pd.DataFrame) -> None:
        for name in self._times if isinstance(table, TextTable) and not isinstance(self._args.freq, int) else ():
            refuse_likely_serials(self._file("data"), frame[name])

    def _require_by(self, file: File, *others: str) -> None:
        remedy = f"--by takes {STEP}, {CUTOFF} or a column." if self._args.command != "aggregate" else "See --by."
        known = [*self._columns, *others, *(str(name) for each in self._tables["events"] for name in each)]
        require(file, known, {name: remedy for name in self._by if name != STEP})

    def _known(self, name: str) -> pd.Series:
        if self._args.data is None:
            return self._scored[name]
        return pd.Series(self._data.columns.drop(self._times)) if self._args.wide else self._data[name]

    def _forecasts(
        self, file: File, table: Table, times: list[str], origin: str, rivals: list[str], own_format: str | None
    ) -> pd.DataFrame:
        keys, models = [*self._ids, *self._times, *times, CUTOFF, origin, *self._by], self._args.models
        names, others = [name for name in table.names if name], [*keys, STEP, SUMMED, self._target, *self._columns]
        forecasts = ModelColumns.among(names, table.is_numeric, models, others).columns
        forecasts += ModelColumns.among(names, table.is_numeric, rivals, others).columns if rivals else []
        numbers = [name for name in names if name not in keys and (name in (self._target, SUMMED) or name in forecasts)]
        labels = [name for name in self._by if name in names and name not in (*times, origin)]
        if FOLD in names and FOLD not in (*keys, *numbers) and self._args.command != "aggregate":
            labels.append(FOLD)
        remedy = "" if models else " If that column is not a model, name those that are with --models."
        return self._frame(
            table, self._ids, [*times, *[origin] * (origin in names)], numbers, labels, remedy, own_format
        )

    def predictions(self) -> pd.DataFrame:
        args, file = self._args, self._file("predictions")
        alike = "Its id and time columns must have the same names as the data's, or as --id-col and --time-col say."
        rivals = [each for each in getattr(args, "baselines", None) or [] if isinstance(each, str)]
        needed = dict.fromkeys(self._ids, alike) | {name: no_such_model(name) for name in rivals}
        origin, own_format = args.made_on or CUTOFF, args.predictions_date_format
        needed |= {origin: "--made-on takes a column of dates."} if args.made_on else {}
        needed |= dict.fromkeys(self._times, alike) if len(self._times) == 1 else {}
        table = open_table(file, needed, [*self._times, "ds", CUTOFF, self._target, *self._by, *(args.models or [])])
        # Our own results have a time that was in several columns as ds.
        times = ["ds"] if "ds" in table.names and not set(self._times) <= set(table.names) else self._times
        require(file, table.names, dict.fromkeys(times, alike))
        self._require_by(file if args.data is None else self._file("data"), *table.names)
        frame = self._forecasts(file, table, times, origin, rivals, own_format)
        if frame.empty:
            raise BadInput(f"{file} has no rows of data.")
        dated = args.data is not None and (len(self._times) > 1 or self._data[self._times[0]].dtype.kind not in "iuf")
        for name in [*times * (len(times) == 1), *[origin] * (origin in frame)]:
            if dated and not (own_format or args.date_format):
                refuse_likely_serials(file, frame[name])
            if own_format not in (None, SERIAL) and frame[name].dtype.kind != "M":
                frame[name] = stated_dates(file, frame[name], own_format)
        self._scored = frame
        if args.data is None:
            return frame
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

    def _read_known(self, role: str, path: str) -> pd.DataFrame:
        file = self._file(role, path)
        table, ids, times, numbers, labels = layout_of(file, role, self._ids, self._times)
        frame = self._frame(table, ids, times, numbers, labels, " If that column holds notes, remove it.")
        if (len(self._times) == 1 or len(times) == 1) and not isinstance(self._args.freq, int):
            refuse_likely_serials(file, frame[times[0]])
        return named_after(file, frame) if role == "events" and not (numbers or labels) else frame

    def known(self) -> dict[str, list[pd.DataFrame | str]]:
        """The arguments ``events`` and ``covariates``, if their options were given."""
        found: dict[str, list[pd.DataFrame | str]] = {}
        for role, sources in self._sources.items():
            frames = [with_ids_of_data(frame, role, self._ids, self._known) for frame in self._tables[role]]
            if frames or sources.data_columns:
                found[role] = [*frames, *sources.data_columns]
        return found

    def cutoffs(self) -> list[Any] | None:
        if self._args.cutoffs is None:
            return None
        texts = pa.array(self._args.cutoffs, pa.string())
        return read_times(texts, self._args.date_format, lambda _: "--cutoffs").tolist()

    def dates(self, option: str) -> Any:
        """The value of ``--freq`` or ``--to``: what was typed, or else the dates in the first column of that file."""
        given = getattr(self._args, option)
        if not (isinstance(given, str) and re.search(r"(?i)\.[a-z]+$", given)):
            return given
        file = File(given, f"the {option} file's --")
        table = open_table(file, {})
        first = table.names[0]
        dates = table.frame([], [first], [], date_format=self._args.date_format)[first].tolist()
        if re.search(r"\d\d", first):  # It has no header.
            dates += read_times(pa.array([first]), self._args.date_format, lambda _: str(file)).tolist()
        return dates

    def reading(self) -> dict[str, Any]:
        args = self._args
        return {
            "id_col": self._ids,
            "time_col": self._times,
            "target_col": self._target,
            "freq": self.dates("freq"),
            "season_length": args.season_length,
            **({"gaps": args.gaps} if args.gaps else {}),
            "date_format": None if args.date_format == SERIAL else args.date_format,
        }

    def rows(self) -> pd.DataFrame:
        """The data as a long frame, in which times may repeat."""
        if not self._args.wide:
            return self._data
        series = self._data.columns.drop(self._times)
        return melted(self._data, list(series), pd.Series(series, name=self._ids[0]), self._target)

    def panel(self) -> fb.Panel:
        return (fb.Panel.from_wide if self._args.wide else fb.Panel.from_frame)(self._data, **self.reading())
